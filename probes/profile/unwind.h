/* From a sample to the functions on its stack. */
#ifndef PROBES_PROFILE_UNWIND_H
#define PROBES_PROFILE_UNWIND_H

#include "probes/profile/sample.h"
#include "probes/profile/tasks.h"

enum {
    UNWIND_MAX_DEPTH = 1000
};

struct backtrace {
    uint32_t functions[UNWIND_MAX_DEPTH]; /* innermost first; numbers in code->functions */
    uint8_t roles[UNWIND_MAX_DEPTH];      /* each an enum code_role */
    size_t count;
    bool is_whole;
    struct place place;   /* of the innermost */
    uint64_t python_loop; /* the address of a frame with that role, or 0 */
};

/* Only the frames in user code. 0 or -ENOMEM. */
int unwind(struct code *code, const struct thread *thread, const struct sample *sample,
           struct backtrace *out);

#endif
