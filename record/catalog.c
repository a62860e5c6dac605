#include "record/catalog.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/schema_files.h"

static bool is_pattern(const char *name)
{
    return strpbrk(name, "*?[");
}

static int read_count(const char *text, unsigned most, unsigned *out, struct js_error *error)
{
    uint64_t count;
    if (!text_to_u64(text, &count) || count < 1 || count > most)
        return error_set(error, EINVAL, "'%s' is not a number from 1 to %u", text, most);
    *out = (unsigned)count;
    return 0;
}

static int read_flag(struct catalog_key *key, const char *word, struct js_error *error)
{
    if (text_equal(word, "counter") || text_equal(word, "gauge") || text_equal(word, "control")) {
        key->key.kind = *word == 'g'                  ? REC_GAUGE
                        : text_equal(word, "counter") ? REC_COUNTER
                                                      : REC_CONTROL;
        key->states_kind = true;
    } else if (text_equal(word, "saturates")) {
        key->saturates = true;
    } else if (text_equal(word, "zeroed")) {
        key->zeroed = true;
    } else {
        return error_set(error, EINVAL,
                         "unknown word '%s'; expected counter, gauge, control, saturates, zeroed, "
                         "an option such as unit=B, or | before the meaning",
                         word);
    }
    return 0;
}

static int read_option(struct catalog_key *key, const char *name, const char *value,
                       struct js_error *error)
{
    if (text_equal(name, "unit")) {
        key->states_unit = true;
        if (!rec_parse_unit(value, &key->key))
            return error_set(error, EINVAL, "'%s' is not a unit such as B or 512B", value);
    } else if (text_equal(name, "width")) {
        key->states_width = true;
        return read_count(value, 64, &key->key.width, error);
    } else if (text_equal(name, "max")) {
        if (!text_to_double(value, &key->max_rate) || key->max_rate <= 0)
            return error_set(error, EINVAL, "max=%s is not a positive number", value);
    } else if (text_equal(name, "word")) {
        key->words = value;
    } else if (text_equal(name, "was")) {
        key->was = value;
    } else if (text_equal(name, "into")) {
        key->into = value;
    } else if (text_equal(name, "per")) {
        return read_count(value, 4096, &key->per, error);
    } else {
        return error_set(error, EINVAL, "unknown option '%s'; expected unit, width or max", name);
    }
    return 0;
}

/*     key rd_sectors = counter unit=512B max=2e8 | Bytes read. */
static int read_key(struct catalog_type *type, const char *name, char *text, struct js_error *error)
{
    struct catalog_key key = {.key = {.name = name, .width = 64, .scale = 1, .unit = ""},
                              .about = ""};
    key.likeness = is_pattern(name) ? 0 : text_likeness(name);
    char *bar = strchr(text, '|'), *rest;
    if (bar) {
        *bar = '\0';
        key.about = bar + 1 + strspn(bar + 1, " ");
    }
    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        char *equals = strchr(word, '=');
        if (equals)
            *equals = '\0';
        int result =
            equals ? read_option(&key, word, equals + 1, error) : read_flag(&key, word, error);
        if (result < 0)
            return result;
    }
    /* A site's line replaces the built-in one in place, since sources count on the order. */
    for (size_t i = 0; i < type->keys.count; i++) {
        if (type->keys.items[i].likeness == key.likeness &&
            text_equal(type->keys.items[i].key.name, name)) {
            type->keys.items[i] = key;
            return 0;
        }
    }
    return ARRAY_PUSH(type->keys, key) ? 0 : error_no_memory(error);
}

static struct catalog_type *type_named(struct catalog *catalog, const char *name)
{
    for (size_t i = catalog->types.count; i-- > 0;)
        if (text_equal(catalog->types.items[i].name, name))
            return &catalog->types.items[i];
    struct catalog_type type = {.name = arena_strdup(&catalog->memory, name),
                                .about = "",
                                .device_about = "",
                                .scope = "node"};
    if (!type.name || !ARRAY_PUSH(catalog->types, type))
        return NULL;
    return &catalog->types.items[catalog->types.count - 1];
}

