/* What `jobstats matrix` and `jobstats compare` print. Functions that fail give -errno. */
#ifndef PROBES_COMPARE_REPORT_H
#define PROBES_COMPARE_REPORT_H

#include "probes/compare/result_folder.h"
#include "probes/stacks/flame.h"
#include "render/format/messages.h"
#include "render/format/spell.h"
#include "render/format/table.h"

void results_list(FILE *out, enum format format, const struct result_folder *stored);
int results_show(FILE *out, enum format format, bool verbose, const struct result *results,
                 size_t count, struct js_error *error);

/* In text, times keep three digits however short they are. */
struct cell results_cell(enum format format, double value, const char *unit);

/* "linear (R^2 0.998)", "power n^1.52 (R^2 0.991)" */
struct spelt results_spell_growth(const struct growth *growth);

/* "./sort, workload 1000, time". Returns `out`. */
char *results_name(const struct measurement *measurement, char *out, size_t size);

struct compared {
    struct comparison comparison;
    const char *labels[2]; /* of before and after; NULL without memory */
    bool of_jobs;
    bool verbose; /* the text has the metrics that neither gate nor changed */
    const struct messages *messages;
    struct arena arena;
};

/* Fills both sides from stored results, by up to two names of results or commits. 1, with nothing
 * filled, if there are two names and neither is such. */
int compare_load_results(struct compared *compared, struct result_folder *stored,
                         bool in_repository, char *const *names, size_t count,
                         struct js_error *error);

/* Fills both sides from an archive. Each of the two names is a job, or several with commas. */
int compare_load_jobs(struct compared *compared, struct js_archive *archive, char *const *names,
                      struct js_error *error);

void compare_warn(const struct compared *compared);
void compare_report(FILE *out, enum format format, const struct compared *compared);

/* The main metrics of the other results, as multiples of the first's. False without memory. */
bool compare_report_ratios(FILE *out, const struct result *results, size_t count);

/* Whether the text of a matrix gives this metric unasked. */
bool results_is_main(const char *metric);

/* The profiles of both sides. Set only `full_names`, and free it after any result. */
struct profile_pair {
    bool full_names;
    struct stacks before, after;
    const char *facts[5];
    struct flame_graph graph;
};

int profile_pair_read(struct profile_pair *pair, char *const *folded_files, struct js_error *error);
int profile_pair_add_up(struct profile_pair *pair, const struct compared *compared,
                        struct js_error *error);
void profile_pair_free(struct profile_pair *pair);

/* The functions that changed most. */
int profile_pair_write(FILE *out, enum format format, const struct profile_pair *pair,
                       struct js_error *error);

#endif
