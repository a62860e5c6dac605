/* Runs commands x workloads x collectors. Functions that fail give -errno. */
#ifndef PROBES_COMPARE_MATRIX_H
#define PROBES_COMPARE_MATRIX_H

#include "probes/compare/plan.h"
#include "probes/compare/result.h"

/* Set the plan and the callbacks; the rest starts zeroed. */
struct matrix {
    const struct plan *plan;
    void (*failed)(const struct measurement *measurement, const char *cause);
    void (*progress)(size_t done, size_t all);

    struct result *results; /* one for each command, with the measurements that succeeded */
    size_t n_failed;
    int interruption; /* the signal that stopped it, or 0 */

    ARRAY(struct matrix_cell) cells;
    size_t n_done;
    struct arena arena;
};

/* Checks that every run can be spelt. Each result starts as a copy of `origin`. */
int matrix_prepare(struct matrix *matrix, const struct result *origin, struct js_error *error);

/* Runs the plan's build steps. What one that fails has printed goes to `output`. */
int matrix_build(const struct plan *plan, FILE *output, struct js_error *error);

/* A run that fails is no failure of this. */
int matrix_run(struct matrix *matrix, struct js_error *error);

void matrix_free(struct matrix *matrix);

#endif
