/* Samples counted in a tree of calls whose frames are numbers, so that a sample costs no work on
 * text. Start with {.most_nodes = N}. */
#ifndef PROBES_PROFILE_CALLS_H
#define PROBES_PROFILE_CALLS_H

#include "probes/profile/profile.h"
#include "probes/profile/unwind.h"

struct calls {
    size_t most_nodes; /* past it, a new stack keeps only its program and its innermost function */
    ARRAY(struct call) nodes;
    struct lookup children; /* parent and frame to node + 1 */
    ARRAY(uint64_t) kernel_addresses;
    struct lookup kernel_frames;
    struct lookup places; /* text and function to samples */
    bool has_lines;
    uint64_t truncated, without_callers;
};

/* `part` is NULL, or a frame outside the program's name. 0 or -ENOMEM. */
int calls_add(struct calls *calls, struct code *code, const char *part, const char *program,
              const struct backtrace *user, struct chain kernel);

/* Names the frames, and fills the profile's stacks, files and places. */
int calls_export(const struct calls *calls, const struct code *code, struct profile *profile,
                 struct js_error *error);

void calls_free(struct calls *calls);

#endif
