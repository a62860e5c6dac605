#include "ship/prometheus/families.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/schema_files.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

enum {
    MOST_FAMILIES = 1000,
    MOST_TERMS = 64
};

static bool is_name(const char *text)
{
    return *text && !text_is_digit(*text) && !text[strspn(text, NAME_LETTERS)] &&
           !text_starts(text, "__");
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* [WEIGHT*]KEY[?]. NULL if it is not that. */
static const char *parse_term(const char *text, struct term *term, struct arena *memory)
{
    if (text_is_digit(*text)) {
        double weight = 0;
        text = text_scan_double(text, &weight);
        if (!text || !isfinite(weight) || *(text = skip_spaces(text)) != '*')
            return NULL;
        term->weight *= weight;
        text = skip_spaces(text + 1);
    }
    size_t length =
        text_starts(text, TERM_DEVICES) ? strlen(TERM_DEVICES) : strspn(text, NAME_LETTERS);
    term->key = arena_strndup(memory, text, length);
    term->optional = text[length] == '?';
    return length ? skip_spaces(text + length + term->optional) : NULL;
}

static int add_origin(struct family *family, const char *text, struct arena *memory,
                      struct js_error *error)
{
    struct term terms[MOST_TERMS];
    size_t length = strspn(text, NAME_LETTERS), count = 0;
    const char *at = skip_spaces(text + length);
    if (!length || *at != ':')
        at = NULL;
    for (; at && *at && count < MOST_TERMS && (!count || *at == '+' || *at == '-'); count++) {
        terms[count].weight = *at == '-' ? -1 : 1;
        at = parse_term(skip_spaces(at + 1), &terms[count], memory);
        if (at && !terms[count].key)
            return error_no_memory(error);
    }
    if (!at || *at)
        return error_set(error, EINVAL,
                         "it is not like `cpu: 0.01*user + nice?`, with at most %d terms",
                         MOST_TERMS);
    struct origin origin = {arena_strndup(memory, text, length),
                            arena_copy(memory, terms, count, sizeof *terms), count};
    if (family->origins_are_earlier)
        family->origins.count = 0;
    family->origins_are_earlier = false;
    return origin.type && origin.terms && ARRAY_PUSH(family->origins, origin)
               ? 0
               : error_no_memory(error);
}

static int choose(const char *value, const char *no, const char *yes, bool *flag,
                  struct js_error *error)
{
    *flag = text_equal(value, yes);
    return *flag || text_equal(value, no)
               ? 0
               : error_set(error, EINVAL, "it is %s or %s, not '%s'", no, yes, value);
}

static int check_label(const char *name, struct js_error *error)
{
    if (!is_name(name) || catalog_matches("host jobid bound job instance", name))
        return error_set(error, EINVAL, "'%s' cannot be the name of a label", name);
    return 0;
}

static int check_labels(const char *names, struct js_error *error)
{
    int result = 0;
    for (size_t length; !result && *names; names = skip_spaces(names + length)) {
        char name[REC_MAX_NAME + 1] = "";
        length = strcspn(names, " \t");
        result =
            check_label(memcpy(name, names, length < REC_MAX_NAME ? length : REC_MAX_NAME), error);
    }
    return result;
}

static int set_builtin(struct family *family, const char *value, struct js_error *error)
{
    static const char *const names[] = {"none", "time", "corrections", "left_out", "info"};
    for (family->builtin = 0; family->builtin < COUNT_OF(names); family->builtin++)
        if (text_equal(value, names[family->builtin]))
            return 0;
    return error_set(error, EINVAL, "it is time, corrections, left_out or info, not '%s'", value);
}

static int set_key(struct family *family, const char *name, const char *value,
                   struct js_error *error)
{
    if (text_equal(name, "per"))
        return choose(value, "node", "job", &family->per_job, error);
    if (text_equal(name, "all_devices"))
        return choose(value, "no", "yes", &family->all_devices, error);
    if (text_equal(name, "enabled"))
        return choose(value, "yes", "no", &family->disabled, error);
    if (text_equal(name, "builtin"))
        return set_builtin(family, value, error);
    if (text_equal(name, "device_label"))
        return check_label(family->device_label = value, error);
    if (text_equal(name, "key_label"))
        return check_label(family->key_label = value, error);
    if (text_equal(name, "facts"))
        return check_labels(family->facts = value, error);
    if (text_equal(name, "help"))
        family->help = value;
    else if (text_equal(name, "except"))
        family->except = value;
    else
        return error_set(error, EINVAL,
                         "unknown key; a metric has help, from, per, device_label, key_label, "
                         "except, all_devices, facts and enabled");
    return 0;
}

int families_find(const struct families *families, const char *name)
{
    for (size_t i = 0; i < families->list.count; i++)
        if (text_equal(families->list.items[i].name, name))
            return (int)i;
    return -1;
}

static int take_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct families *families = context;
    const char *name = schema_section_name(entry, "metric");
    if (!name || !is_name(name))
        return error_set(error, EINVAL, "sections are [metric NAME], of letters, digits and _");
    int index = families_find(families, name);
    if (index < 0) {
        struct family fresh = {.name = arena_strdup(&families->memory, name),
                               .is_counter = text_ends(name, "_total")};
        index = (int)families->list.count;
        if (index == MOST_FAMILIES)
            return error_set(error, EINVAL, "there are over %d metrics", MOST_FAMILIES);
        if (!fresh.name || !ARRAY_PUSH(families->list, fresh))
            return error_no_memory(error);
    }
    struct family *family = &families->list.items[index];
    family->origins_are_earlier |= entry->opens_section;
    const char *value = arena_strdup(&families->memory, entry->value);
    if (!value)
        return error_no_memory(error);
    return text_equal(entry->name, "from") ? add_origin(family, value, &families->memory, error)
                                           : set_key(family, entry->name, value, error);
}

