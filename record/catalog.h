/* Types and keys as schemas/types and schemas/tacc describe them. See docs/schemas.md. */
#ifndef RECORD_CATALOG_H
#define RECORD_CATALOG_H

#include "base/array.h"
#include "base/error.h"
#include "record/record.h"

struct catalog_key {
    struct rec_key key; /* what is not stated is as for a 64-bit gauge with no unit */
    bool states_kind, states_width, states_unit;
    uint32_t likeness; /* text_likeness of its name; 0 for a pattern */
    const char *about;
    double max_rate; /* in raw counts a second; 0 if there is no limit */
    bool saturates;  /* it sticks at its maximum, and does not wrap */
    bool zeroed;     /* something else zeroes it now and then */

    /* For TACC Stats' hardware types. */
    const char *words; /* the control words that select this event, or NULL */
    const char *was;   /* the fixed counter's name in the file, or NULL */
    const char *into;  /* the type that it is shown in, or NULL for the file's own */
    unsigned per;      /* the device shown is the file's device number divided by this, or 0 */
};

struct catalog_type {
    const char *name;
    const char *about, *device_about;
    const char *scope;    /* what its devices are: "cpu", "job", "gpu" or "node" */
    const char *patterns; /* the type names that it also describes, or NULL */
    const char *like;     /* the type in schemas/types that says what it leaves out, or NULL */
    unsigned counters;    /* it applies only to schemas with so many control words, or 0 */
    bool programmable;    /* its counters may be zeroed at a begin or rotate mark */
    ARRAY(struct catalog_key) keys;
};

struct catalog {
    ARRAY(struct catalog_type) types;
    struct arena memory;
};

/* Loads a group of schema files into a zeroed catalog. Free it even after a failure. */
int catalog_load(struct catalog *catalog, const char *group, const char *config_dir,
                 struct js_error *error);
void catalog_free(struct catalog *catalog);

/* Whether the type's name, or one of its patterns, fits `name`. */
bool catalog_describes(const struct catalog_type *type, const char *name);

/* NULL if there is none. A key is found by a like name (text_alike), else by a pattern. */
const struct catalog_type *catalog_type(const struct catalog *catalog, const char *name);
const struct catalog_key *catalog_key(const struct catalog_type *type, const char *name);

/* The limit in the raw counts of a stored key, whose scale may differ. `entry` may be NULL. */
static inline double catalog_max_rate(const struct catalog_key *entry, const struct rec_key *key)
{
    return entry ? entry->max_rate * ((double)entry->key.scale / (double)key->scale) : 0;
}

/* The schema that a sampler writes for the type: its keys, in order, but for patterns.
 * It borrows from the catalog. NULL if memory ran out. */
struct rec_type *catalog_schema(const struct catalog_type *type, struct arena *arena);

/* Whether one of the patterns, which spaces or commas separate, fits `name`. */
bool catalog_matches(const char *patterns, const char *name);

/* Masks that spare most such calls: they are false unless the two results share a bit. */
uint64_t catalog_patterns_mask(const char *patterns);
uint64_t catalog_name_mask(const char *name);

#endif
