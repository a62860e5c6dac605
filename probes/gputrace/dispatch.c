#include "probes/gputrace/dispatch.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    SUFFIX_ROOM = 16
};

/* SQLite takes names that differ in case for one, and the table has some names already. */
static ssize_t find_column(struct gpu_trace *trace, const char *name, bool is_counter)
{
    static const char *const taken[] = {"index", "kernelname", "dispatchns", "beginns",
                                        "endns", "completens", "durationns"};
    char key[GPU_MAX_COLUMN_NAME + SUFFIX_ROOM];
    size_t length = 0;
    for (; name[length]; length++)
        key[length] = (char)tolower((unsigned char)name[length]);
    key[length] = '\0';
    ssize_t column = names_find(&trace->column_keys, key);
    if (column >= 0)
        return column;
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (text_equal(key, taken[i])) {
            snprintf(key, sizeof key, "%s#2", name);
            return find_column(trace, key, is_counter);
        }
    if (trace->columns.count >= GPU_MAX_COLUMNS)
        return -E2BIG;
    struct gpu_column added = {gpu_text(trace, gpu_intern(trace, name)), is_counter, 0, 0};
    if (!ARRAY_PUSH(trace->columns, added) || (column = names_add(&trace->column_keys, key)) < 0)
        return -ENOMEM;
    return column;
}

/* A second value under one name goes in the column NAME#2, and so on. */
static ssize_t find_free_column(struct gpu_trace *trace, const char *name, bool is_counter)
{
    ssize_t number = find_column(trace, name, is_counter);
    if (number < 0)
        return number;
    struct gpu_column *column = &trace->columns.items[number];
    if (column->last_record != trace->n_dispatch_records) {
        column->last_record = trace->n_dispatch_records;
        column->repeats = 1;
        return number;
    }
    char numbered[GPU_MAX_COLUMN_NAME + SUFFIX_ROOM];
    snprintf(numbered, sizeof numbered, "%s#%u", name, ++column->repeats);
    return find_column(trace, numbered, is_counter);
}

static void take_property(struct gpu_dispatch *row, const char *key, const char *value)
{
    if (text_equal(key, "pid"))
        gpu_to_id(value, &row->pid);
    else if (text_equal(key, "tid"))
        gpu_to_id(value, &row->tid);
    else if (text_equal(key, "gpu-id"))
        gpu_to_id(value, &row->device);
    else if (text_equal(key, "queue-id"))
        gpu_to_id(value, &row->queue);
    else if (text_equal(key, "Correlation_Id"))
        text_to_u64(value, &row->correlation);
}

int gpu_record_set(struct gpu_trace *trace, struct gpu_record *record, const char *key,
                   const char *value, bool is_counter)
{
    ssize_t column =
        strlen(key) > GPU_MAX_COLUMN_NAME ? -E2BIG : find_free_column(trace, key, is_counter);
    if (column == -E2BIG)
        return -E2BIG;
    size_t size = strlen(value) + 1;
    struct gpu_cell *cell = column < 0 ? NULL : arena_alloc(&trace->memory, 1, sizeof *cell + size);
    trace->out_of_memory |= !cell;
    if (!cell)
        return 0;
    cell->next = record->row.cells;
    cell->column = (uint32_t)column;
    memcpy(cell->value, value, size);
    record->row.cells = cell;
    uint64_t number;
    gpu_to_number(trace, value, &number);
    if (!is_counter) {
        take_property(&record->row, key, value);
        return 0;
    }
    record->row.n_counters++;
    record->pass += names_hash(trace->column_keys.list.items[column]) >> 7;
    return 0;
}

void gpu_record_open(struct gpu_trace *trace, struct gpu_record *record, uint64_t index,
                     const char *kernel)
{
    gpu_record_close(trace, record);
    *record = (struct gpu_record){
        .is_open = true, .row = {.index = index, .name = gpu_intern(trace, kernel), GPU_NO_IDS}};
    trace->n_dispatch_records++;
}

/* What the row has already, it keeps. Times come from one pass, or they would not fit together. */
static void merge(struct gpu_dispatch *row, const struct gpu_dispatch *later)
{
    if (!row->has_time[TIME_BEGIN] && later->has_time[TIME_BEGIN]) {
        memcpy(row->times, later->times, sizeof row->times);
        memcpy(row->has_time, later->has_time, sizeof row->has_time);
        row->correlation = later->correlation;
    }
    row->pid = row->pid == GPU_NO_ID ? later->pid : row->pid;
    row->tid = row->tid == GPU_NO_ID ? later->tid : row->tid;
    row->n_counters += later->n_counters;
    struct gpu_cell *last = later->cells;
    while (last && last->next)
        last = last->next;
    if (last) {
        last->next = row->cells;
        row->cells = later->cells;
    }
}

