/* The descendants of one process, which must be a subreaper if orphans are to be among them. */
#ifndef DAEMON_SOURCES_PROCESS_TREE_H
#define DAEMON_SOURCES_PROCESS_TREE_H

#include "daemon/source_api/source.h"

/* Reading the processes is followed by a rest of this many times the CPU time that it took. */
#define IDLE_PER_CPU_TIME 40

struct pid_list {
    pid_t *items;
    size_t count, capacity;
};

enum {
    PAGES_ANON,
    PAGES_SHMEM,
    PAGES_HUGETLB,
    N_PAGE_KINDS
};

/* What tree_memory.c keeps of each member. */
struct process_memory {
    struct process_status {
        uint64_t mapped[N_PAGE_KINDS], files;
        uint64_t mark; /* the kernel's high-water mark; 0 if it has no memory of its own */
    } status;
    uint64_t counted[N_PAGE_KINDS]; /* the part of `mapped` that counts for no other member */
    uint64_t faults;
    bool was_forked;
};

struct tree_member {
    pid_t pid, parent;
    bool is_forked; /* it has not called exec, so it may share its parent's anonymous pages */
    uint64_t faults;
    struct process_memory memory;
};

struct tree_usage {
    uint64_t user, system; /* microseconds */
    uint64_t faults;
};

struct process_tree {
    pid_t root;
    ARRAY(struct tree_member) members; /* parents before their children; without the root */
    struct pid_list pids;              /* of the members */
    struct pid_list seen, listed;      /* all processes, at the last update and now, in order */
    struct tree_usage inherited;       /* by the root, from children before the start */
    struct tree_usage reaped;          /* by those that the root has waited for since */
    struct tree_usage living;          /* by the members, and those that they have waited for */
};

/* Of the processes that exist now, only `first` is a member. Free the tree even after a failure. */
int process_tree_start(struct source *source, struct process_tree *tree, pid_t root, pid_t first);
void process_tree_free(struct process_tree *tree);

/* Finds the members that have come and gone, and reads what they have used. */
int process_tree_update(struct source *source, struct process_tree *tree);

/* A fresh reading of `member->faults`. */
uint64_t process_tree_faults_now(struct source *source, const struct tree_member *member);

#endif
