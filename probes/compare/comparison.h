/* Two sets of measurements, metric by metric. docs/compare.md gives the rules. */
#ifndef PROBES_COMPARE_COMPARISON_H
#define PROBES_COMPARE_COMPARISON_H

#include "probes/compare/result.h"

#define DEFAULT_GATE "elapsed,cpu_time,cycles,instructions"
#define DEFAULT_THRESHOLD 0.05

struct side {
    ARRAY(const struct measurement *) measurements;
};

/* Its measurement of the same command, workload and collector, or NULL. */
const struct measurement *side_find(const struct side *side, const struct measurement *like);

/* The result of its first measurement. */
static inline const struct result *side_result(const struct side *side)
{
    return side->measurements.items[0]->result;
}

struct pair {
    const struct measurement *before, *after;
};

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_NO_CHANGE,
    VERDICT_SLIGHT, /* significant, but under the threshold */
    VERDICT_CHANGED
};

struct difference {
    struct pair pair;
    const struct figure *before, *after;
    struct change change;
    enum verdict verdict;
    const char *why_unknown;
    int gate;         /* 1 if more is slower, -1 if less is, 0 if it decides nothing */
    bool is_slowdown; /* by its own change */

    /* These are the same for all workloads of a command's metric. */
    bool has_growth;
    struct growth growth[2]; /* before and after */
    int growth_order;        /* as growth_order gives it, if the change is significant */
    bool leads_series;       /* it is the first of them */
};

/* Set the first members; the rest start zeroed. */
struct comparison {
    struct side before, after;
    bool by_workload; /* each side is one result, and the commands may differ */
    const char *gate; /* the metrics that can be a slowdown: "elapsed,-flops" */
    double threshold; /* 0.05 is 5% */
    double noise;     /* between runs, for single values; 0 if unknown */

    ARRAY(struct pair) pairs;
    ARRAY(struct difference) differences;
    size_t n_judged; /* gating differences with an interval */
    size_t n_slowdowns;
    size_t repeats_needed; /* for ranks to serve the gating metrics, if they did not; else 0 */
};

/* False without memory. */
bool comparison_make(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

#endif
