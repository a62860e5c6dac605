/* Where the families' recipes find their keys in a host's types. */
#ifndef SHIP_PROMETHEUS_PLANS_H
#define SHIP_PROMETHEUS_PLANS_H

#include "base/names.h"
#include "ship/prometheus/counter_state.h"
#include "ship/prometheus/families.h"

enum plan_scope {
    PLAN_NODE,
    PLAN_JOB,
    PLAN_CPU,
    PLAN_GPU
};

/* A key that a term stands for. A sum such as FLOPS has several. */
struct part {
    const struct recipe_term *term;
    int key, enabled, running; /* or -1 */
    double weight;
    uint64_t name;
    struct counter_sample sample; /* but for its values and times */
    size_t series; /* from 1: the one that all devices of the subject at hand add to; or 0 */
};

/* One recipe of one family, as it is in the samples of one header. */
struct plan {
    size_t family;
    const struct recipe *recipe;
    size_t table; /* among the sample's */
    const struct rec_type *type;
    enum plan_scope scope;
    const char *bound;
    struct part *parts;
    size_t n_parts;
};

/* A zeroed one is empty. */
struct plans {
    ARRAY(struct plan) list; /* by family, and the best first */
    struct arena memory;
};

/* Replaces them with those for the sample's types, which they borrow. False if memory ran out. */
bool plans_make(struct plans *plans, const struct families *families,
                const struct rec_sample *sample);
void plans_free(struct plans *plans);

static inline uint64_t hash_more(uint64_t hash, const char *text)
{
    return (hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) + (text ? names_hash(text) : 0);
}

#endif
