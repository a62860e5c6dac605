#include "reader/series/layout.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

struct decoded_word {
    uint64_t word;
    int column;
};

static const struct {
    const char *counter, *control;
} slot_prefixes[] = {{"CTR", "CTL"}, {"PMC", "PERFEVTSEL"}};

static bool is_numbered(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncasecmp(name, prefix, length) == 0 && isdigit((unsigned char)name[length]);
}

/* The key that says what this one counts, or -1. */
static int control_of(const struct rec_type *type, size_t key)
{
    const char *name = type->keys[key].name;
    for (size_t i = 0; i < COUNT_OF(slot_prefixes); i++) {
        const char *counter = slot_prefixes[i].counter, *control = slot_prefixes[i].control;
        if ((*name & ~0x20) != *counter || !is_numbered(name, counter))
            continue;
        for (size_t other = 0; other < type->n_keys; other++) {
            const struct rec_key *candidate = &type->keys[other];
            if (candidate->kind == REC_CONTROL && is_numbered(candidate->name, control) &&
                text_equal(candidate->name + strlen(control), name + strlen(counter)))
                return (int)other;
        }
    }
    return -1;
}

static unsigned count_slots(const struct rec_type *type)
{
    unsigned count = 0;
    for (size_t key = 0; key < type->n_keys; key++)
        count += control_of(type, key) >= 0;
    return count;
}

static const struct catalog_type *tacc_entry(const struct js_archive *archive,
                                             const struct shape *shape)
{
    for (size_t i = 0; shape->from_tacc && i < archive->tacc_types.types.count; i++) {
        const struct catalog_type *entry = &archive->tacc_types.types.items[i];
        if (catalog_describes(entry, shape->type->name) &&
            (!entry->counters || entry->counters == count_slots(shape->type)))
            return entry;
    }
    return NULL;
}

struct knowledge knowledge_of(const struct js_archive *archive, const struct shape *shape)
{
    const struct catalog_type *tacc = tacc_entry(archive, shape);
    return (struct knowledge){
        tacc, catalog_type(&archive->types, tacc && tacc->like ? tacc->like : shape->type->name)};
}

struct shown_types shown_types(const struct js_archive *archive, const struct shape *shape)
{
    const struct catalog_type *entry = tacc_entry(archive, shape);
    struct shown_types shown = {0};
    for (size_t i = 0; entry && i < entry->keys.count && shown.count < COUNT_OF(shown.names); i++) {
        const char *into = entry->keys.items[i].into;
        if (into && (!shown.count || !text_equal(into, shown.names[shown.count - 1])))
            shown.names[shown.count++] = into;
    }
    return shown.count ? shown : (struct shown_types){{shape->type->name}, 1};
}

const char *stored_type(const struct js_archive *archive, const char *type)
{
    for (size_t i = 0; i < archive->tacc_types.types.count; i++) {
        const struct catalog_type *entry = &archive->tacc_types.types.items[i];
        for (size_t j = 0; j < entry->keys.count; j++)
            if (entry->keys.items[j].into && text_equal(entry->keys.items[j].into, type))
                return NULL;
    }
    return type;
}

static void apply_entry(struct column *column, const struct catalog_key *entry, bool from_tacc)
{
    if (!entry)
        return;
    if (*entry->about)
        column->key.about = entry->about;
    if (entry->max_rate)
        column->rules.max_rate = entry->max_rate;
    column->rules.saturates |= entry->saturates;
    column->rules.zeroed |= entry->zeroed;
    /* TACC Stats leaves some widths undeclared. Our own files are right as they stand. */
    if (from_tacc && entry->states_width && column->key.width == 64)
        column->key.width = column->rules.width = entry->key.width;
}

static struct column describe(const struct layout *layout, const struct rec_key *key,
                              const char *name)
{
    const struct knowledge *known = &layout->knowledge;
    struct column column = {
        .key = {name, key->kind == REC_GAUGE ? JS_GAUGE : JS_COUNTER, key->unit, "", key->width},
        .scale = key->scale,
        .rules = {.width = key->width},
        .facts = key->facts};
    const char *event = rec_fact(key->facts, "event");
    if (event)
        column.key.about = event;
    const struct catalog_key *general = known->general ? catalog_key(known->general, name) : NULL;
    apply_entry(&column, general, layout->from_tacc && !(known->tacc && known->tacc->keys.count));
    if (general) /* its limit is in its own raw counts */
        column.rules.max_rate *= (double)general->key.scale / (double)key->scale;
    if (known->tacc)
        apply_entry(&column, catalog_key(known->tacc, key->name), true);
    return column;
}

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
    }
    if (table->columns.count >= 4 * REC_MAX_KEYS)
        return NO_COLUMN;
    return table_add_column(table, column);
}