static const char *fault_of(const struct families *families, const struct family *family)
{
    if (!family->help || (!family->builtin && !family->origins.count))
        return "it needs help and from";
    if (family->builtin && family->per_job != (family->builtin == BUILTIN_INFO))
        return "of the built-in ones, info is for each job, and no other is";
    if (family->device_label && family->key_label &&
        text_equal(family->device_label, family->key_label))
        return "its two labels have one name";
    for (size_t i = 0; i < family->origins.count; i++) {
        const struct origin *origin = &family->origins.items[i];
        const struct catalog_type *type = catalog_type(&families->types, origin->type);
        if (type && family->per_job && text_equal(type->scope, "node"))
            return "its type is of the whole node, so it cannot be for each job";
        for (size_t j = 0; type && j < origin->n_terms; j++) {
            bool counts_devices = text_equal(origin->terms[j].key, TERM_DEVICES);
            const struct catalog_key *key = catalog_key(type, origin->terms[j].key);
            if (!counts_devices && !key)
                return "its type has no such key";
            if (family->is_counter != (!counts_devices && key->key.kind == REC_COUNTER))
                return "counters make a name that ends in _total, and gauges any other";
        }
    }
    return NULL;
}

int families_load(struct families *families, const char *config_dir, struct js_error *error)
{
    int result = catalog_load(&families->types, "types", config_dir, error);
    if (!result)
        result = schema_files_read("prometheus", config_dir, take_entry, families, error);
    for (size_t i = 0; !result && i < families->list.count; i++) {
        const char *fault = fault_of(families, &families->list.items[i]);
        if (fault)
            result = error_set(error, EINVAL, "%s/schemas/prometheus: metric %s: %s", config_dir,
                               families->list.items[i].name, fault);
    }
    return result;
}

void families_free(struct families *families)
{
    for (size_t i = 0; i < families->list.count; i++)
        free(families->list.items[i].origins.items);
    free(families->list.items);
    catalog_free(&families->types);
    arena_free(&families->memory);
}
