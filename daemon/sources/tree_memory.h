/* The memory of a tree of processes, in bytes, with each page counted once.
 *
 * The kernel keeps no such total, and processes fork, grow and exit while they are read. So the
 * count holds only what is certain. The kernel's peak of each process adds what came and went
 * between two readings, and page faults tell how much may still have been missed. */
#ifndef DAEMON_SOURCES_TREE_MEMORY_H
#define DAEMON_SOURCES_TREE_MEMORY_H

#include "daemon/sources/process_tree.h"

/* Start with a zeroed one. */
struct tree_memory {
    uint64_t now[N_PAGE_KINDS], used; /* `used` is their sum */
    uint64_t used_max;                /* since the caller last set it to 0 */

    /* Since the start. */
    uint64_t counted_peak, peak; /* without and with the kernel's peaks */
    uint64_t possible_peak;      /* that the page faults allow */
    uint64_t possible_with_thp;  /* likewise, if the node's transparent huge pages were all ours */
    uint64_t highest_mark, files_at_mark; /* of any one process */

    /* At the last reading. */
    uint64_t mapped, counted; /* sums over the members */
    uint64_t uncounted;       /* what may be in use beyond `counted` */
    uint64_t released;        /* since the count was last certain */
    uint64_t faults, thp;
    int64_t next_division;
};

/* Call it after each process_tree_update. Its cost does not depend on the amount of memory.
 * Returns whether that is changing. */
bool tree_memory_read(struct source *source, struct tree_memory *memory, struct process_tree *tree);

/* Divides shared pages among the members, if the count is in doubt. That takes time in proportion
 * to the memory, so it is done seldom, and by choice when the memory is steady. */
void tree_memory_divide(struct source *source, struct tree_memory *memory,
                        struct process_tree *tree, bool is_changing);

/* Takes in the largest peak of the processes that have ended, as wait4 gives it. */
void tree_memory_add_reaped(struct tree_memory *memory, uint64_t mark);

/* How `peak` stands to the truth: "lower", "estimate", or NULL if it is right. */
const char *tree_memory_bound(const struct tree_memory *memory);

#endif
