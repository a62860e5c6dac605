/* Loops that do a known amount of work. */
#ifndef DAEMON_CALIBRATE_LOOPS_H
#define DAEMON_CALIBRATE_LOOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MOST_LOOPS = 18,
    LOOP_STEP = 512 /* bytes */
};

enum loop_kind {
    LOOP_SCALAR,
    LOOP_VECTOR,
    LOOP_MEMORY
};

struct loop {
    const char *name;
    /* At least one round. A memory loop goes through LOOP_STEP bytes of `data` in each,
     * which is aligned to as many. */
    void (*run)(void *data, uint64_t rounds);
    enum loop_kind kind;
    bool is_double;
    unsigned work; /* FLOPs, or bytes to and from memory, in a round */
};

/* Those that this CPU can run, with the memory loops last. Returns how many. */
size_t loops_list(struct loop loops[MOST_LOOPS]);

#endif
