/* A flame graph, as a self-contained page. */
#ifndef PROBES_STACKS_FLAME_H
#define PROBES_STACKS_FLAME_H

#include "probes/stacks/stacks.h"

struct flame_graph {
    const char *title;
    const char *const *facts;    /* NULL, or labels and values in turn, ending with NULL */
    const char *const *warnings; /* NULL, or sentences, ending with NULL */
    const struct stacks *stacks;
    const struct stacks *before; /* makes it differential: colours show the change from these */

    /* What one count of each table stands for; 0 is taken as 1. */
    double weight, weight_before;
    const char *unit; /* of that: "s", or NULL for samples */
    bool full_names;  /* else long ones are shortened in the frames */
};

/* 0 or -errno. The caller checks the stream. */
int flame_write(FILE *out, const struct flame_graph *graph, struct js_error *error);

#endif
