#include "render/job/host.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/facts.h"

/* The newest samples may be on their way for so long. */
#define SHIPPING_TIME (300 * NS_PER_SECOND)

enum {
    MOST_JOBS_SHOWN = 12,
    PICTURE_COLUMN = 19, /* as for the metrics above them */
    PICTURE_WIDTH = 16,
    WORDS_COLUMN = PICTURE_COLUMN + PICTURE_WIDTH + 3
};

int64_t host_time(const struct js_run *run, const char *fact)
{
    uint64_t seconds = 0;
    fact_count(run, fact, &seconds);
    return (int64_t)seconds * NS_PER_SECOND;
}

int64_t host_job_end(const struct js_run *run, const struct js_host_job *job)
{
    int64_t end = js_run_get_info(run)->end;
    return job->running && end > job->end ? end : job->end;
}

#define SAY(phrases, ...) \
    snprintf((phrases).text[(phrases).count++], sizeof *(phrases).text, __VA_ARGS__)

/* They give lengths and no clock times, since a page may be read in another time zone. */
struct phrases host_notices(const struct js_run *run, const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    const struct js_quality *quality = js_summary_quality(summary);
    int64_t slack = 2 * info->interval, now = clock_wall(), until = host_time(run, "until");
    int64_t pruned = host_time(run, "pruned_before"), since = host_time(run, "since");
    struct phrases notices = {0};
    int64_t kept = !pruned ? since : pruned < info->start ? pruned : info->start;
    until = until < now ? until : now;
    if (pruned && info->start - since > slack)
        SAY(notices, "The samples of the period's first %s were pruned.",
            spell_duration(kept - since).text);
    if (info->start - kept > slack)
        SAY(notices, "It was not sampled in the %s %s.", pruned ? "next" : "period's first",
            spell_duration(info->start - kept).text);
    if (until - info->end > slack + (now - until < SHIPPING_TIME ? SHIPPING_TIME : 0))
        SAY(notices, "It was not sampled in the period's last %s.",
            spell_duration(until - info->end).text);
    int64_t missed = llround((1 - quality->coverage) * (double)(info->end - info->start));
    if (quality->n_gaps && missed > 0)
        SAY(notices, "It was not sampled for %s, in %zu gap%s.", spell_duration(missed).text,
            quality->n_gaps, plural(quality->n_gaps));
    if (quality->n_reboots == 1)
        SAY(notices, "It was rebooted once.");
    else if (quality->n_reboots)
        SAY(notices, "It was rebooted %zu times.", quality->n_reboots);
    if (!quality->n_hosts_with_data)
        SAY(notices, "Too few samples were recorded to say what it did.");
    return notices;
}

void host_text_heading(struct screen *screen, const struct js_run *run,
                       const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    const struct js_quality *quality = js_summary_quality(summary);
    screen_line(screen, 0, 2, 2);
    screen_tone(screen, TONE_STRONG);
    screen_print(screen, "Node %s", js_run_host(run, 0)->full_name);
    screen_tone(screen, TONE_PLAIN);
    if (info->cluster)
        screen_print(screen, ", of cluster %s", info->cluster);
    if (quality->n_cores)
        screen_print(screen, ", with %zu CPU%s", quality->n_cores, plural(quality->n_cores));
    screen_line(screen, 2, 2, 2);
    screen_print(screen, "%s to %s (%s)", spell_time(info->start).text, spell_time(info->end).text,
                 spell_duration(info->end - info->start).text);
    struct phrases notices = host_notices(run, summary);
    for (size_t i = 0; i < notices.count; i++) {
        screen_line(screen, 2, 2, 2);
        screen_tone(screen, TONE_WARNING);
        screen_print(screen, "%s", notices.text[i]);
        screen_tone(screen, TONE_PLAIN);
    }
}

/* The share of the samples' time in which there was no job. */
static double jobless_share(const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    const struct js_host_job *job;
    int64_t reached = info->start, jobless = 0;
    for (size_t i = 0; (job = js_run_host_job(run, i)) && job->start < info->end; i++) {
        jobless += job->start > reached ? job->start - reached : 0;
        reached = host_job_end(run, job) > reached ? host_job_end(run, job) : reached;
    }
    jobless += info->end > reached ? info->end - reached : 0;
    return info->end > info->start ? (double)jobless / (double)(info->end - info->start) : NAN;
}

static void print_job(struct screen *screen, const struct js_run *run,
                      const struct js_host_job *job)
{
    const struct js_run_info *info = js_run_get_info(run);
    int64_t step = (info->end - info->start) / PICTURE_WIDTH + 1, end = host_job_end(run, job);
    screen_line(screen, 2, WORDS_COLUMN, 2);
    screen_print(screen, "%s", job->job);
    screen_tab(screen, PICTURE_COLUMN);
    char picture[PICTURE_WIDTH + 1] = "";
    for (int64_t i = 0, from = info->start; i < PICTURE_WIDTH; i++, from += step)
        picture[i] = job->start < from + step && end >= from ? '=' : '.';
    screen_print(screen, "%s", picture);
    screen_tab(screen, WORDS_COLUMN);
    screen_print(screen, "%.11s, %s", spell_time(job->start).text + strlen("2024-"),
                 spell_duration(end > job->start ? end - job->start : 0).text);
    if (job->user)
        screen_print(screen, ", %s", job->user);
    if (job->running || (job->state && !text_equal(job->state, "COMPLETED")))
        screen_print(screen, ", %s", job->running ? "running" : job->state);
}

void host_text_jobs(struct screen *screen, const struct js_run *run, bool verbose)
{
    size_t count = 0;
    while (js_run_host_job(run, count))
        count++;
    size_t first = verbose || count <= MOST_JOBS_SHOWN ? 0 : count - MOST_JOBS_SHOWN;
    screen_heading(screen, "Jobs");
    screen_line(screen, 2, 2, 2);
    if (!count)
        screen_print(screen, "None.");
    else
        screen_print(screen, "%zu job%s.", count, plural(count));
    if (count && !isnan(jobless_share(run)))
        screen_print(screen, " It had none for %.0f%% of the time.", 100 * jobless_share(run));
    if (first)
        screen_print(screen, " These are the latest; --verbose lists all.");
    for (size_t i = first; i < count; i++)
        print_job(screen, run, js_run_host_job(run, i));
}

void host_json(struct json *json, const struct js_run *run)
{
    json_time(json, "since", host_time(run, "since"));
    json_time(json, "until", host_time(run, "until"));
    if (host_time(run, "pruned_before"))
        json_time(json, "pruned_before", host_time(run, "pruned_before"));
    const struct js_host_job *job;
    json_open(json, "jobs", '[');
    for (size_t i = 0; (job = js_run_host_job(run, i)); i++) {
        json_open(json, NULL, '{');
        json_text(json, "job", job->job);
        json_text(json, "user", job->user);
        json_text(json, "name", job->name);
        json_text(json, "state", job->state);
        json_time(json, "start", job->start);
        json_time(json, "end", job->end);
        json_bool(json, "running", job->running);
        json_close(json, '}');
    }
    json_close(json, ']');
}
