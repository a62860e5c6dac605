#include "reader/series/schema_cache.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"

enum {
    MOST_ENTRIES = 2048,
    MOST_BYTES = 8 << 20
};

struct known_word {
    uint64_t word;
    size_t key;
    struct meaning meaning;
    const struct known_word *older;
};

/* Its lists only grow, at their heads, so they are searched without the lock. */
struct schema_cache {
    const struct catalog *types, *tacc_types;
    struct names made_types; /* of parts of others */
    _Atomic(struct known_schema *) schemas;
    pthread_mutex_t lock;
    size_t n_entries;
    struct arena memory;
};

struct schema_cache *schema_cache_new(const struct catalog *types, const struct catalog *tacc_types)
{
    struct schema_cache *schema_cache = malloc(sizeof *schema_cache);
    if (!schema_cache)
        return NULL;
    *schema_cache = (struct schema_cache){types, tacc_types, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < tacc_types->types.count; i++) {
        const struct catalog_type *entry = &tacc_types->types.items[i];
        for (size_t j = 0; j < entry->keys.count; j++) {
            const char *into = entry->keys.items[j].into;
            if (into && names_add(&schema_cache->made_types, into) < 0) {
                schema_cache_free(schema_cache);
                return NULL;
            }
        }
    }
    return schema_cache;
}

void schema_cache_free(struct schema_cache *schema_cache)
{
    if (!schema_cache)
        return;
    pthread_mutex_destroy(&schema_cache->lock);
    names_free(&schema_cache->made_types);
    arena_free(&schema_cache->memory);
    free(schema_cache);
}

const char *stored_type(const struct schema_cache *schema_cache, const char *type)
{
    return names_find(&schema_cache->made_types, type) < 0 ? type : NULL;
}

/* Takes the lock, unless there is no room. */
static bool start_entry(struct schema_cache *schema_cache)
{
    pthread_mutex_lock(&schema_cache->lock);
    if (schema_cache->n_entries++ < MOST_ENTRIES && schema_cache->memory.bytes < MOST_BYTES)
        return true;
    pthread_mutex_unlock(&schema_cache->lock);
    return false;
}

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

static const struct catalog_type *tacc_entry(const struct catalog *catalog,
                                             const struct block *block)
{
    for (size_t i = 0; block->from_tacc && i < catalog->types.count; i++) {
        const struct catalog_type *entry = &catalog->types.items[i];
        if (catalog_describes(entry, block->type->name) &&
            (!entry->counters || entry->counters == count_slots(block->type)))
            return entry;
    }
    return NULL;
}

