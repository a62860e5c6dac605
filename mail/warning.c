/* Running jobs that hold idle GPUs, or are hung. */
#include "base/clock.h"
#include "base/text.h"
#include "mail/notify.h"
#include "render/format/spell.h"
#include "render/job/array.h"

enum {
    MOST_JOBS = 10 /* that a mail describes */
};

typedef bool warn_fn(void *context, const struct js_run *run, const struct js_finding *finding);

/* By the raw id, which a task has before accounting tells of its array too. */
static struct state_key key_of_job(const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    const char *raw_id = js_run_fact(run, "raw_id");
    return state_key("job", info->cluster, raw_id ? raw_id : info->job);
}

static struct state_key key_of_array(const struct js_run *run)
{
    return state_key("array", js_run_get_info(run)->cluster, js_run_fact(run, "array"));
}

/* A warning from before the job's start, or its array's submission, was about another. */
static bool was_told(const struct notify *notify, const struct js_run *run)
{
    uint64_t submit = 1;
    fact_count(run, "submit", &submit);
    return state_told(&notify->state, key_of_job(run).text) >
               js_run_get_info(run)->start / NS_PER_SECOND ||
           (job_is_task(run) &&
            (uint64_t)state_told(&notify->state, key_of_array(run).text) >= submit);
}

/* The first that calls for a warning, and has lasted long enough. */
static const struct js_finding *find_trouble(const struct notify *notify, const struct js_run *run,
                                             const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    const struct js_finding *finding;
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++)
        if (names_find(&notify->config.warn_rules, finding->rule) >= 0 &&
            (info->end - (finding->time ? finding->time : info->start)) / NS_PER_SECOND >=
                notify->config.warn_after)
            break;
    return finding;
}

static bool may_be_warned(const struct notify *notify, const struct js_run *run)
{
    const char *state = js_run_fact(run, "state");
    return js_run_fact(run, "user") && js_run_get_info(run)->n_hosts &&
           (!state || text_equal(state, "RUNNING")) && !notify_is_exempt(notify, run) &&
           !was_told(notify, run);
}

static int each_troubled_run(struct notify *notify, struct js_archive *archive, warn_fn *take,
                             void *context)
{
    static const char *const filter[] = {"running", "yes", "summaries", "recent", NULL};
    struct js_list *list = NULL;
    struct js_run *run;
    int result = js_archive_list(archive, filter, &list, notify->error);
    while (result >= 0 && (result = js_list_next(list, &run, notify->error)) > 0) {
        struct js_summary *summary = NULL;
        if (may_be_warned(notify, run))
            result = notify_pass_over(notify, "job", js_run_get_info(run)->job,
                                      js_run_summarize_recent(run, &summary, notify->error));
        const struct js_finding *finding = summary ? find_trouble(notify, run, summary) : NULL;
        if (finding && !take(context, run, finding))
            result = error_no_memory(notify->error);
        js_summary_free(summary);
        js_run_unref(run);
    }
    js_list_free(list);
    return result;
}

static bool add_user(void *users, const struct js_run *run, const struct js_finding *finding)
{
    (void)finding;
    return names_add(users, js_run_fact(run, "user")) >= 0;
}

static bool add_job(void *context, const struct js_run *run, const struct js_finding *finding)
{
    struct notice *notice = context;
    struct waste waste = {finding->core_hours, finding->gpu_hours};
    notice->waste = waste_add(notice->waste, waste);
    if (notice->count++ < MOST_JOBS) {
        notice_job(notice, run, waste);
        notice_finding(notice, finding->message, finding->advice);
    }
    return names_add(&notice->keys, key_of_job(run).text) >= 0 &&
           (!job_is_task(run) || names_add(&notice->keys, key_of_array(run).text) >= 0);
}

static int write_warning(struct notify *notify, struct notice *notice, const void *context)
{
    (void)context;
    int result = each_troubled_run(notify, notice->view, add_job, notice);
    if (notice->count > MOST_JOBS) {
        size_t more = notice->count - MOST_JOBS;
        notice_paragraph(notice, 2);
        screen_print(&notice->details, "`jobstats top --me` also lists the other %zu job%s.", more,
                     plural(more));
    }
    return result;
}

int notify_warnings(struct notify *notify)
{
    struct names users = {0};
    int result = notify->config.warn_rules.list.count
                     ? each_troubled_run(notify, notify->archive, add_user, &users)
                     : 0;
    for (size_t i = 0; !result && i < users.list.count; i++)
        result = notify_user(notify, MAIL_WARNING, users.list.items[i], NULL, write_warning, NULL);
    names_free(&users);
    return result;
}