static bool belongs_in(const struct layout *layout, const struct js_table *table,
                       const struct catalog_key *event)
{
    if (event)
        return event->key.kind != REC_CONTROL &&
               (!event->into || text_equal(event->into, table->info.type));
    return !layout->per;
}

static int add_event(struct layout *layout, struct js_table *table, size_t key,
                     const struct catalog_key *event)
{
    if (!belongs_in(layout, table, event))
        return NO_COLUMN;
    struct column column = describe(layout, &layout->type->keys[key], event->key.name);
    apply_entry(&column, event, true);
    if (event->states_unit) {
        column.key.unit = event->key.unit;
        column.scale = event->key.scale;
    }
    return add_column(table, column);
}

int layout_route(struct layout *layout, struct js_table *table, size_t key)
{
    struct route *route = &layout->routes[key];
    const struct rec_key *stored = &layout->type->keys[key];
    const struct catalog_type *tacc = layout->knowledge.tacc;
    if (route->column != NOT_ROUTED)
        return route->column;
    if (stored->kind == REC_CONTROL)
        return route->column = NO_COLUMN;
    for (size_t i = 0; tacc && i < tacc->keys.count; i++)
        if (tacc->keys.items[i].was && text_alike(tacc->keys.items[i].was, stored->name))
            return route->column = add_event(layout, table, key, &tacc->keys.items[i]);
    if (!belongs_in(layout, table, NULL))
        return route->column = NO_COLUMN;
    return route->column = add_column(table, describe(layout, stored, stored->name));
}

/* An entry's `word` is a list of UMASK:EVENT in hex, where UMASK may be *, or of whole words. */
static const struct catalog_key *event_of(const struct catalog_type *tacc, uint64_t word)
{
    char code[8], whole[24];
    snprintf(code, sizeof code, "%02x:%02x", (unsigned)(word >> 8 & 0xff), (unsigned)(word & 0xff));
    snprintf(whole, sizeof whole, "0x%" PRIx64, word);
    for (size_t i = 0; tacc && i < tacc->keys.count; i++) {
        const char *words = tacc->keys.items[i].words;
        if (words && catalog_matches(words, text_starts(words, "0x") ? whole : code))
            return &tacc->keys.items[i];
    }
    return NULL;
}

static int decode_new_word(struct layout *layout, struct js_table *table, size_t key, uint64_t word)
{
    const struct catalog_key *event = event_of(layout->knowledge.tacc, word);
    if (event)
        return add_event(layout, table, key, event);
    if (!word || !belongs_in(layout, table, NULL)) /* 0 is a counter that is off */
        return NO_COLUMN;
    const char *name = arena_printf(&table->memory, "%" PRIu64, word);
    const char *about =
        arena_printf(&table->memory, "The unknown event of control word 0x%" PRIx64 ".", word);
    if (!name || !about)
        return -ENOMEM;
    struct column column = describe(layout, &layout->type->keys[key], name);
    column.key.about = about;
    return add_column(table, column);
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
static int add_split_columns(struct layout *layout, struct js_table *table, size_t any_slot)
{
    const struct catalog_type *tacc = layout->knowledge.tacc;
    for (size_t i = 0; tacc && i < tacc->keys.count; i++) {
        const struct catalog_key *event = &tacc->keys.items[i];
        if (!event->into || !text_equal(event->into, table->info.type))
            continue;
        layout->per = event->per;
        if (add_event(layout, table, any_slot, event) == -ENOMEM)
            return -ENOMEM;
    }
    return 0;
}

int layout_make(const struct js_archive *archive, const struct shape *shape, struct js_table *table,
                struct layout *layout)
{
    const struct rec_type *type = layout->type = shape->type;
    const struct knowledge known = layout->knowledge = knowledge_of(archive, shape);
    layout->from_tacc = shape->from_tacc;
    layout->programmable = known.tacc ? known.tacc->programmable : !known.general;
    layout->routes = calloc(type->n_keys + 1, sizeof *layout->routes);
    if (!layout->routes)
        return -ENOMEM;
    int n_slots = 0;
    size_t any_slot = 0;
    for (size_t key = 0; key < type->n_keys; key++) {
        int control = shape->from_tacc && n_slots < MOST_SLOTS ? control_of(type, key) : -1;
        layout->routes[key] = (struct route){NOT_ROUTED, control, n_slots};
        layout->has_controls |= type->keys[key].kind == REC_CONTROL;
        if (control >= 0) {
            n_slots++;
            any_slot = key;
        }
    }
    layout->has_slots = n_slots;
    return n_slots ? add_split_columns(layout, table, any_slot) : 0;
}

void layout_free(struct layout *layout)
{
    free(layout->routes);
    free(layout->words.items);
}