static void list_shown_types(struct known_schema *schema)
{
    const struct catalog_type *entry = schema->tacc;
    for (size_t i = 0; entry && i < entry->keys.count && schema->n_shown < COUNT_OF(schema->shown);
         i++) {
        const char *into = entry->keys.items[i].into;
        if (into && (!schema->n_shown || !text_equal(into, schema->shown[schema->n_shown - 1])))
            schema->shown[schema->n_shown++] = into;
    }
    if (!schema->n_shown)
        schema->shown[schema->n_shown++] = schema->type->name;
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

static struct column describe(const struct known_schema *known, const struct rec_key *key,
                              const char *name)
{
    struct column column = {
        .key = {name, key->kind == REC_GAUGE ? JS_GAUGE : JS_COUNTER, key->unit, "", key->width},
        .likeness = text_likeness(name),
        .scale = key->scale,
        .rules = {.width = key->width},
        .facts = key->facts};
    const char *event = rec_fact(key->facts, "event");
    if (event)
        column.key.about = event;
    const struct catalog_key *general = known->general ? catalog_key(known->general, name) : NULL;
    apply_entry(&column, general, known->from_tacc && !(known->tacc && known->tacc->keys.count));
    column.rules.max_rate = catalog_max_rate(general, key);
    if (known->tacc)
        apply_entry(&column, catalog_key(known->tacc, key->name), true);
    return column;
}

struct meaning event_meaning(const struct known_schema *schema, size_t key,
                             const struct catalog_key *event)
{
    struct column column = describe(schema, &schema->type->keys[key], event->key.name);
    apply_entry(&column, event, true);
    if (event->states_unit) {
        column.key.unit = event->key.unit;
        column.scale = event->key.scale;
    }
    return (struct meaning){.column = column, .event = event};
}

static struct meaning key_meaning(const struct known_schema *schema, size_t key)
{
    const struct rec_key *stored = &schema->type->keys[key];
    const struct catalog_type *tacc = schema->tacc;
    for (size_t i = 0; tacc && i < tacc->keys.count; i++)
        if (tacc->keys.items[i].was && text_alike(tacc->keys.items[i].was, stored->name))
            return event_meaning(schema, key, &tacc->keys.items[i]);
    return (struct meaning){.column = describe(schema, stored, stored->name)};
}

/* In the rare case that two names hash alike, it wrongly says no, which only costs time. */
static bool names_differ(const struct known_key *keys, size_t n_keys)
{
    uint64_t seen[64] = {0};
    for (size_t key = 0; key < n_keys; key++) {
        uint32_t likeness = keys[key].meaning.column.likeness, mixed = likeness * 0x9e3779b1U >> 20;
        for (size_t other = 0; likeness && seen[mixed / 64] >> mixed % 64 & 1 && other < key;
             other++)
            if (keys[other].meaning.column.likeness == likeness)
                return false;
        seen[mixed / 64] |= UINT64_C(1) << mixed % 64;
    }
    return true;
}

static void mark_timers(const struct rec_type *type, struct known_key *keys)
{
    static const char *const timers[] = {"enabled", "running"};
    for (size_t key = 0; key < type->n_keys; key++) {
        for (size_t i = 0; i < COUNT_OF(timers); i++) {
            const char *name = rec_fact(type->keys[key].facts, timers[i]);
            int timer = name ? rec_key_index(type, name) : -1;
            if (timer >= 0)
                keys[timer].meaning.is_timer = true;
        }
    }
}

static struct known_schema *describe_schema(const struct schema_cache *schema_cache,
                                            const struct block *block, struct arena *memory)
{
    const struct rec_type *type = rec_type_copy(memory, block->type);
    struct known_schema *schema = arena_alloc(memory, 1, sizeof *schema);
    struct known_key *keys = arena_alloc(memory, block->type->n_keys, sizeof *keys);
    if (!type || !schema || !keys)
        return NULL;
    const struct catalog_type *tacc = tacc_entry(schema_cache->tacc_types, block);
    schema->type = type;
    schema->keys = keys;
    schema->from_tacc = block->from_tacc;
    schema->tacc = tacc;
    schema->general =
        catalog_type(schema_cache->types, tacc && tacc->like ? tacc->like : type->name);
    schema->scope = scope_of(type, schema->general, block->from_tacc);
    schema->programmable = tacc ? tacc->programmable : !schema->general;
    list_shown_types(schema);
    int n_slots = 0;
    for (size_t key = 0; key < type->n_keys; key++) {
        keys[key].control = block->from_tacc && n_slots < MOST_SLOTS ? control_of(type, key) : -1;
        keys[key].slot = n_slots;
        schema->has_controls |= type->keys[key].kind == REC_CONTROL;
        if (keys[key].control >= 0) {
            n_slots++;
            schema->any_slot = key;
        } else if (type->keys[key].kind != REC_CONTROL) {
            keys[key].meaning = key_meaning(schema, key);
        }
    }
    mark_timers(type, keys);
    schema->has_slots = n_slots;
    schema->names_differ = names_differ(keys, type->n_keys);
    return schema;
}

struct known_schema *schema_cache_schema(struct schema_cache *schema_cache,
                                         const struct block *block, struct arena *spare)
{
    if (block->known)
        return block->known;
    struct known_schema *schema = schema_cache->schemas;
    for (; schema; schema = schema->older)
        if (schema->type->n_keys == block->type->n_keys && schema->from_tacc == block->from_tacc &&
            rec_type_equal(schema->type, block->type))
            return schema;
    if (!start_entry(schema_cache))
        return describe_schema(schema_cache, block, spare);
    if ((schema = describe_schema(schema_cache, block, &schema_cache->memory))) {
        schema->schema_cache = schema_cache;
        schema->older = schema_cache->schemas;
        schema_cache->schemas = schema;
    }
    pthread_mutex_unlock(&schema_cache->lock);
    return schema;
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

static bool describe_unknown_word(const struct known_schema *schema, struct known_word *known,
                                  struct arena *memory)
{
    const char *name = arena_printf(memory, "%" PRIu64, known->word);
    const char *about =
        arena_printf(memory, "The unknown event of control word 0x%" PRIx64 ".", known->word);
    if (!name || !about)
        return false;
    known->meaning.column = describe(schema, &schema->type->keys[known->key], name);
    known->meaning.column.key.about = about;
    return true;
}

static const struct meaning *add_word(struct known_schema *schema, size_t key, uint64_t word,
                                      struct arena *memory, bool keep)
{
    struct known_word *known = arena_alloc(memory, 1, sizeof *known);
    if (!known)
        return NULL;
    *known = (struct known_word){.word = word, .key = key, .older = schema->words};
    const struct catalog_key *event = event_of(schema->tacc, word);
    if (event)
        known->meaning = event_meaning(schema, key, event);
    else if (!describe_unknown_word(schema, known, memory))
        return NULL;
    if (keep)
        schema->words = known;
    return &known->meaning;
}

const struct meaning *schema_cache_word(struct known_schema *schema, size_t slot_key, uint64_t word,
                                        struct arena *spare)
{
    for (const struct known_word *known = schema->words; known; known = known->older)
        if (known->word == word && known->key == slot_key)
            return &known->meaning;
    struct schema_cache *schema_cache = schema->schema_cache;
    if (!schema_cache || !start_entry(schema_cache))
        return add_word(schema, slot_key, word, spare, false);
    const struct meaning *meaning = add_word(schema, slot_key, word, &schema_cache->memory, true);
    pthread_mutex_unlock(&schema_cache->lock);
    return meaning;
}
