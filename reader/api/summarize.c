/* One run's summary without its history: a kept one if that holds, and else a new one to keep. */
#include <stdlib.h>

#include "reader/api/find.h"
#include "reader/index/summaries.h"
#include "reader/metrics/summary.h"
#include "reader/summaries/entry.h"

static int get_no_state(void *context, const char *host, struct bytes *state)
{
    (void)context, (void)host, (void)state;
    return 0;
}

static int summarize(struct js_run *run, bool recent, struct js_summary **summary,
                     struct js_error *error)
{
    if (run->info.subject == JS_SUBJECT_HOST) /* no period is likely to be asked for again */
        return js_run_summarize(run, summary, error);
    if (run->step)
        return summarize_step(run, summary, error);
    const struct kept_summary *kept = run_usable_summary(run, recent);
    int result = kept ? figures_open(run, kept, summary, error) : -EBADMSG;
    if (result != -EBADMSG || run->info.pruned)
        return result;
    struct summary_batch batch = {.runs = {&run, 1, 1}};
    result = summary_batch_make(
        &batch, recent ? &(struct state_store){NULL, get_no_state, put_no_state} : NULL, error);
    const struct made_summary *made = batch.made;
    if (!result && made->failure)
        result = error_set(error, made->code, "%s", made->failure);
    if (!result)
        result = figures_open(run,
                              &(struct kept_summary){(const uint8_t *)made->frame.bytes.data,
                                                     made->frame.bytes.size, 0, true},
                              summary, error);
    if (!result && !recent && !made->unreadable)
        summary_queue_add(run, &made->frame.bytes);
    if (made)
        made_summary_free(batch.made);
    free(batch.made);
    return result;
}

/* What is stored keeps a task's own advice, since the array's is made from it. */
static int hand_over(int result, struct js_summary **summary, struct js_error *error)
{
    if (result)
        return result;
    struct js_summary *made = *summary;
    const struct js_run *run = made->run;
    run_censor_problems(run, &made->problems);
    if (run_censor_marks(run, made->marks.items, made->marks.count, &made->memory) &&
        (!run->array || run->info.subject == JS_SUBJECT_ARRAY ||
         findings_spare_other_tasks(&made->findings)))
        return 0;
    js_summary_free(made);
    *summary = NULL;
    return error_no_memory(error);
}

int js_run_summarize(struct js_run *run, struct js_summary **summary, struct js_error *error)
{
    if (run->archive->service)
        return run->archive->service->summarize(run, "whole", summary, error);
    return hand_over(run->info.subject == JS_SUBJECT_ARRAY ? summarize(run, false, summary, error)
                                                           : summarize_samples(run, summary, error),
                     summary, error);
}

int js_run_summarize_briefly(struct js_run *run, struct js_summary **summary,
                             struct js_error *error)
{
    if (run->archive->service)
        return run->archive->service->summarize(run, "brief", summary, error);
    return hand_over(summarize(run, false, summary, error), summary, error);
}

int js_run_summarize_recent(struct js_run *run, struct js_summary **summary, struct js_error *error)
{
    if (run->archive->service)
        return run->archive->service->summarize(run, "recent", summary, error);
    return hand_over(summarize(run, run->info.running && run->info.n_hosts, summary, error),
                     summary, error);
}
