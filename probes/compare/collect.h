/* Runs a command once, under one collector. */
#ifndef PROBES_COMPARE_COLLECT_H
#define PROBES_COMPARE_COLLECT_H

#include "probes/compare/plan.h"
#include "probes/stacks/stacks.h"

enum {
    MOST_RUN_FIGURES = 8
};

/* A collector always gives the same figures, in the same order. */
struct run_figures {
    struct run_figure {
        const char *name, *unit;
        double value;
        char reason[160]; /* why it is unknown, or "" */
    } items[MOST_RUN_FIGURES];
    size_t count;

    struct stacks stacks; /* the caller frees them */
    double seconds_per_sample, cpu_time;
    int interruption; /* the signal that asked us to stop, or 0 */
};

/* 0, or -errno if the command or the collector failed. `frequency` is that of a profile. */
int collect(enum collector collector, char *const *words, double timeout, unsigned frequency,
            struct run_figures *run, struct js_error *error);

#endif
