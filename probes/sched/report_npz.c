#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#include "probes/sched/report.h"
#include "render/format/npz.h"

enum {
    BATCH = 16384,
    LAYOUT_VERSION = 1
};

static const char *const column_names[SCHED_COLUMNS] = {"timestamp", "cpu",  "pid", "event",
                                                        "arg0",      "arg1", "comm"};

struct sched_columns {
    const struct output *npz, *layout, *output; /* the last is the first of those */
    FILE *scratch[SCHED_COLUMNS + 1];
    size_t n_rows, n_held;
    uint64_t times[BATCH];
    int32_t others[SCHED_COLUMNS - 1][BATCH];
};

static size_t width_of(size_t column)
{
    return column ? sizeof(int32_t) : sizeof(uint64_t);
}

/* Beside the output, since /tmp is often small, or memory. */
int sched_columns_open(struct sched_columns **columns, const struct output *npz,
                       const struct output *layout, struct js_error *error)
{
    const struct output *output = npz ? npz : layout;
    if (!(*columns = calloc(1, sizeof **columns)))
        return error_no_memory(error);
    (*columns)->npz = npz;
    (*columns)->layout = layout;
    (*columns)->output = output;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", output->path ? output->path : "");
    const char *folder = output->path ? dirname(path) : NULL;
    int result = 0;
    for (size_t i = 0; !result && i <= SCHED_COLUMNS; i++)
        result = sched_open_scratch(folder, &(*columns)->scratch[i], error);
    return result;
}

static int flush(struct sched_columns *columns, struct js_error *error)
{
    for (size_t i = 0; i < SCHED_COLUMNS; i++) {
        const void *items = i ? (const void *)columns->others[i - 1] : columns->times;
        if (fwrite(items, width_of(i), columns->n_held, columns->scratch[i]) != columns->n_held ||
            fflush(columns->scratch[i]) != 0)
            return error_from_errno(error, columns->output->name);
    }
    columns->n_rows += columns->n_held;
    columns->n_held = 0;
    return 0;
}

int sched_columns_add(struct sched_columns *columns, const struct sched_replay *replay,
                      const struct sched_event *event, struct js_error *error)
{
    const struct sched_thread *thread = replay->subject;
    int32_t row[SCHED_COLUMNS - 1] = {(int32_t)replay->log->cpus.items[event->cpu].number,
                                      event->pid,
                                      event->number,
                                      event->arg0,
                                      event->arg1,
                                      thread && !thread->has_inherited_name ? (int32_t)thread->name
                                                                            : 0};
    columns->times[columns->n_held] = event->time;
    for (size_t i = 0; i < COUNT_OF(row); i++)
        columns->others[i][columns->n_held] = row[i];
    return ++columns->n_held == BATCH ? flush(columns, error) : 0;
}

/* Each temporary file goes as soon as it has been copied. */
static int copy_column(struct sched_columns *columns, struct npz *npz, size_t i,
                       struct js_error *error)
{
    FILE *in = columns->scratch[i];
    if (fseek(in, 0, SEEK_SET) < 0)
        return error_from_errno(error, columns->output->name);
    size_t left = npz_open_array(npz, column_names[i], i ? 'i' : 'u', width_of(i),
                                 (struct npz_shape){1, {columns->n_rows}});
    for (size_t got; left && !npz->bundle.result; left -= got) {
        if (!(got = fread(columns->times, 1, sizeof columns->times, in)) || got > left)
            return error_set(error, EIO, "%s: cannot read a temporary file back",
                             columns->output->name);
        bundle_write(&npz->bundle, columns->times, got);
    }
    fclose(in);
    columns->scratch[i] = NULL;
    return npz_check(npz, error);
}

static void add_names(struct npz *npz, const struct sched_log *log)
{
    const char *events[SCHED_MAX_EVENT_NUMBERS];
    for (size_t i = 0; i < log->n_event_names; i++)
        events[i] = log->event_names[i] ? log->event_names[i] : "";
    npz_add_texts(npz, "event_names", (struct npz_shape){1, {log->n_event_names}}, events);
    npz_add_texts(npz, "comm_names", (struct npz_shape){1, {log->names.list.count}},
                  log->names.list.items);
}

static void add_facts(struct npz *npz, const struct sched_replay *replay)
{
    const struct sched_log *log = replay->log;
    size_t n_cpus = log->cpus.count, n_threads = replay->threads.count;
    int32_t *cpus = npz_allocate(npz, n_cpus, sizeof *cpus),
            *tids = npz_allocate(npz, n_threads, sizeof *tids);
    int64_t *lost = npz_allocate(npz, n_cpus, sizeof *lost);
    if (!cpus || !tids || !lost)
        return;
    for (size_t i = 0; i < n_cpus; i++) {
        cpus[i] = (int32_t)log->cpus.items[i].number;
        lost[i] = log->cpus.items[i].knows_loss ? (int64_t)log->cpus.items[i].lost : -1;
    }
    for (size_t i = 0; i < n_threads; i++)
        tids[i] = replay->threads.items[i].tid;
    npz_add(npz, "cpus", 'i', sizeof *cpus, (struct npz_shape){1, {n_cpus}}, cpus);
    npz_add(npz, "lost", 'i', sizeof *lost, (struct npz_shape){1, {n_cpus}}, lost);
    npz_add(npz, "job_threads", 'i', sizeof *tids, (struct npz_shape){1, {n_threads}}, tids);
    npz_add(npz, "window", 'u', sizeof log->begin, (struct npz_shape){1, {2}},
            (uint64_t[]){log->begin, log->end});
    npz_add(npz, "version", 'i', sizeof(int32_t), (struct npz_shape){0},
            &(int32_t){LAYOUT_VERSION});
}

int sched_columns_write(struct sched_columns *columns, const struct sched_replay *replay,
                        struct js_error *error)
{
    struct npz npz;
    int result = flush(columns, error);
    if (!result && columns->layout)
        result = sched_layout_write(columns->scratch, columns->n_rows, replay->log, columns->layout,
                                    error);
    if (result < 0 || !columns->npz)
        return result;
    npz_start(&npz, columns->npz, time(NULL));
    for (size_t i = 0; !result && i < SCHED_COLUMNS; i++)
        result = copy_column(columns, &npz, i, error);
    if (!result) {
        add_names(&npz, replay->log);
        add_facts(&npz, replay);
    }
    return npz_finish(&npz, result, error);
}

void sched_columns_free(struct sched_columns *columns)
{
    for (size_t i = 0; columns && i <= SCHED_COLUMNS; i++)
        if (columns->scratch[i])
            fclose(columns->scratch[i]);
    free(columns);
}
