/* A folder of RecordSchedLog's dumps; and the same bytes as a tracepoint's format and data. */
#include <stdlib.h>
#include <string.h>

#include "probes/sched/replay.h"
#include "probes/sched/tracepoints.h"
#include "tests/fuzz/fuzz.h"

static int take(void *replay, const struct sched_event *event, struct js_error *error)
{
    return sched_replay_event(replay, event, error);
}

static void see_span(void *context, const struct sched_span *span)
{
    const struct sched_log *log = context;
    if (span->begin >= span->end || span->begin < log->begin)
        abort();
}

static void read_dump(bool with_job, bool salvages)
{
    struct js_error error;
    struct sched_log log;
    struct sched_replay replay = {.log = &log, .see_span = see_span, .context = &log};
    int result = sched_log_start(&log, &error);
    log.salvages = salvages;
    if (!result && (!with_job || ARRAY_PUSH(log.members, (struct sched_member){7, 0, -1})) &&
        sched_open_dump(&log, fuzz_path("a/b/dump"), NULL, &error) == 0 &&
        sched_replay_start(&replay, &error) == 0 && sched_merge(&log, take, &replay, &error) == 0 &&
        sched_replay_finish(&replay, &error) == 0) {
        for (size_t i = 0; i < log.cpus.count; i++)
            if (replay.cores[i].job_run + replay.cores[i].other_run > log.end - log.begin)
                abort();
        for (size_t i = 0; i < replay.programs.count; i++)
            if (replay.programs.items[i].delay > replay.programs.items[i].run &&
                log.end < INT64_MAX / CPULIST_MAX)
                abort();
    }
    sched_replay_free(&replay);
    sched_log_free(&log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_clear();
    fuzz_write_bundle("a/b/dump", data, size);
    read_dump(false, false);
    read_dump(true, false);
    read_dump(true, true);

    struct tracepoint tracepoints[N_TRACEPOINTS];
    char *format = fuzz_copy(data, size);
    for (size_t i = 0; i < N_TRACEPOINTS; i++)
        if (tracepoint_parse(&tracepoints[i], i, format, NULL) < 0)
            tracepoints[i] = (struct tracepoint){0};
    struct tracepoint_hit hit;
    if (tracepoints_decode(tracepoints, (const char *)data, size, &hit) &&
        hit.name[TASK_NAME_SIZE - 1])
        abort();
    free(format);
    return 0;
}