/* A number for the dispatches with this index, kernel and GPU. */
static uint32_t identify(struct gpu_trace *trace, const struct gpu_dispatch *row)
{
    uint64_t kernel = (uint64_t)row->name << 32 | row->device;
    uint32_t identity = lookup_get(&trace->identities, row->index, kernel);
    if (!identity)
        gpu_lookup_put(trace, &trace->identities, row->index, kernel,
                       identity = trace->n_dispatch_records);
    return identity;
}

/* Whether one process's dispatch was read twice, say from a CSV and from its source. */
static bool is_repeat(const struct gpu_dispatch *a, const struct gpu_dispatch *b)
{
    if (a->has_time[TIME_BEGIN] && b->has_time[TIME_BEGIN])
        return a->times[TIME_BEGIN] == b->times[TIME_BEGIN];
    return b->pid != GPU_NO_ID;
}

/*
 * Every pass and every process numbers its dispatches from 0, and each has another pid. What tells
 * them apart is the counters: passes differ in them, and the processes of a pass do not. So the
 * Nth sighting of a dispatch with one set of counters joins its Nth sighting with any other.
 */
void gpu_record_close(struct gpu_trace *trace, struct gpu_record *record)
{
    if (!record->is_open)
        return;
    record->is_open = false;
    struct gpu_dispatch *row = &record->row;
    uint32_t identity = identify(trace, row);
    uint32_t rank = gpu_lookup_count(trace, &trace->times_seen, identity, record->pass);
    uint32_t known = lookup_get(&trace->rows_by_process, identity, row->pid);
    if (known && rank > 1 && !is_repeat(&trace->dispatches.items[known - 1], row))
        known = 0;
    if (!known)
        known = lookup_get(&trace->rows_by_rank, identity, rank);
    if (known) {
        merge(&trace->dispatches.items[known - 1], row);
        return;
    }
    row->serial = (uint32_t)trace->dispatches.count + 1;
    if (GPU_PUSH(trace, trace->dispatches, *row))
        return;
    gpu_lookup_put(trace, &trace->rows_by_rank, identity, rank, row->serial);
    gpu_lookup_put(trace, &trace->rows_by_process, identity, row->pid, row->serial);
}

static int by_index(const void *left, const void *right)
{
    const struct gpu_dispatch *a = left, *b = right;
    return a->index != b->index ? ORDER(a->index, b->index) : ORDER(a->serial, b->serial);
}

void gpu_sort_dispatches(struct gpu_trace *trace)
{
    ARRAY_SORT(trace->dispatches, by_index);
    size_t n_counters = 0;
    for (size_t i = 0; i < trace->columns.count; i++)
        n_counters += trace->columns.items[i].is_counter;
    for (size_t i = 0; i < trace->dispatches.count; i++) {
        const struct gpu_dispatch *row = &trace->dispatches.items[i];
        if (row->n_counters < n_counters)
            gpu_note(trace, "dispatches lack counters that others have", NULL, 0,
                     gpu_text(trace, row->name));
        for (enum gpu_time time = TIME_DISPATCH; time <= TIME_BEGIN; time++)
            if (row->has_time[time])
                gpu_see_time(trace, row->times[time]);
    }
}

bool gpu_dispatch_event(const struct gpu_trace *trace, const struct gpu_dispatch *dispatch,
                        struct gpu_event *event)
{
    *event = (struct gpu_event){.begin = dispatch->times[TIME_BEGIN],
                                .end = dispatch->times[TIME_END],
                                .index = dispatch->correlation,
                                .pid = dispatch->pid,
                                .tid = dispatch->tid,
                                .device = dispatch->device,
                                .name = dispatch->name,
                                .section = gpu_section(SECTION_FIRST_GPU, dispatch->device),
                                .lane = trace->first_dispatch_lane +
                                        (dispatch->queue == GPU_NO_ID ? 0 : dispatch->queue)};
    return dispatch->has_time[TIME_BEGIN] && dispatch->has_time[TIME_END];
}
