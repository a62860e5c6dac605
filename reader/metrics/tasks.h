/* The tasks of an array, each reduced to what the array's summary needs. */
#ifndef READER_METRICS_TASKS_H
#define READER_METRICS_TASKS_H

#include "reader/metrics/summary.h"
#include "reader/runs/task_id.h"

enum task_outcome {
    TASK_COMPLETED,
    TASK_FAILED,
    TASK_RUNNING,
    TASK_PENDING,
    TASK_CANCELLED /* before it started */
};

/* One run of a task, or a range of tasks that had not started. */
struct task {
    const char *job;
    struct task_id id;
    const char *facts[ACCOUNTING_N_FACTS];
    int64_t submit, start, end; /* without accounting, the first is its start */
    enum task_outcome outcome;
    bool has_started, is_sampled, is_pruned;
    double elapsed, cores, time_limit;
    double memory_peak, memory_needed, memory_held; /* on one node */
    struct js_quality quality;
    struct js_metric *metrics; /* without their text; NULL if it has no summary */
    struct js_finding *findings;
    size_t n_findings;
    size_t number;   /* among the runs of its id */
    size_t instance; /* which of the arrays of that id it belongs to */
    bool is_repeat;  /* an earlier run of the task was over for good */
};

/* `summary` may be NULL. False if memory ran out. */
bool task_read(struct task *task, const struct js_run *run, const struct js_summary *summary,
               struct arena *memory);

/* Tells apart the arrays that share an id, and numbers them from 0, by age. It sorts the tasks by
 * array, index and time. Returns how many arrays there are. */
size_t tasks_group(struct task *tasks, size_t count);

/* One array. */
struct task_set {
    const struct task *runs;
    size_t n_runs;
    /* For each task that has started, its latest run, with the time and memory of all its runs. */
    ARRAY(struct task) started;
    struct js_task_counts counts;
};

/* Fills the rest, given the runs. Free `started` even if memory ran out, which gives false. */
bool task_set_count(struct task_set *set);

/* ---- array_summary.c ---- */

/* `run` is the array's. The summary borrows from the tasks. */
int array_summarize(struct js_run *run, const struct task_set *set, struct js_summary **summary,
                    struct js_error *error);

/* Sorts the values, of which there must be one at least. */
struct js_spread sort_into_spread(const char *measure, const char *unit, double *values,
                                  size_t count);

/* ---- array_findings.c ---- */

/* False if memory ran out. */
bool array_findings_make(struct js_summary *summary, const struct task_set *set);

#endif
