/* The threads and processes that are alive, and where each process has its code.
 * Functions that fail give -ENOMEM, or NULL. */
#ifndef PROBES_PROFILE_TASKS_H
#define PROBES_PROFILE_TASKS_H

#include "probes/profile/code.h"
#include "probes/profile/symbols.h"

#define NOT_WATCHED INT64_MAX

enum {
    TASKS_MAX_MAPPINGS = 65536 /* of one process, which are then read anew */
};

struct process {
    pid_t pid;
    size_t n_threads;
    char name[16];
    ARRAY(struct mapping) mappings; /* in order, without overlaps */
    int64_t read_at;                /* when /proc was last asked for them */

    struct symbols generated; /* from its perf-PID.map */
    off_t map_size;
    int64_t map_read_at;

    int32_t rank; /* or -1 */
    bool has_sought_rank;
};

struct thread {
    pid_t tid;
    struct process *process;
    int64_t watched_since; /* what it starts after this time inherits all its events */
    bool may_have_inherited;
    ARRAY(struct event_use) events;                /* for each CPU on which it was sampled */
    uint64_t python_loop, python_state, python_id; /* addresses that earlier samples found, or 0 */
};

struct tasks {
    struct code *code;
    struct lookup threads, processes;
};

struct thread *tasks_find(const struct tasks *tasks, pid_t tid);

/* Finds it, or adds it, reading a process that is new from /proc. */
struct thread *tasks_get(struct tasks *tasks, pid_t pid, pid_t tid, int64_t now);

/* A thread or process that `parent` has just started. */
struct thread *tasks_fork(struct tasks *tasks, const struct thread *parent, pid_t pid, pid_t tid);

void tasks_exit(struct tasks *tasks, pid_t tid);
void tasks_free(struct tasks *tasks);

/* A thread can have two events on a CPU: one that it inherited, and one that we opened before we
 * knew that. 1 if this is the first to have sampled it there, and so the one that counts; else 0.
 */
int thread_counts_event(struct thread *thread, uint32_t cpu, uint64_t event);

/* It replaces what it overlaps. */
int process_map(struct process *process, struct mapping mapping);

/* From the text of /proc/PID/maps. */
int process_parse_maps(struct process *process, struct code *code, const char *text);

/* For when records were lost. */
int tasks_read_maps(struct tasks *tasks, const struct thread *thread, int64_t now);

/* It has executed another program. */
void process_forget_program(struct process *process);

/* Sets *name to what the process's perf-PID.map calls the code at an address, or to NULL. */
int thread_name_generated(const struct thread *thread, uint64_t address, const char **name);

/* The rank that an MPI launcher or Slurm gave the process, or -1. */
int32_t thread_rank(const struct thread *thread);

const struct mapping *process_mapping_at(const struct process *process, uint64_t address);

#endif
