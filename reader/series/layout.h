/* How the keys of a type in a file become a table's columns: what schemas/ adds to the file's own
 * schema, and which event each of TACC Stats' control words selects. */
#ifndef READER_SERIES_LAYOUT_H
#define READER_SERIES_LAYOUT_H

#include "reader/archive.h"
#include "reader/input/fragment.h"
#include "reader/series/table.h"

enum {
    NO_COLUMN = -1,
    NOT_ROUTED = -2,
    MOST_SLOTS = 32
};

/* What the catalogs know of a type in a file. Either may be NULL. */
struct knowledge {
    const struct catalog_type *tacc, *general;
};

/* A slot is a counter whose event a control word selects. */
struct route {
    int column;  /* for a key that is not a slot; NO_COLUMN; or NOT_ROUTED until layout_route */
    int control; /* for a slot, the key that holds its control word; else -1 */
    int slot;    /* for a slot, its place among them */
};

struct layout {
    const struct rec_type *type;
    struct knowledge knowledge;
    bool from_tacc, programmable, has_controls, has_slots;
    unsigned per;         /* as in struct catalog_key */
    struct route *routes; /* one for each key */
    ARRAY(struct decoded_word) words;
};

struct knowledge knowledge_of(const struct js_archive *archive, const struct shape *shape);

struct shown_types {
    const char *names[8];
    size_t count;
};

/* The types that a shape's values are shown in. Nearly always that is just its own. */
struct shown_types shown_types(const struct js_archive *archive, const struct shape *shape);

/* What to read from files to show `type`: itself, or NULL (everything) if it is made from another.
 */
const char *stored_type(const struct js_archive *archive, const char *type);

/* Fills a zeroed layout for the table's type. 0 or -ENOMEM. */
int layout_make(const struct js_archive *archive, const struct shape *shape, struct js_table *table,
                struct layout *layout);

/* The column for a slot that holds this word, added if it is new; NO_COLUMN; or -ENOMEM. */
int layout_decode(struct layout *layout, struct js_table *table, size_t key, uint64_t word);

/* The same for a key that is not a slot. Columns come in the order that they are asked for. */
int layout_route(struct layout *layout, struct js_table *table, size_t key);

void layout_free(struct layout *layout);

#endif
