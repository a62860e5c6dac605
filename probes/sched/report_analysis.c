/* One pass over the events, which feeds the replay and the files. */
#include <inttypes.h>

#include "probes/sched/report.h"

enum {
    EVENTS_PER_PROGRESS = 65536
};

struct analysis {
    struct sched_replay *replay;
    struct sched_columns *columns;
    struct json trace;
    const char *trace_name;
    const struct messages *messages;
    uint64_t n_events;
};

static void see_span(void *context, const struct sched_span *span)
{
    struct analysis *analysis = context;
    sched_trace_span(&analysis->trace, analysis->replay->log, span);
}

static int take_event(void *context, const struct sched_event *event, struct js_error *error)
{
    struct analysis *analysis = context;
    int result = sched_replay_event(analysis->replay, event, error);
    if (!result && analysis->columns)
        result = sched_columns_add(analysis->columns, analysis->replay, event, error);
    if (!result && analysis->trace.out) {
        sched_trace_event(&analysis->trace, analysis->replay, event);
        if (ferror(analysis->trace.out))
            result = error_from_errno(error, analysis->trace_name);
    }
    if (++analysis->n_events % EVENTS_PER_PROGRESS == 0)
        messages_progress(analysis->messages, "%" PRIu64 " events merged", analysis->n_events);
    return result;
}

static int replay_log(struct sched_log *log, struct analysis *analysis, struct js_error *error)
{
    struct sched_replay *replay = analysis->replay;
    if (analysis->trace.out)
        sched_trace_start(&analysis->trace, log);
    int result = sched_replay_start(replay, error);
    if (result < 0 || (result = sched_merge(log, take_event, analysis, error)) < 0 ||
        (result = sched_replay_finish(replay, error)) < 0)
        return result;
    if (log->is_dump && log->members.count && !replay->threads.count)
        return error_set(error, ESRCH, "the dump has no event of the thread %d",
                         log->members.items->tid);
    if (analysis->trace.out)
        sched_trace_finish(&analysis->trace, replay);
    return analysis->columns ? sched_columns_write(analysis->columns, replay, error) : 0;
}

int sched_analyse(struct sched_log *log, struct sched_replay *replay, struct sched_columns *columns,
                  const struct output *trace, const struct messages *messages,
                  struct js_error *error)
{
    struct analysis analysis = {replay, columns, {.out = trace->stream}, trace->name, messages, 0};
    replay->log = log;
    replay->context = &analysis;
    replay->see_span = trace->stream ? see_span : NULL;
    int result = replay_log(log, &analysis, error);
    replay->context = NULL;
    messages_end_progress(messages);
    return result;
}
