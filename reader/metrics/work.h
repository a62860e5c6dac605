/* What a job's steps, ranks and programs did: on one host, and then in the whole run. */
#ifndef READER_METRICS_WORK_H
#define READER_METRICS_WORK_H

#include "base/lookup.h"
#include "reader/core/applications.h"
#include "reader/core/codec.h"
#include "reader/series/timeline.h"

enum work_kind {
    WORK_STEP,
    WORK_RANK,
    WORK_PROGRAM,
    N_WORK_KINDS
};

enum {
    WORK_NAME_SIZE = 32
};

/* A step, a rank or a program. What is not known is NaN, 0 for a time, and "" or NULL for text. */
struct work_item {
    char step[WORK_NAME_SIZE];    /* of a step or a rank */
    char rank[WORK_NAME_SIZE];    /* of a rank */
    char program[WORK_NAME_SIZE]; /* its name; for the others, the one that did their work */
    const char *host;             /* of a rank; of the others, where memory_peak was */
    int64_t start, end;           /* the second is the latest sample, unless it has ended */
    bool has_ended;
    struct js_work work;
    double program_seconds; /* the CPU time of `program` */

    /* Of a step or a rank. The first two, and work.cpus, are as they were for most of its work. */
    double busy_threads;
    double first_cpu;    /* of a rank: the lowest that it may run on */
    double seen_seconds; /* that its waits and calls cover; for a step, the mean over its hosts */

    /* Of a step. */
    double cpus, held_seconds; /* that it was given, and those times its length on each host */
    double oom_kills, system_seconds, shared_memory;
    size_t n_hosts;                       /* with samples of it */
    size_t n_ranks;                       /* even if not all are kept */
    const char *name, *state, *exit_code; /* these and the next two are from accounting */
    double nodes, largest_task;

    /* While a host is being read. */
    double last_cpu; /* CPU time at the latest sample */
    double lead;     /* the CPU time by which its threads' layout leads the others */
    size_t place;    /* by which items are trimmed */
};

/* A process that was killed for lack of memory. */
struct work_kill {
    int64_t time; /* 0 if there is none */
    char step[WORK_NAME_SIZE], rank[WORK_NAME_SIZE], program[WORK_NAME_SIZE];
    const char *host;
    double resident;
};

struct work_list {
    ARRAY(struct work_item) all;
    struct lookup places; /* of the items, from 1 */
    size_t n_seen;        /* even if not all are kept */
};

/* A zeroed one is empty. */
struct work_totals {
    struct work_list lists[N_WORK_KINDS];
    uint64_t n_numbered;         /* one more than the highest number of a step */
    int64_t longest_left_out;    /* of the steps that were dropped for being short */
    struct work_kill first_kill; /* it is not stored */
};

/* Whether it is a step of the scheduler's. The sampler's `all` and `other` are not listed. */
bool work_is_real_step(const char *step);

/* ---- work.c: a host. These and those below give false if memory ran out. ---- */

/* Whether the type's devices come and go within a job, so that only these functions add it up. */
bool work_has_type(const char *type);

/* Adds the rows from `first` to before `end`. */
bool work_follow(struct work_totals *totals, const struct timeline *timeline, size_t first,
                 size_t end, const struct applications *applications);

/* When reading, the totals must be empty. */
void codec_work(struct codec *codec, struct work_totals *totals, const char *host);

/* ---- work_lists.c ---- */

/* The item with these names, which is added if it is new. NULL if memory ran out. It stays where it
 * is until the list changes. `name` is a rank's or a program's, and else "". */
struct work_item *work_find(struct work_totals *totals, enum work_kind kind, const char *step,
                            const char *name, const char *host);

/* Keeps the `most` that matter most, and all that were seen at `now` if that is not 0. Of ranks
 * these are each step's highest and lowest in CPU time, waits and memory, and its median. */
void work_trim(struct work_totals *totals, enum work_kind kind, size_t most, int64_t now);

/* Real steps first, by start; ranks by step and number, and programs with the busiest first. */
void work_sort(struct work_totals *totals);

/* The members of a js_work by number, in the order of the struct. */
enum {
    N_WORK_FIGURES = 11
};
double *work_figure(struct js_work *work, size_t index);

void work_free(struct work_totals *totals);

/* ---- work_summary.c: a run ---- */

/* The public lists have an entry for each item of the totals, in the same order. */
struct job_work {
    struct work_totals totals;
    struct js_step *steps;
    size_t n_real_steps;
    struct js_rank *ranks;
    struct js_program *programs;
    const char *program; /* that did the job's work, or NULL */
};

bool work_add_host(struct job_work *work, const struct work_totals *host);

/* Joins accounting's steps, and makes the public lists. */
bool work_conclude(struct js_summary *summary);

#endif
