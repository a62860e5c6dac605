/* The facts of a job that are shown, and the short forms of a job that tables share. */
#ifndef RENDER_JOB_FACTS_H
#define RENDER_JOB_FACTS_H

#include "jobstats.h"
#include "render/format/json.h"
#include "render/format/messages.h"

enum fact_list {
    FACTS_HEADING,  /* under the title of the job's text */
    FACTS_LIST,     /* the first columns of a list of jobs */
    FACTS_SITE,     /* a row in a site's table */
    FACTS_REQUESTS, /* what a job's page compares its use with */
    FACTS_ALL
};

struct fact {
    const char *name; /* for js_run_fact */
    const char *label;
    bool is_count;
    unsigned char place[FACTS_ALL]; /* in each list, from 1; or 0 if it is not there */
};

/* NULL after the last. */
const struct fact *fact_at(enum fact_list list, size_t index);

/* Writes those that the run has, as text, into an object that is open. */
void facts_write_json(struct json *json, const struct js_run *run, enum fact_list list);

/* As js_summary_fact, or as js_run_fact if the summary is NULL. */
static inline const char *job_fact(const struct js_run *run, const struct js_summary *summary,
                                   const char *name)
{
    return summary ? js_summary_fact(summary, name) : js_run_fact(run, name);
}

/* A fact that is a whole number. False, leaving *count as it is, if it is missing or is not one. */
bool fact_count(const struct js_run *run, const char *name, uint64_t *count);

/* As js_archive_find, with a warning if the job has other runs. */
int job_find(struct js_archive *archive, const char *job, struct js_run **run,
             const struct messages *messages, struct js_error *error);

/* The same for js_archive_find_between, with a warning if some of a host's period was pruned. */
int job_find_between(struct js_archive *archive, const char *job, const char *since,
                     const char *until, struct js_run **run, const struct messages *messages,
                     struct js_error *error);

/* The id as one would type it: JOB, or JOB@N if it has other runs. Returns `out`. */
char *job_id(const struct js_run *run, char *out, size_t size);

/* The run's hosts, separated by commas, or NULL if memory ran out. The caller frees it. */
char *job_host_list(const struct js_run *run, size_t most);

/* The findings' rules, separated by commas. Returns `out`. */
char *job_rules(const struct js_summary *summary, char *out, size_t size);

/* The most that any one finding has at stake, or NaN. */
struct waste {
    double core_hours, gpu_hours;
};

struct waste job_waste(const struct js_summary *summary);

/* How long it has run, or NaN. */
double job_seconds(const struct js_run *run, const struct js_summary *summary);

/* Whether the run is over, accounting agrees, and every node's last sample is in the archive. */
bool job_has_arrived(const struct js_run *run);

/* Of a built-in metric, which is always there. */
size_t job_metric_index(const struct js_summary *summary, const char *name);
const struct js_metric *job_metric(const struct js_summary *summary, const char *name);

/* What says how busy the job's cores were: core_usage if they have several threads, else cpu_usage.
 */
const struct js_metric *job_cpu_metric(const struct js_summary *summary);

#endif
