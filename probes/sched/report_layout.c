/* RecordSchedLog's export: a file for each column, some of which follow from the others. */
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "base/text.h"
#include "probes/sched/report.h"
#include "render/format/npz.h"

const char *const sched_layout_files[SCHED_LAYOUT_FILES] = {
    "timestamp.npz",
    "cpu.npz",
    "pid.npz",
    "event.npz",
    "arg0.npz",
    "arg1.npz",
    "comm.npz",
    "addr.npz",
    "nxt_timestamp_of_same_evt_on_same_cpu.npz",
    "nxt_blk_wkp_of_same_pid.npz",
    "prv_frq_on_same_cpu.npz",
    "comm.json"};

enum {
    TIMESTAMP,
    CPU,
    PID,
    EVENT,
    ARG0,
    ARG1,
    ADDRESS = SCHED_COLUMNS,
    NEXT_OF_EVENT,
    NEXT_BLOCK_OR_WAKEUP,
    FREQUENCY,
    NAMES
};

/* The columns are mapped from temporary files, so that they need not fit in memory. */
struct layout {
    const struct sched_log *log;
    size_t n_rows;
    void *columns[SCHED_COLUMNS], *derived;
};

static int32_t cell(const struct layout *layout, size_t column, size_t row)
{
    return ((const int32_t *)layout->columns[column])[row];
}

/* Each row gets the time of the next one that is like it, or else its own. */
static bool fill_next(const struct layout *layout, bool of_thread)
{
    const uint64_t *times = layout->columns[TIMESTAMP];
    uint64_t *next = layout->derived;
    struct lookup places = {0};
    ARRAY(uint64_t) later = {0};
    bool is_whole = ARRAY_RESERVE(later, 1);
    for (size_t row = layout->n_rows; is_whole && row--;) {
        int32_t event = cell(layout, EVENT, row);
        next[row] = times[row];
        if (of_thread && layout->log->kinds[event] != EVENT_BLOCK &&
            layout->log->kinds[event] != EVENT_WAKEUP)
            continue;
        uint32_t *place = lookup_place(&places, (uint32_t)cell(layout, of_thread ? PID : CPU, row),
                                       of_thread ? 0 : (uint32_t)event);
        if (!(is_whole = place && (*place || ARRAY_PUSH(later, times[row]))))
            break;
        *place = *place ? *place : (uint32_t)later.count;
        next[row] = later.items[*place - 1];
        later.items[*place - 1] = times[row];
    }
    lookup_free(&places);
    free(later.items);
    return is_whole;
}

/* Only a dump's ticks have one. */
static void fill_frequency(const struct layout *layout)
{
    double latest[CPULIST_MAX];
    for (size_t cpu = 0; cpu < CPULIST_MAX; cpu++)
        latest[cpu] = NAN;
    for (size_t row = 0; row < layout->n_rows; row++) {
        if (layout->log->is_dump && layout->log->kinds[cell(layout, EVENT, row)] == EVENT_TICK)
            latest[cell(layout, CPU, row)] = (uint32_t)cell(layout, ARG1, row);
        ((double *)layout->derived)[row] = latest[cell(layout, CPU, row)];
    }
}

static int write_column(const struct layout *layout, size_t column, const struct output *output,
                        struct js_error *error)
{
    for (size_t row = 0; column == ADDRESS && row < layout->n_rows; row++)
        ((uint64_t *)layout->derived)[row] =
            (uint64_t)cell(layout, ARG0, row) << 32 | (uint32_t)cell(layout, ARG1, row);
    if (column == FREQUENCY)
        fill_frequency(layout);
    if ((column == NEXT_OF_EVENT || column == NEXT_BLOCK_OR_WAKEUP) &&
        !fill_next(layout, column == NEXT_BLOCK_OR_WAKEUP))
        return error_no_memory(error);
    char name[64];
    struct npz npz;
    const char *file = sched_layout_files[column];
    bool is_narrow = column != TIMESTAMP && column < SCHED_COLUMNS;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(file, "."), file);
    npz_start(&npz, output, time(NULL));
    npz_add(&npz, name,
            is_narrow             ? 'i'
            : column == FREQUENCY ? 'f'
                                  : 'u',
            is_narrow ? sizeof(int32_t) : sizeof(uint64_t), (struct npz_shape){1, {layout->n_rows}},
            column < SCHED_COLUMNS ? layout->columns[column] : layout->derived);
    return npz_finish(&npz, npz_check(&npz, error), error);
}

/* The kernel may cut a name within a character. Such bytes are spelt out, since two names that
 * became one key would leave a number without a name. */
static void spell_name(const char *name, char *out, const char *end)
{
    uint32_t unused;
    for (size_t length; *name && out + sizeof "\\xff" <= end; name += length ? length : 1)
        out = (length = text_decode(name, &unused))
                  ? mempcpy(out, name, length)
                  : out + sprintf(out, "\\x%02x", (unsigned char)*name);
    *out = '\0';
}

static void write_names(const struct sched_log *log, FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    for (size_t i = 0; i < log->names.list.count; i++) {
        char name[128];
        spell_name(log->names.list.items[i], name, name + sizeof name);
        json_count(&json, name, i);
    }
    json_close(&json, '}');
}

int sched_layout_write(FILE *const *scratch, size_t n_rows, const struct sched_log *log,
                       const struct output *outputs, struct js_error *error)
{
    struct layout layout = {.log = log, .n_rows = n_rows};
    size_t size = (n_rows + 1) * sizeof(uint64_t), n_mapped = 0;
    void *maps[SCHED_COLUMNS + 1];
    /* A full disk must be an error now, and not a signal later. */
    errno = posix_fallocate(fileno(scratch[SCHED_COLUMNS]), 0, (off_t)size);
    while (!errno && n_mapped < COUNT_OF(maps) &&
           (maps[n_mapped] = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                  fileno(scratch[n_mapped]), 0)) != MAP_FAILED)
        n_mapped++;
    int result = 0;
    if (n_mapped < COUNT_OF(maps)) {
        result = error_from_errno(error, outputs->name);
    } else {
        memcpy(layout.columns, maps, sizeof layout.columns);
        layout.derived = maps[SCHED_COLUMNS];
        write_names(log, outputs[NAMES].stream);
        for (size_t column = 0; !result && column < NAMES; column++)
            result = write_column(&layout, column, &outputs[column], error);
    }
    while (n_mapped)
        munmap(maps[--n_mapped], size);
    return result;
}
