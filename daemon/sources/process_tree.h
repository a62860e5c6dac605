/* The descendants of one process, which must be a subreaper if orphans are to be among them. */
#ifndef DAEMON_SOURCES_PROCESS_TREE_H
#define DAEMON_SOURCES_PROCESS_TREE_H

#include "daemon/source_api/source.h"

struct pid_list {
    pid_t *items;
    size_t count, capacity;
};

struct process_tree {
    pid_t root;
    struct pid_list members;      /* parents before their children; without the root */
    struct pid_list seen, listed; /* all processes, at the last update and now, in order */
};

/* In microseconds. */
struct cpu_times {
    uint64_t user, system;
};

struct tree_memory {
    uint64_t anon, shmem; /* bytes */
};

/* Of the processes that exist now, only `first` is a member. Free the tree even after a failure. */
int process_tree_start(struct source *source, struct process_tree *tree, pid_t root, pid_t first);
void process_tree_free(struct process_tree *tree);

/* Finds the members that have come and gone. It reads no file of a process that it knows. */
int process_tree_update(struct source *source, struct process_tree *tree);

/* What the processes that the root has waited for used. */
struct cpu_times process_tree_reaped(struct source *source, const struct process_tree *tree);

/* What the members use, with those that they have waited for. */
struct cpu_times process_tree_living(struct source *source, const struct process_tree *tree);

/* Pages that members share count once. This takes time in proportion to the memory. */
struct tree_memory process_tree_memory(struct source *source, const struct process_tree *tree);

#endif
