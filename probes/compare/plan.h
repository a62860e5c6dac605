/* What a matrix is to run, from options or a file. Functions that fail give -errno. */
#ifndef PROBES_COMPARE_PLAN_H
#define PROBES_COMPARE_PLAN_H

#include "base/error.h"
#include "base/names.h"

enum collector {
    COLLECT_TIME,
    COLLECT_COUNTERS,
    COLLECT_MEMORY,
    COLLECT_PROFILE,
    N_COLLECTORS
};

extern const char *const collector_names[N_COLLECTORS];

struct plan {
    struct names commands; /* each spelt in one way: see words_join */
    struct names workloads;
    ARRAY(const char *) builds; /* commands that come first, in this order */
    struct arena text;
    bool collects[N_COLLECTORS]; /* none means time */
    size_t warmups, repeats;
    double timeout; /* seconds, or 0 */
};

struct plan plan_start(void);
void plan_free(struct plan *plan);

/* `name` is build, command, workload, workloads, collectors, warmups, repeats or timeout. The first
 * five add to what is there. */
int plan_set(struct plan *plan, const char *name, const char *value, struct js_error *error);
int plan_add_command(struct plan *plan, char *const *words, struct js_error *error);

int plan_parse(struct plan *plan, const char *file, const char *text, struct js_error *error);
int plan_read(struct plan *plan, const char *path, struct js_error *error);

/* The words of one run, ending with NULL. `workload` takes the place of each {}, else comes last.
 * It may be NULL. */
int plan_words(const char *command, const char *workload, struct arena *arena, char ***words,
               struct js_error *error);

#endif
