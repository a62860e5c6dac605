/* A recipe is one way to get a quantity from what a host records: a weighted sum of one type's keys
 * over some of its devices. Signals and the dashboards' metrics are lists of them. See
 * docs/metrics.md. */
#ifndef RECORD_RECIPE_H
#define RECORD_RECIPE_H

#include "record/catalog.h"

struct recipe_term {
    const char *key;
    double weight;
    uint32_t likeness; /* of the key */
    bool optional;     /* without it the sum is a lower bound */
};

struct recipe {
    const char *types;                 /* patterns */
    const char *devices, *not_devices; /* patterns; "" for all, and for none */
    const struct recipe_term *terms;
    size_t n_terms;     /* 0 if such a type means that the quantity cannot be had */
    unsigned bound;     /* its place in recipe_bound_names */
    const char *note;   /* why it is a bound, or cannot be had; or NULL */
    uint64_t type_mask; /* catalog_patterns_mask of `types` */
};

/* In the order of enum js_bound: "" for none, "lower", "upper" and "estimate". */
extern const char *const recipe_bound_names[4];

/* Reads TYPES (DEVICES): TERMS | BOUND: why, or if `never`, TYPES: why. The recipe borrows from
 * `text`, which is cut into pieces. */
int recipe_parse(char *text, bool never, struct arena *memory, struct recipe *recipe,
                 struct js_error *error);

bool recipe_takes_device(const struct recipe *recipe, const char *device);

/* A term may name a sum, such as FLOPS, that no file stores. Each of its parts is a key with a fact
 * `adds`, like "FLOPS*4 VECTOR_FLOPS*4". */
struct sum_share {
    char sum[REC_MAX_NAME + 1];
    int32_t weight;
};

/* Takes the next one from such a fact, which may be NULL. */
bool sum_next_share(const char **adds, struct sum_share *share);

/* Of the key that has these facts; 0 if it is no part of the sum. */
int32_t sum_weight(struct rec_facts facts, const char *sum);

#endif
