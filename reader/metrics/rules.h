/* The rules that give findings, as schemas/rules defines them. See docs/metrics.md. */
#ifndef READER_METRICS_RULES_H
#define READER_METRICS_RULES_H

#include "reader/metrics/definitions.h"

/* What names in a rule's formulas mean, besides enum formula_meaning. */
enum rule_meaning {
    COUNT_HOSTS = N_METRIC_MEANINGS,
    BUSIEST,
    STALLED_FOR,
    ROUGHLY,
    NAMES_METRIC, /* these have an index */
    NAMES_FIGURE,
    NAMES_FACT,
};

enum fact {
    FACT_ELAPSED,
    FACT_SUSPENDED,
    FACT_TIME_LIMIT,
    FACT_NODES,
    FACT_CORES,
    FACT_GPU_COUNT,
    FACT_MEMORY_REQUEST,
    FACT_SAMPLES,
    FACT_RUNNING,
    FIRST_TEXT_FACT
};

/* Text, and then a formula to fill in, if there is one. */
struct phrase {
    const char *text;
    const struct formula *formula;
    const char *unit;
    struct phrase *next;
};

/* A formula with a name, for rules to share. */
struct named_figure {
    struct js_metric_definition public;
    const struct formula *formula;
};

struct rule {
    struct js_rule public;
    const struct formula *when, *core_hours;
    const struct phrase *message, *advice;
    const char *follows; /* other rules' names */
    bool enabled;
};

struct rules {
    const struct definitions *definitions;
    ARRAY(struct named_figure) figures;
    ARRAY(struct rule) list;
    struct arena memory;
};

/* Fills zeroed rules. Free them even after a failure. */
int rules_load(struct rules *rules, const struct definitions *definitions, const char *config_dir,
               struct js_error *error);
void rules_free(struct rules *rules);

static inline bool is_text(const struct formula *node)
{
    return node->kind == FORMULA_TEXT ||
           (node->kind == FORMULA_NAME && node->meaning == NAMES_FACT &&
            node->index >= FIRST_TEXT_FACT);
}

/* min(A, B) or max(A, B), which are not over hosts. */
static inline bool picks_of_two(const struct formula *call)
{
    return call->right && (call->meaning == OVER_HOSTS_MIN || call->meaning == OVER_HOSTS_MAX);
}

/* The unit of a name; "" for any other formula. */
const char *rules_unit(const struct rules *rules, const struct formula *node);

#endif
