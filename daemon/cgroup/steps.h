/* A job's steps and ranks, which are both called parts here. Slurm's cgroups show them:
 *
 *   version 1   job_7/step_0/task_3
 *   version 2   job_7/step_0/user/task_3, beside task_special and step_0/slurm
 *
 * steps.c follows those folders, step_processes.c and step_threads.c look at what runs in them, and
 * step_rows.c records the result. */
#ifndef DAEMON_CGROUP_STEPS_H
#define DAEMON_CGROUP_STEPS_H

#include "base/hash_table.h"
#include "daemon/cgroup/layout.h"
#include "daemon/cgroup/process.h"

enum part_key {
    /* A parent that waits for a child takes these over from it. */
    PART_READ_CHARS,
    PART_WRITE_CHARS,
    PART_READ_CALLS,
    PART_WRITE_CALLS,
    PART_USER,
    PART_SYSTEM,
    PART_N_INHERITED,
    PART_CPU_WAIT = PART_N_INHERITED,
    PART_IO_WAIT,
    PART_OOM_KILLS,
    PART_STEPS,
    PART_N_COUNTERS,
    /* These hold from one sample to the next. */
    PART_PROCESSES = PART_N_COUNTERS,
    PART_THREADS,
    PART_RESIDENT,
    PART_BUSY_THREADS,
    PART_THREAD_CPUS,
    PART_FIRST_CPU,
    PART_USED_MAX,
    PART_SHMEM,
    PART_N_GATHERED,
    PART_CPUS = PART_N_GATHERED,
    /* These are worked out for a row. */
    PART_CPU_TIME,
    PART_AGE,
    PART_ENDED,
    PART_UNSEEN,
    PART_N_KEYS,
};

enum part_kind {
    PART_UNUSED,
    PART_STEP,
    PART_TASK,
    PART_LAUNCHED, /* a child of mpirun, with its own children */
};

enum {
    NO_PART = -1,
    PART_NAME_SIZE = 24,
    PART_PROGRAMS = 6,
};

struct part {
    enum part_kind kind;
    int step; /* its place, which for a step is its own */
    char name[PART_NAME_SIZE];
    pid_t pid; /* of one that was launched */
    /* Steady times. `looked` is when its processes were last read, and `end` is 0 until then. */
    int64_t start, looked, end;
    bool is_found, has_processes; /* in this walk */
    bool has_run, is_gone;
    bool has_own_cpu_time, has_launcher;
    bool is_recorded, is_closed; /* it has had a row, and its last one */
    uint64_t values[PART_N_KEYS];
    uint8_t present[PART_N_KEYS];
    uint64_t of_ended[PART_N_INHERITED]; /* what no process of this part has taken over */
    uint64_t sums[PART_N_GATHERED];      /* of one walk or look */
    struct part_program {
        char name[PROCESS_NAME_SIZE];
        uint64_t cpu_time;
    } programs[PART_PROGRAMS]; /* the busiest first */
};

/* The parts that a folder or a process belongs to. Either may be NO_PART. */
struct part_place {
    int step, rank;
};

#define NO_PLACE ((struct part_place){NO_PART, NO_PART})

struct step_member {
    pid_t pid;
    struct part_place place;
};

struct step_process {
    pid_t pid;
    struct part_place place;
    struct process_stat stat;
    bool is_found, is_launcher, has_io;
    bool has_unread_threads; /* as of the last look */
    uint64_t most_resident, counts[PART_N_INHERITED];
};

struct step_thread {
    pid_t id;
    struct part_place place;
    bool is_found, is_first, is_busy, was_running;
    enum {
        SLEEP_UNKNOWN,
        SLEEP_FOR_FILES,
        SLEEP_OTHER
    } last_sleep;
    uint64_t ran, waited; /* nanoseconds, as is the next */
    int64_t slept;        /* and not yet put down to a cause */
};

