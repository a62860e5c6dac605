/* What matrix and compare share. Functions that fail give a message and return an exit status. */
#ifndef CLI_RESULTS_H
#define CLI_RESULTS_H

#include "probes/compare/result_folder.h"
#include "render/format/spell.h"
#include "render/format/table.h"

/* clang-format off */
#define RESULTS_OPTION \
    {"results", 0, "DIR", "where results lie (default: .jobstats at the repository's top, or here)"}
/* clang-format on */

/* Finds the folder, without reading it. *top is the repository's, or NULL. Free the shelf even
 * after a failure. */
int results_locate(const struct invocation *invocation, struct shelf *shelf, const char **top);

/* Makes the folder, and checks that it can be written. */
int results_prepare(struct shelf *shelf);
int results_store(struct shelf *shelf, struct result *result);

void results_list(enum format format, const struct shelf *shelf);
int results_show(enum format format, const struct result *results, size_t count);

/* In text, times keep three digits however short they are. */
struct cell results_cell(enum format format, double value, const char *unit);

/* "linear (R^2 0.998)", "power n^1.52 (R^2 0.991)" */
struct spelt results_spell_growth(const struct growth *growth);

/* "./sort, workload 1000, time". Returns `out`. */
char *results_name(const struct measurement *measurement, char *out, size_t size);

#endif
