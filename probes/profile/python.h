/* Python's own frames, in place of those of its interpreter. A sample does not hold them, so they
 * are read from the process just after it. */
#ifndef PROBES_PROFILE_PYTHON_H
#define PROBES_PROFILE_PYTHON_H

#include "probes/profile/profile.h"
#include "probes/profile/unwind.h"

/* A zeroed one has seen no Python. */
struct pythons {
    struct lookup interpreters; /* by file */
    struct lookup functions;    /* from the objects that name one, to its number + 1 */
    struct names files;
    struct arena memory;
    struct python_outcome outcome;
};

/* Leaves the stack as it is if the thread runs no Python, or if its frames cannot be read.
 * 0 or -ENOMEM. */
int pythons_add_frames(struct pythons *pythons, struct code *code, struct thread *thread,
                       const struct sample *sample, int64_t age, struct backtrace *stack);

void pythons_free(struct pythons *pythons);

#endif
