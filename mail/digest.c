/* A user's largest waste, among the jobs that ended since the last digest. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "mail/notify.h"
#include "render/format/spell.h"
#include "render/job/array.h"
#include "render/job/words.h"

enum {
    MOST_FINDINGS = 4, /* of a job */
    SPARE_KINDS = 200  /* that are kept beyond digest_jobs, since they may yet grow */
};

/* The jobs of one name and first finding. The run and the summary are those of the worst. */
struct wasteful {
    struct js_run *run;
    struct js_summary *summary;
    size_t count;
    struct waste waste; /* of them all, as is the weight */
    double weight;
};

typedef ARRAY(struct wasteful) wasteful_list;

/* The thresholds say what a GPU-hour is worth beside a core-hour. */
static double weigh(const struct mail_config *config, struct waste waste)
{
    return fmax(fmax(waste.core_hours, 0) / fmax(config->min_core_hours, 1e-6),
                fmax(waste.gpu_hours, 0) / fmax(config->min_gpu_hours, 1e-6));
}

static int largest_first(const void *left, const void *right)
{
    const struct wasteful *a = left, *b = right;
    int order = ORDER(b->weight, a->weight);
    return order ? order : ORDER(js_run_get_info(b->run)->end, js_run_get_info(a->run)->end);
}

static void release(struct wasteful *job)
{
    js_summary_free(job->summary);
    js_run_unref(job->run);
}

static bool ended_in(const struct notice *notice, const struct js_run_info *info)
{
    return !info->running && info->end > notice->since * NS_PER_SECOND &&
           info->end <= notice->until * NS_PER_SECOND;
}

/* A list asks sacct only about its period, but advice must suit the array's earlier tasks too. */
static int find_whole_array(struct js_archive *view, struct js_run **run, struct js_error *error)
{
    const struct js_run_info *listed = js_run_get_info(*run);
    struct js_run *whole = NULL;
    int result = js_archive_find(view, listed->job, &whole, error);
    for (size_t n = result < 0 ? 0 : js_run_get_info(whole)->n_runs; n && result >= 0; n--) {
        const struct js_run_info *found = js_run_get_info(whole);
        if (found->start <= listed->start && found->end >= listed->end &&
            (!found->cluster || !listed->cluster || text_equal(found->cluster, listed->cluster))) {
            js_run_unref(*run);
            *run = whole;
            return 0;
        }
        char name[128];
        snprintf(name, sizeof name, "%s@%zu", listed->job, n - 1);
        js_run_unref(whole);
        result = js_archive_find(view, name, &whole, error);
    }
    return result < 0 ? result : error_set(error, ENOENT, "its tasks are not all known");
}

/* A viewer is not told of trouble with accounting, so the whole archive is asked. */
static int check_accounting(struct notify *notify, const char *array)
{
    struct js_run *run = NULL;
    int result = js_archive_find(notify->archive, array, &run, notify->error);
    const struct js_problem *problem;
    for (size_t i = 0; result >= 0 && (problem = js_run_problem(run, i)); i++)
        if (text_equal(problem->file, "sacct") && problem->kind == JS_PROBLEM_UNREADABLE)
            result = error_set(notify->error, ECOMM, "sacct: %s", problem->cause);
    js_run_unref(run);
    return result;
}

/* Leaves the summary NULL if the job is not for this digest. */
static int read_job(struct notify *notify, const struct notice *notice, struct wasteful *job)
{
    const struct js_run_info *info = js_run_get_info(job->run);
    bool is_array = info->subject == JS_SUBJECT_ARRAY;
    if (!ended_in(notice, info) || notify_is_exempt(notify, job->run))
        return 0;
    int result = js_run_summarize_briefly(job->run, &job->summary, notify->error);
    if (result < 0 || !is_array || !js_summary_finding(job->summary, 0))
        return result;
    js_summary_free(job->summary);
    job->summary = NULL;
    if ((result = check_accounting(notify, info->job)) < 0 ||
        (result = find_whole_array(notice->view, &job->run, notify->error)) < 0)
        return result;
    return ended_in(notice, js_run_get_info(job->run))
               ? js_run_summarize_briefly(job->run, &job->summary, notify->error)
               : 0;
}

static bool is_alike(const struct wasteful *a, const struct wasteful *b)
{
    const char *name = js_run_fact(a->run, "name"), *other = js_run_fact(b->run, "name");
    return name && other && text_equal(name, other) &&
           text_equal(js_summary_finding(a->summary, 0)->rule,
                      js_summary_finding(b->summary, 0)->rule);
}

static void merge(const struct mail_config *config, struct wasteful *kind, struct wasteful job)
{
    struct wasteful all = {kind->run, kind->summary, kind->count + 1,
                           waste_add(kind->waste, job.waste), 0};
    all.weight = weigh(config, all.waste);
    if (job.weight > weigh(config, job_waste(kind->summary))) {
        all.run = job.run;
        all.summary = job.summary;
        job = *kind;
    }
    release(&job);
    *kind = all;
}

