/* What the rows of each CSV layout mean. */
#include <inttypes.h>

#include "base/text.h"
#include "probes/gputrace/csv_table.h"

/* False if the cell holds something else than a whole number. An empty one changes nothing. */
static bool read_number(struct gpu_parser *parser, enum role role, uint64_t *number)
{
    const char *cell = gpu_csv_cell(parser->csv, role);
    return !cell || gpu_to_number(parser->trace, cell, number);
}

static bool need_number(struct gpu_parser *parser, enum role role, uint64_t *number)
{
    return gpu_to_number(parser->trace, gpu_csv_cell(parser->csv, role), number);
}

/* 4, "Agent 4" or "NVIDIA A100 (4)". Returns the number, or else the cell. */
static const char *device_number(const char *cell, char out[12])
{
    const char *last = strrchr(cell, '(');
    if (last && sscanf(last, "(%10[0-9])", out) == 1)
        return out;
    return text_starts(cell, "Agent ") ? cell + strlen("Agent ") : cell;
}

/* rocprofv3 names its files PID_kind_trace.csv, and not all of them have the pid inside. */
static uint32_t pid_in_name(const char *path)
{
    char digits[12], mark;
    uint32_t pid = GPU_NO_ID;
    if (text_ends(path, "_trace.csv") && sscanf(basename(path), "%10[0-9]%c", digits, &mark) == 2 &&
        mark == '_')
        gpu_to_id(digits, &pid);
    return pid;
}

static bool read_event(struct gpu_parser *parser, enum role name, struct gpu_event *event)
{
    const struct gpu_csv *csv = parser->csv;
    *event = (struct gpu_event){GPU_NO_IDS};
    if (!need_number(parser, ROLE_BEGIN, &event->begin) ||
        !read_number(parser, ROLE_CORRELATION, &event->index))
        return false;
    uint64_t duration;
    if (csv->places[ROLE_END] ? !need_number(parser, ROLE_END, &event->end)
                              : !need_number(parser, ROLE_DURATION, &duration) ||
                                    __builtin_add_overflow(event->begin, duration, &event->end))
        return false;
    parser->trace->has_large_integers |= event->end > INT64_MAX;
    if (!gpu_to_id(gpu_csv_cell(csv, ROLE_PID), &event->pid))
        event->pid = pid_in_name(parser->file);
    char device[12];
    if (gpu_csv_cell(csv, ROLE_DEVICE))
        gpu_to_id(device_number(gpu_csv_cell(csv, ROLE_DEVICE), device), &event->device);
    gpu_to_id(gpu_csv_cell(csv, ROLE_TID), &event->tid);
    gpu_to_id(gpu_csv_cell(csv, ROLE_QUEUE), &event->queue);
    gpu_to_id(gpu_csv_cell(csv, csv->places[ROLE_STREAM] ? ROLE_STREAM : ROLE_QUEUE),
              &event->stream);
    event->name = gpu_intern(parser->trace, gpu_csv_cell(csv, name));
    return true;
}

int gpu_csv_take_call(struct gpu_parser *parser, struct gpu_csv *csv)
{
    struct gpu_event call;
    if (!read_event(parser, ROLE_FUNCTION, &call))
        return 0;
    const char *domain = gpu_csv_cell(csv, ROLE_KIND);
    if (!domain)
        domain = gpu_text(parser->trace, call.name);
    enum gpu_kind kind = strncasecmp(domain, "MARKER", 6) == 0 ? GPU_RANGE
                         : strncasecmp(domain, "HSA", 3) == 0  ? GPU_HSA
                                                               : GPU_HIP;
    call.lane = call.tid == GPU_NO_ID ? 0 : call.tid;
    gpu_add_event(parser->trace, kind, call);
    return 1;
}

static int take_copy(struct gpu_parser *parser, enum role name)
{
    struct gpu_event copy;
    if (!read_event(parser, name, &copy))
        return 0;
    const char *size = gpu_csv_cell(parser->csv, ROLE_BYTES);
    double megabytes;
    if (size && text_to_double(size, &megabytes) && megabytes > 0 && megabytes < 1e12)
        copy.bytes = (uint64_t)(megabytes * 1e6);
    read_number(parser, ROLE_SIZE, &copy.bytes);
    gpu_add_event(parser->trace, GPU_COPY, copy);
    return 1;
}