struct oom_kill {
    char step[PART_NAME_SIZE], rank[PART_NAME_SIZE], program[PROCESS_NAME_SIZE];
    uint64_t resident;
    int64_t after, before; /* steady times */
};

/* Start with a zeroed one. */
struct job_steps {
    ARRAY(struct part) parts; /* each keeps its place */
    size_t n_parts, n_recorded_steps;
    struct part other;
    uint64_t past_cpu_time;            /* of the job, that is in no step now and is not missed */
    ARRAY(struct step_member) members; /* as of the last walk */
    ARRAY(struct step_process) processes;
    ARRAY(struct step_thread) threads;
    struct hash_table by_pid, by_thread_id;
    int64_t walked, walked_before, looked;
    bool was_cut; /* at the last look */

    uint64_t oom_kills;
    struct oom_kill largest_ended; /* of late, which is the likely victim */
    struct oom_kill noticed;       /* and not named yet, if it has a time */
    struct oom_kill kills[4];      /* for the next sample */
    size_t n_kills;

    /* For the next walk. */
    size_t room_for_parts, room_for_threads;
    bool is_for_sample;

    bool lacks_parts, lacks_threads, has_folded, out_of_memory;
};

static inline void part_set(struct part *part, size_t key, uint64_t value)
{
    part->values[key] = value;
    part->present[key] = 1;
}

static inline void part_raise(struct part *part, size_t key, uint64_t value)
{
    if (!part->present[key] || value > part->values[key])
        part_set(part, key, value);
}

static inline struct part *job_steps_part(const struct job_steps *steps, int place)
{
    return place == NO_PART ? NULL : &steps->parts.items[place];
}

void job_steps_free(struct job_steps *steps);

/* Whether there are steps, and each step and task has ended or is known to run a program. */
bool job_steps_have_started(const struct job_steps *steps);

/* ---- A walk through the job's folders, in one hierarchy or several ---- */

void job_steps_begin_walk(struct job_steps *steps);

/* The place of the job's own folder, and of one inside a folder at `outer`. */
struct part_place job_steps_top(struct job_steps *steps, const struct job_folder *job);
struct part_place job_steps_enter(struct job_steps *steps, struct part_place outer,
                                  const char *name);

/* For the folder at which a part begins. */
void job_steps_read_folder(struct source *source, struct job_steps *steps, struct part_place place,
                           int folder, unsigned controllers);
void job_steps_add_pid(struct job_steps *steps, struct part_place place, pid_t pid);
void job_steps_add_oom_kills(struct job_steps *steps, struct part_place place, uint64_t count);

/* What the job's own reading has shown. */
struct job_reading {
    struct source *source;
    struct cgroup_tree *tree;
    const struct job_folder *folder;
    const struct usage *usage;
    struct watch_set *watches; /* NULL if it may have none */
    uint64_t cpu_time, oom_kills;
    bool is_cut; /* some folders or processes were not seen */
    bool is_suspended;
};

/* Ends the parts that have gone, and looks at the processes if that is due. */
void job_steps_end_walk(struct job_steps *steps, const struct job_reading *reading);

/* ---- Among the files named above ---- */

/* A new part, or NO_PART if there is no room. Pointers to parts do not outlast this. */
int job_steps_add(struct job_steps *steps, enum part_kind kind, int step, const char *name);
void job_steps_drop(struct job_steps *steps, int place);
void job_steps_fold(struct job_steps *steps, int step);

/* Slurm keeps a step `extern` for what comes in by ssh. As a rule it only sleeps. */
bool part_is_idle_extern(const struct part *step);

void step_processes_look(struct job_steps *steps, const struct job_reading *reading);
void step_threads_look(struct job_steps *steps, const struct job_reading *reading);

/* Moves `noticed` to `kills`, under the name of `largest_ended` if that can be the victim. */
void job_steps_settle_kill(struct job_steps *steps, bool is_named);

#endif