/* It keeps only the largest kinds, since a user may have run very many. */
static int take_job(struct notify *notify, struct notice *notice, struct js_run *run,
                    wasteful_list *largest)
{
    struct wasteful job = {.run = run, .count = 1};
    int result = read_job(notify, notice, &job);
    if (result < 0 && result != -ECOMM && result != -ENOMEM && result != -EREMOTEIO) {
        messages_warn(notify->options.messages, "job %s is left out: %s",
                      js_run_get_info(job.run)->job, notify->error->message);
        result = 0;
    }
    job.waste = job.summary ? job_waste(job.summary) : job.waste;
    job.weight = weigh(&notify->config, job.waste);
    if (result < 0 || job.weight <= 0) {
        release(&job);
        return result;
    }
    notice->count++;
    notice->waste = waste_add(notice->waste, job.waste);
    for (size_t i = 0; i < largest->count; i++)
        if (is_alike(&largest->items[i], &job)) {
            merge(&notify->config, &largest->items[i], job);
            return 0;
        }
    if (!ARRAY_PUSH(*largest, job)) {
        release(&job);
        return error_no_memory(notify->error);
    }
    if ((double)largest->count > notify->config.digest_jobs + SPARE_KINDS) {
        ARRAY_SORT(*largest, largest_first);
        release(&largest->items[--largest->count]);
    }
    return 0;
}

static void write_job(struct notice *notice, const struct wasteful *job)
{
    const struct js_finding *finding;
    notice_job(notice, job->run, job_waste(job->summary));
    for (size_t i = 0; i < MOST_FINDINGS && (finding = js_summary_finding(job->summary, i)); i++)
        if (!finding->follows)
            notice_finding(notice, finding->message, finding->advice);
    struct phrases options = job_sbatch_options(job->summary);
    for (size_t i = 0; i < options.count; i++) {
        screen_line(&notice->details, 2, 4, 1);
        screen_print(&notice->details, "#SBATCH %s", options.text[i]);
    }
    struct phrases caution = job_sbatch_caution(&options);
    if (*caution.text[0]) {
        screen_line(&notice->details, 2, 2, 4);
        screen_print(&notice->details, "%s", caution.text[0]);
    }
    if (job->count > 1) {
        screen_line(&notice->details, 2, 2, 4);
        screen_print(&notice->details,
                     "This is the worst of %zu such jobs, with %s at stake in all. Check that the "
                     "advice suits the others.",
                     job->count, spell_waste(job->waste).text);
    }
}

static int write_digest(struct notify *notify, struct notice *notice, const void *context)
{
    (void)context;
    struct spelt since = spell_epoch(notice->since), until = spell_epoch(notice->until);
    const char *const filter[] = {"since", since.text,  "until", until.text, "arrays",
                                  "whole", "summaries", "brief", NULL};
    struct js_list *list = NULL;
    struct js_run *run;
    wasteful_list largest = {0};
    int result = js_archive_list(notice->view, filter, &list, notify->error);
    size_t n_seen = 0;
    for (; result >= 0 && (result = js_list_next(list, &run, notify->error)) > 0; n_seen++)
        result = take_job(notify, notice, run, &largest);
    if (!result && !n_seen && notice->until - notice->since == notify->config.period)
        messages_warn(
            notify->options.messages,
            "no job of the period is proven to be %.300s's; see trust_accounting in [serve]",
            notice->user);
    size_t more = notice->count;
    ARRAY_SORT(largest, largest_first);
    for (size_t i = 0; i < largest.count; i++) {
        if ((double)i + 1 <= notify->config.digest_jobs) {
            write_job(notice, &largest.items[i]);
            more -= largest.items[i].count;
        }
        release(&largest.items[i]);
    }
    if (more) {
        notice_paragraph(notice, 2);
        screen_print(&notice->details, "`jobstats audit --me` also lists the other %zu job%s.",
                     more, plural(more));
    }
    if (weigh(&notify->config, notice->waste) < 1)
        notice->count = 0;
    free(largest.items);
    js_list_free(list);
    return result;
}

/* Waste is never more than was held, so the jobs of small users need not be read. */
int notify_digests(struct notify *notify)
{
    struct spelt since = spell_epoch(notify->until - notify->config.period);
    const char *const filter[] = {"since", since.text, NULL};
    struct js_usage *usage = NULL;
    const struct js_usage_row *row;
    int result = js_archive_usage(notify->archive, filter, "user", &usage, notify->error);
    for (size_t i = 0; result >= 0 && js_usage_problem(usage, i); i++)
        messages_problem(notify->options.messages, js_usage_problem(usage, i));
    for (size_t i = 0; result >= 0 && (row = js_usage_row(usage, i)); i++)
        if (row->name &&
            weigh(&notify->config, (struct waste){row->core_hours, row->gpu_hours}) >= 1)
            result = notify_user(notify, MAIL_DIGEST, row->name, NULL, write_digest, NULL);
    js_usage_free(usage);
    return result < 0 ? result : 0;
}