static int read_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct catalog *catalog = context;
    const char *type_name = schema_section_name(entry, "type"), *name = entry->name;
    if (!type_name)
        return error_set(error, EINVAL, "it must stand under a line such as [type cpu]");
    struct catalog_type *type = type_named(catalog, type_name);
    char *value = arena_strdup(&catalog->memory, entry->value);
    if (!type || !value)
        return error_no_memory(error);
    if (text_starts(name, "key ")) {
        name = arena_strdup(&catalog->memory, name + 4 + strspn(name + 4, " "));
        return name ? read_key(type, name, value, error) : error_no_memory(error);
    }
    if (text_equal(name, "about"))
        type->about = value;
    else if (text_equal(name, "device"))
        type->device_about = value;
    else if (text_equal(name, "names"))
        type->patterns = value;
    else if (text_equal(name, "like"))
        type->like = value;
    else if (text_equal(name, "counters"))
        return read_count(value, 64, &type->counters, error);
    else if (text_equal(name, "programmable") && catalog_matches("yes no", value))
        type->programmable = text_equal(value, "yes");
    else if (text_equal(name, "scope") && catalog_matches("cpu job gpu node", value))
        type->scope = value;
    else
        return error_set(error, EINVAL,
                         "expected 'key NAME', about, device, names, like, counters, "
                         "programmable = yes|no, or scope = cpu|job|gpu|node");
    return 0;
}

int catalog_load(struct catalog *catalog, const char *group, const char *config_dir,
                 struct js_error *error)
{
    return schema_files_read(group, config_dir, read_entry, catalog, error);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->types.count; i++)
        free(catalog->types.items[i].keys.items);
    free(catalog->types.items);
    arena_free(&catalog->memory);
    *catalog = (struct catalog){0};
}

/* Most patterns fail in their literal start, which is far cheaper to see than to call fnmatch. */
static bool fits(const char *pattern, size_t length, const char *name)
{
    char copy[REC_MAX_NAME + 1];
    size_t same = 0;
    while (same < length && pattern[same] == name[same])
        same++;
    if (same == length)
        return !name[same];
    if ((pattern[same] != '*' && pattern[same] != '?' && pattern[same] != '[') ||
        length >= sizeof copy)
        return false;
    if (pattern[same] == '*' && same + 1 == length)
        return true;
    memcpy(copy, pattern, length);
    copy[length] = '\0';
    return fnmatch(copy, name, 0) == 0;
}

bool catalog_matches(const char *patterns, const char *name)
{
    while (*patterns) {
        size_t length = 0; /* they are short, so this is faster than strcspn */
        while (patterns[length] && patterns[length] != ' ' && patterns[length] != ',')
            length++;
        if (length && fits(patterns, length, name))
            return true;
        patterns += length + (patterns[length] != '\0');
    }
    return false;
}

uint64_t catalog_name_mask(const char *name)
{
    unsigned first = (unsigned char)name[0], second = first ? (unsigned char)name[1] : 0;
    return UINT64_C(1) << (first * 5 + second) % 64;
}

uint64_t catalog_patterns_mask(const char *patterns)
{
    uint64_t mask = 0;
    while (*(patterns += strspn(patterns, " ,"))) {
        mask |= strcspn(patterns, " ,*?[\\") < 2 ? UINT64_MAX : catalog_name_mask(patterns);
        patterns += strcspn(patterns, " ,");
    }
    return mask;
}

bool catalog_describes(const struct catalog_type *type, const char *name)
{
    return text_equal(type->name, name) ||
           (type->patterns && catalog_matches(type->patterns, name));
}

const struct catalog_type *catalog_type(const struct catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog->types.count; i++)
        if (catalog_describes(&catalog->types.items[i], name))
            return &catalog->types.items[i];
    return NULL;
}

const struct catalog_key *catalog_key(const struct catalog_type *type, const char *name)
{
    const struct catalog_key *keys = type->keys.items;
    uint32_t likeness = text_likeness(name);
    for (size_t i = 0; i < type->keys.count; i++)
        if (keys[i].likeness == likeness && text_alike(keys[i].key.name, name))
            return &keys[i];
    for (size_t i = 0; i < type->keys.count; i++)
        if (!keys[i].likeness && fits(keys[i].key.name, strlen(keys[i].key.name), name))
            return &keys[i];
    return NULL;
}

struct rec_type *catalog_schema(const struct catalog_type *type, struct arena *arena)
{
    struct rec_type *schema = arena_alloc(arena, 1, sizeof *schema);
    struct rec_key *keys = arena_alloc(arena, type->keys.count, sizeof *keys);
    if (!schema || !keys)
        return NULL;
    *schema = (struct rec_type){.name = type->name, .keys = keys};
    for (size_t i = 0; i < type->keys.count; i++)
        if (!is_pattern(type->keys.items[i].key.name))
            keys[schema->n_keys++] = type->keys.items[i].key;
    return schema;
}
