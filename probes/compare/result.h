/* What a matrix measured of one command, and its stored form. docs/formats.md has the format. */
#ifndef PROBES_COMPARE_RESULT_H
#define PROBES_COMPARE_RESULT_H

#include "probes/compare/growth.h"
#include "probes/stacks/stacks.h"

enum {
    RESULT_VERSION = 1,
    MOST_FIGURES = 64,
    MOST_MEASUREMENTS = 4 * MOST_WORKLOADS
};

enum {
    MACHINE_HOST,
    MACHINE_CPU,
    MACHINE_CPUS,
    MACHINE_MEMORY,
    MACHINE_ARCHITECTURE,
    MACHINE_KERNEL,
    MACHINE_GOVERNOR,
    N_MACHINE_FACTS
};

extern const char *const machine_facts[N_MACHINE_FACTS];

struct figure {
    const char *name, *unit;
    const char *reason; /* why it is unknown, or NULL */
    double *values;     /* one for each repeat */
    size_t count;

    /* Of jobs, and never stored. */
    struct repeats parts; /* the means of equal spans of the only repeat, if there are any */
    const char *doubt;    /* why a value is only a bound, or NULL */
};

/* The repeats of one workload under one collector. */
struct measurement {
    const struct result *result;
    const char *workload; /* NULL if the command took none */
    const char *collector;
    struct figure *figures;
    size_t n_figures;
    struct stacks stacks; /* of all repeats; empty in a result that was read */
    double stack_seconds; /* what one count adds to one repeat; 0 if there are no stacks */
};

struct result {
    const char *id, *path, *command;
    const char *folder; /* where it ran, from the top of the repository */
    const char *commit; /* NULL outside a repository */
    bool dirty;
    double time;                          /* epoch seconds */
    double load;                          /* the load average for each CPU, when it began */
    const char *machine[N_MACHINE_FACTS]; /* NULL if unknown */
    size_t warmups;
    struct measurement *measurements;
    size_t n_measurements;
};

static inline struct repeats figure_repeats(const struct figure *figure)
{
    return (struct repeats){figure->values, figure->reason ? 0 : figure->count};
}

/* For texts that may be NULL. */
bool result_same_text(const char *a, const char *b);

const struct figure *measurement_figure(const struct measurement *measurement, const char *name);

/* Whether they are of one command in one folder, under one collector. */
bool measurement_same_series(const struct measurement *a, const struct measurement *b);

/* Fits a figure over those of `all` that are of the same series as `one`. */
bool measurement_growth(const struct measurement *const *all, size_t count,
                        const struct measurement *one, const char *figure, struct growth *growth);

/* Functions that fail give -errno. A result lies in the arena, but for its stacks. */
int result_parse(const char *path, const char *text, struct arena *arena, struct result *result,
                 struct js_error *error);
int result_read(const char *path, struct arena *arena, struct result *result,
                struct js_error *error);
/* The caller checks the stream. */
int result_write(FILE *out, const struct result *result, struct js_error *error);

/* The file beside the result's that holds a measurement's stacks. NULL without memory. */
char *result_stacks_path(const struct measurement *measurement, struct arena *arena);
int result_read_stacks(const struct measurement *measurement, struct stacks *stacks,
                       struct js_error *error);

#endif
