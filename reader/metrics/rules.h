/* The rules that give findings, as schemas/rules defines them. See docs/metrics.md. */
#ifndef READER_METRICS_RULES_H
#define READER_METRICS_RULES_H

#include "reader/metrics/definitions.h"

/* What names in a rule's formulas mean, besides enum formula_meaning. */
enum rule_meaning {
    COUNT_HOSTS = N_METRIC_MEANINGS,
    BUSIEST,
    BUSIEST_AT,
    RISE,
    STALLED_FOR,
    LATELY,
    ROUGHLY,
    ROUND_UP,
    WHERE,
    SUM_STEPS,
    OTHER_RANKS,
    NAMES_METRIC, /* these have an index */
    NAMES_FIGURE,
    NAMES_FACT,
};

enum fact {
    FACT_CORES,
    FACT_PHYSICAL_CORES,
    FACT_NODE_CPUS,
    FACT_CONFINED,
    FACT_WHOLE_NODES,
    FACT_MEMORY_REQUEST,
    FACT_MEMORY_NEEDED,
    FACT_HOST_STALLED_TIME,
    LAST_HOST_FACT = FACT_HOST_STALLED_TIME,
    FACT_ELAPSED,
    FACT_SUSPENDED,
    FACT_SUSPENDED_IN_STALL,
    FACT_TIME_LIMIT,
    FACT_ARRAY_TASKS,
    FACT_LARGE_TASKS,
    FACT_TASK_TIME,
    FACT_NODES,
    FACT_GPU_COUNT,
    FACT_GPU_SECONDS,
    FACT_SAMPLES,
    FACT_BUSY_TASKS,
    FACT_RUNNING,
    FACT_STEP_ELAPSED, /* from here on, step_facts.c has them */
    FACT_STEP_ALONE,
    FACT_STEP_TIME_AFTER,
    FACT_STEP_BY_SRUN,
    FACT_STEP_HAS_MPIRUN,
    FACT_STEP_NODES,
    FACT_STEP_RANKS,
    FACT_STEP_PROCESSES,
    FACT_STEP_THREADS,
    FACT_STEP_BUSY_THREADS,
    FACT_STEP_CPUS,
    FACT_STEP_THREAD_CPUS,
    FACT_STEP_CPU_TIME,
    FACT_STEP_SYSTEM_TIME,
    FACT_STEP_CPU_WAIT,
    FACT_STEP_IO_WAIT,
    FACT_STEP_CALLS,
    FACT_STEP_BYTES,
    FACT_STEP_OOM_KILLS,
    FACT_RANK_ELAPSED,
    FACT_RANK_BUSY_THREADS,
    FACT_RANK_THREAD_CPUS,
    FACT_RANKS_ON_ITS_CPUS,
    FACT_RANK_CPU_TIME,
    FACT_RANK_CPU_WAIT,
    FACT_RANK_IO_WAIT,
    FACT_RANK_BYTES,
    FACT_KILLED_AFTER,
    FACT_KILLED_MEMORY,
    FACT_STEPS_ALIKE,
    FACT_ONE_STEP,
    FACT_PROGRAM,
    FIRST_TEXT_FACT = FACT_PROGRAM,
    FACT_STEP,
    FACT_STEP_PROGRAM,
    FACT_RANK,
    FACT_KILLED_PROGRAM,
    FIRST_SCHEDULER_FACT
};

enum phrase_kind {
    PHRASE_BLANK,
    PHRASE_IF,
    PHRASE_ELSE, /* it may have a condition too */
    PHRASE_END,
    PHRASE_SBATCH
};

/* Text, and then what stood in braces after it, if anything did. */
struct phrase {
    const char *text;
    enum phrase_kind kind;
    const struct formula *formula;
    const char *unit;
    struct phrase *next;
};

/* A figure is the formula of the first case whose condition holds, or that has none. */
struct figure_case {
    const struct formula *when, *formula;
    const char *when_text, *formula_text;
    const struct figure_case *next;
};

/* A formula with a name, for rules to share. */
struct named_figure {
    struct js_metric_definition public;
    struct figure_case *cases;
    bool is_internal; /* a site's figure of this name is another one */
    bool is_of_site;  /* a site has given it a case */
};

/* What a rule is tried on first, or takes its place from. */
enum rule_scope {
    FOR_JOB,
    FOR_STEP,
    FOR_RANK,
    FOR_KILL
};

struct rule {
    struct js_rule public;
    const struct formula *when, *core_hours, *gpu_hours;
    const struct formula *step, *host, *time; /* where and when it happened, or NULL */
    const struct phrase *message, *advice;
    const char *follows; /* other rules' names */
    enum rule_scope scope;
    bool enabled;
    bool is_replaceable; /* a site's whole rule of this name takes nothing from it */
    unsigned given;      /* a bit for each key that has been read */
};

struct rules {
    const struct definitions *definitions;
    ARRAY(struct named_figure) figures;
    ARRAY(struct rule) list;
    struct arena memory;

    /* While they are being read. */
    bool is_site, has_case; /* the second: this section has begun a figure's case */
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

static inline bool reads_history(const struct formula *node)
{
    return node->kind == FORMULA_CALL && node->meaning >= BUSIEST && node->meaning <= LATELY;
}

/* The unit of a name; "" for any other formula. */
const char *rules_unit(const struct rules *rules, const struct formula *node);

#endif