int gpu_csv_take_copy(struct gpu_parser *parser, struct gpu_csv *csv)
{
    (void)csv;
    return take_copy(parser, ROLE_DIRECTION);
}

/* The product of three sizes, or 0 if one is missing. */
static uint64_t volume(struct gpu_parser *parser, enum role x, uint64_t product)
{
    for (enum role role = x; role < x + 3; role++) {
        uint64_t size;
        if (!need_number(parser, role, &size) || __builtin_mul_overflow(product, size, &product))
            return 0;
    }
    return product;
}

static int set_volume(struct gpu_parser *parser, const char *key, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    return value ? gpu_record_set(parser->trace, &parser->record, key, text, false) : 0;
}

static int set_columns(struct gpu_parser *parser, const struct gpu_csv *csv, bool is_nsys)
{
    bool has_counters = !is_nsys && !csv->places[ROLE_COUNTER_NAME] && !csv->places[ROLE_KIND];
    int result = 0;
    for (size_t i = 0; !result && i < csv->columns.count; i++) {
        const struct gpu_csv_column *column = &csv->columns.items[i];
        const char *cell = gpu_csv_cell_at(csv, i);
        char device[12];
        if (cell && *column->name && column->role < ROLE_INDEX)
            result =
                gpu_record_set(parser->trace, &parser->record, column->name,
                               column->role == ROLE_DEVICE ? device_number(cell, device) : cell,
                               has_counters && column->role == ROLE_OTHER);
    }
    /* CUDA counts a grid in blocks, and ROCm in threads. */
    uint64_t group = volume(parser, ROLE_GROUP, 1);
    if (!result)
        result = set_volume(parser, "grd", volume(parser, ROLE_GRID, is_nsys ? group : 1));
    return result ? result : set_volume(parser, "wgr", group);
}

static bool continues_record(const struct gpu_parser *parser, uint64_t index, const char *kernel)
{
    const struct gpu_dispatch *row = &parser->record.row;
    uint32_t pid = row->pid;
    gpu_to_id(gpu_csv_cell(parser->csv, ROLE_PID), &pid);
    return parser->record.is_open && row->index == index && row->pid == pid &&
           text_equal(gpu_text(parser->trace, row->name), kernel);
}

int gpu_csv_take_dispatch(struct gpu_parser *parser, struct gpu_csv *csv)
{
    struct gpu_record *record = &parser->record;
    const char *kernel = gpu_csv_cell(csv, ROLE_KERNEL),
               *counter = gpu_csv_cell(csv, ROLE_COUNTER_NAME);
    const char *value = gpu_csv_cell(csv, ROLE_COUNTER_VALUE);
    enum role numbering = csv->places[ROLE_INDEX] ? ROLE_INDEX : ROLE_CORRELATION;
    uint64_t index = csv->n_rows++, times[N_GPU_TIMES] = {0};
    bool is_sound = kernel && (!csv->places[numbering] || need_number(parser, numbering, &index));
    for (enum gpu_time time = 0; time < N_GPU_TIMES; time++)
        is_sound &= read_number(parser, ROLE_TIMES + time, &times[time]);
    if (!is_sound)
        return 0;
    int result = 0;
    if (!counter || !continues_record(parser, index, kernel)) {
        gpu_record_open(parser->trace, record, index, kernel);
        for (enum gpu_time time = 0; time < N_GPU_TIMES; time++) {
            record->row.times[time] = times[time];
            record->row.has_time[time] = gpu_csv_cell(csv, ROLE_TIMES + time);
        }
        record->row.pid = pid_in_name(parser->file);
        result = set_columns(parser, csv, false);
    }
    if (!result && counter && value)
        result = gpu_record_set(parser->trace, record, counter, value, true);
    return result < 0 ? result : 1;
}

