#include "reader/series/layout.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"

struct decoded_word {
    uint64_t word;
    int column;
};

/* A key that comes back with another kind or scale cannot share a column with its namesake. */
static int add_column(struct js_table *table, struct column column)
{
    const char *name = column.key.name;
    for (int copy = 2, index; (index = table_column(table, column.key.name)) >= 0; copy++) {
        struct column *old = &table->columns.items[index];
        if (old->key.kind == column.key.kind && old->scale == column.scale) {
            if (column.key.width < old->key.width)
                old->key.width = old->rules.width = column.key.width;
            old->rules.saturates |= column.rules.saturates;
            old->rules.zeroed |= column.rules.zeroed;
            return index;
        }
        if (!(column.key.name = arena_printf(&table->memory, "%s_%d", name, copy)))
            return -ENOMEM;
        column.likeness = text_likeness(column.key.name);
    }
    if (table->columns.count >= 4 * REC_MAX_KEYS)
        return NO_COLUMN;
    return table_add_column(table, column);
}

static bool is_chosen(const struct js_table *table, const struct meaning *meaning)
{
    const struct key_choice *choice = &table->choice;
    if (table->only_key)
        return meaning_serves(meaning, table->only_key);
    return !choice->is_needed || choice->counts_others || meaning->is_timer ||
           rec_fact(meaning->column.facts, "adds") ||
           choice->is_needed(choice->context, &meaning->column);
}

static int add_meaning(const struct layout *layout, struct js_table *table,
                       const struct meaning *meaning)
{
    const struct catalog_key *event = meaning->event;
    bool belongs = event ? event->key.kind != REC_CONTROL &&
                               (!event->into || text_equal(event->into, table->info.type))
                         : !layout->per;
    if (!belongs || !is_chosen(table, meaning))
        return NO_COLUMN;
    return layout->is_alone ? table_add_column(table, meaning->column)
                            : add_column(table, meaning->column);
}

int layout_route(struct layout *layout, struct js_table *table, size_t key)
{
    int *column = &layout->columns[key];
    if (*column == NOT_ROUTED)
        *column = layout->type->keys[key].kind == REC_CONTROL
                      ? NO_COLUMN
                      : add_meaning(layout, table, &layout->known->keys[key].meaning);
    return *column;
}

static int decode_new_word(struct layout *layout, struct js_table *table, size_t key, uint64_t word)
{
    const struct meaning *meaning = schema_cache_word(layout->known, key, word, &table->memory);
    if (!meaning)
        return -ENOMEM;
    /* Unless the catalog says otherwise, 0 is a counter that is off. */
    return word || meaning->event ? add_meaning(layout, table, meaning) : NO_COLUMN;
}

int layout_decode(struct layout *layout, struct js_table *table, size_t key, uint64_t word)
{
    for (size_t i = 0; i < layout->words.count; i++)
        if (layout->words.items[i].word == word)
            return layout->words.items[i].column;
    if (layout->words.count >= REC_MAX_KEYS)
        return NO_COLUMN;
    int column = decode_new_word(layout, table, key, word);
    return column == -ENOMEM || !ARRAY_PUSH(layout->words, (struct decoded_word){word, column})
               ? -ENOMEM
               : column;
}

/* A type that is split in two has its columns in the catalog's order, whatever the slots hold. */
static int add_split_columns(struct layout *layout, struct js_table *table)
{
    const struct catalog_type *tacc = layout->known->tacc;
    for (size_t i = 0; tacc && i < tacc->keys.count; i++) {
        const struct catalog_key *event = &tacc->keys.items[i];
        if (!event->into || !text_equal(event->into, table->info.type))
            continue;
        layout->per = event->per;
        struct meaning meaning = event_meaning(layout->known, layout->known->any_slot, event);
        if (add_meaning(layout, table, &meaning) == -ENOMEM)
            return -ENOMEM;
    }
    return 0;
}

int layout_make(struct known_schema *known, struct js_table *table, struct layout *layout)
{
    size_t n_keys = known->type->n_keys;
    layout->type = known->type;
    layout->known = known;
    layout->columns = calloc(n_keys + 1, sizeof *layout->columns);
    if (!layout->columns || !ARRAY_RESERVE(table->columns, n_keys))
        return -ENOMEM;
    for (size_t key = 0; key < n_keys; key++)
        layout->columns[key] = NOT_ROUTED;
    layout->is_alone =
        !table->columns.count && layout->known->names_differ && !layout->known->has_slots;
    return layout->known->has_slots ? add_split_columns(layout, table) : 0;
}

void layout_free(struct layout *layout)
{
    free(layout->columns);
    free(layout->words.items);
}
