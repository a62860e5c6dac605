/* What the catalogs say of each schema that is met in files: what schemas/ adds to its keys, and
 * which event each of TACC Stats' control words selects. All hosts of a cluster have much the same
 * schemas, so an archive works this out once. Threads may share a schema_cache. */
#ifndef READER_SERIES_SCHEMA_CACHE_H
#define READER_SERIES_SCHEMA_CACHE_H

#include <stdatomic.h>

#include "base/text.h"
#include "reader/input/chunk.h"
#include "reader/series/table.h"
#include "record/catalog.h"

enum {
    MOST_SLOTS = 32
};

struct meaning {
    struct column column;
    const struct catalog_key *event; /* or NULL, for a key that is shown as it is stored */
    bool is_timer;                   /* of other keys */
};

/* A slot is a counter whose event a control word selects. */
struct known_key {
    struct meaning meaning; /* unless it is a slot or a control word */
    int control;            /* for a slot, the key that holds its control word; else -1 */
    int slot;               /* for a slot, its place among them */
};

struct known_schema {
    const struct rec_type *type;
    const struct catalog_type *tacc, *general; /* either may be NULL */
    const struct known_key *keys;
    enum device_scope scope;
    bool from_tacc, programmable, has_controls, has_slots;
    bool names_differ; /* no two of its keys that are not slots are shown by one name */
    size_t any_slot;

    /* The types that its values are shown in. Nearly always that is just its own. */
    const char *shown[8];
    size_t n_shown;

    struct schema_cache *schema_cache; /* NULL if that was too full to hold it */
    _Atomic(const struct known_word *) words;
    struct known_schema *older;
};

/* Whether its control words can change how its other values are taken. */
static inline bool schema_uses_controls(const struct known_schema *schema)
{
    return schema->from_tacc && schema->has_controls;
}

/* Whether a column may be needed to show the key. One with a namesake gets a suffix. */
static inline bool meaning_serves(const struct meaning *meaning, const char *key)
{
    const struct column *column = &meaning->column;
    const char *adds = column->facts.count ? rec_fact(column->facts, "adds") : NULL;
    return meaning->is_timer || (adds && strstr(adds, key)) ||
           (column->key.name && text_starts(key, column->key.name));
}

/* It borrows the catalogs. NULL if memory ran out, here and below. */
struct schema_cache *schema_cache_new(const struct catalog *types,
                                      const struct catalog *tacc_types);
void schema_cache_free(struct schema_cache *schema_cache);

/* A schema_cache has a bounded size. What it has no room for is made in `spare`. */
struct known_schema *schema_cache_schema(struct schema_cache *schema_cache,
                                         const struct block *block, struct arena *spare);
const struct meaning *schema_cache_word(struct known_schema *schema, size_t slot_key, uint64_t word,
                                        struct arena *spare);

/* The column of an event, whatever slot it is counted in. */
struct meaning event_meaning(const struct known_schema *schema, size_t key,
                             const struct catalog_key *event);

/* What to read from files to show `type`: itself, or NULL (everything) if it is made from another.
 */
const char *stored_type(const struct schema_cache *schema_cache, const char *type);

#endif