int gpu_csv_take_nsys(struct gpu_parser *parser, struct gpu_csv *csv)
{
    if (!gpu_csv_cell(csv, ROLE_GRID))
        return take_copy(parser, ROLE_NAME);
    struct gpu_event kernel;
    if (!read_event(parser, ROLE_NAME, &kernel))
        return 0;
    struct gpu_dispatch *row = &parser->record.row;
    gpu_record_open(parser->trace, &parser->record, csv->n_rows++, gpu_csv_cell(csv, ROLE_NAME));
    row->times[TIME_BEGIN] = kernel.begin;
    row->times[TIME_END] = kernel.end;
    row->has_time[TIME_BEGIN] = row->has_time[TIME_END] = true;
    return set_columns(parser, csv, true) < 0 ? -E2BIG : 1;
}

/* Only its name says what a file of statistics is about. Those of whole domains, and of the CPU's
 * work, are left out. */
static enum gpu_kind kind_in_name(const char *path)
{
    static const struct {
        const char *word;
        enum gpu_kind kind;
    } words[] = {{"hip_stats", GPU_HIP},        {"hip_api_stats", GPU_HIP},
                 {"hsa_stats", GPU_HSA},        {"hsa_api_stats", GPU_HSA},
                 {"copy_stats", GPU_COPY},      {"roctx_stats", GPU_RANGE},
                 {"marker_stats", GPU_RANGE},   {"marker_api_stats", GPU_RANGE},
                 {"domain_stats", GPU_N_KINDS}, {"osrt_sum", GPU_N_KINDS},
                 {"openmp_sum", GPU_N_KINDS},   {"mpi_event_sum", GPU_N_KINDS},
                 {"syscall_sum", GPU_N_KINDS}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(basename(path), words[i].word))
            return words[i].kind;
    return GPU_DISPATCH;
}

/* nsys's columns tell. */
static enum gpu_kind kind_of_totals(const struct gpu_parser *parser, const struct gpu_csv *csv)
{
    enum gpu_kind kind = kind_in_name(parser->report ? parser->report : parser->file);
    return kind != GPU_DISPATCH          ? kind
           : csv->places[ROLE_API_CALLS] ? GPU_HIP
           : csv->places[ROLE_RANGE]     ? GPU_RANGE
           : csv->places[ROLE_OPERATION] ? GPU_COPY
                                         : GPU_DISPATCH;
}

int gpu_csv_take_total(struct gpu_parser *parser, struct gpu_csv *csv)
{
    struct gpu_total total = {.least = UINT64_MAX};
    if (!need_number(parser, csv->places[ROLE_CALLS] ? ROLE_CALLS : ROLE_API_CALLS, &total.calls))
        return 0;
    if (csv->places[ROLE_CATEGORY])
        gpu_note(parser->trace,
                 "rows are left out, since their summary mixes kinds; use cuda_gpu_kern_sum",
                 parser->file, parser->line, csv->cells.items[csv->name_place - 1]);
    if (csv->places[ROLE_CATEGORY] || !csv->places[ROLE_TOTAL]) /* the latter gives sizes */
        return 1;
    const char *name = gpu_csv_cell_at(csv, csv->name_place - 1);
    if (!name || text_equal(name, "Total") || !need_number(parser, ROLE_TOTAL, &total.total) ||
        !read_number(parser, ROLE_LEAST, &total.least) ||
        !read_number(parser, ROLE_MOST, &total.most))
        return 0;
    total.timed_calls = total.calls;
    total.name = gpu_intern(parser->trace, name);
    enum gpu_kind kind = kind_of_totals(parser, csv);
    if (kind != GPU_N_KINDS)
        GPU_PUSH(parser->trace, parser->trace->stated[kind].rows, total);
    return 1;
}

int gpu_csv_take_agent(struct gpu_parser *parser, struct gpu_csv *csv)
{
    uint64_t node;
    if (!need_number(parser, ROLE_NODE, &node))
        return 0;
    for (size_t i = 0; i < csv->columns.count; i++) {
        char name[128];
        snprintf(name, sizeof name, "Agent %" PRIu64 " %s", node, csv->columns.items[i].name);
        if (gpu_csv_cell_at(csv, i))
            gpu_add_fact(parser->trace, name, gpu_csv_cell_at(csv, i));
    }
    return 1;
}
