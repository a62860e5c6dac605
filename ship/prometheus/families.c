#include "ship/prometheus/families.h"

#include <stdio.h>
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

/* These files may space terms freely, as in `a+2 * b`. Gives the recipes' spelling, `a + 2*b`. */
static char *respace_terms(const char *text, struct arena *memory)
{
    char *copy = arena_alloc(memory, strlen(text) + 1, 3);
    if (!copy)
        return NULL;
    const char *at = text + strcspn(text, ":");
    char *out = mempcpy(copy, text, (size_t)(at - text));
    while (*at && *at != '|') {
        double weight;
        out += sprintf(out, " %c ", *at);
        const char *term = skip_spaces(at + 1),
                   *end = text_scan_double(term + (*term == '-'), &weight);
        if (end && *skip_spaces(end) == '*') {
            out += sprintf(out, "%.*s*", (int)(end - term), term);
            term = skip_spaces(skip_spaces(end) + 1);
        }
        at = term + strcspn(term, "+-|");
        out = mempcpy(out, term, (size_t)(at - term));
    }
    memcpy(out, at, strlen(at) + 1);
    return copy;
}

static int add_recipe(struct family *family, const char *value, struct arena *memory,
                      struct js_error *error)
{
    struct recipe recipe;
    char *text = respace_terms(value, memory);
    int result = text ? recipe_parse(text, false, memory, &recipe, error) : error_no_memory(error);
    if (result < 0)
        return result;
    if (!*recipe.types || recipe.n_terms > MOST_TERMS)
        return error_set(error, EINVAL, "it needs a type, and at most %d terms", MOST_TERMS);
    if (family->recipes_are_earlier && family->recipes.count) {
        family->not_devices = family->recipes.items[0].not_devices;
        family->recipes.count = 0;
    }
    family->recipes_are_earlier = false;
    if (family->not_devices && !*recipe.devices && !*recipe.not_devices)
        recipe.not_devices = family->not_devices;
    return ARRAY_PUSH(family->recipes, recipe) ? 0 : error_no_memory(error);
}

/* `except = a b` stands for (!a !b) in each of the recipes. */
static void leave_out(struct family *family, const char *patterns)
{
    family->not_devices = patterns;
    for (size_t i = 0; i < family->recipes.count; i++)
        family->recipes.items[i].not_devices = patterns;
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
    if (text_equal(name, "all_recipes"))
        return choose(value, "no", "yes", &family->all_recipes, error);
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
        leave_out(family, value);
    else
        return error_set(error, EINVAL,
                         "unknown key; a metric has help, from, per, device_label, key_label, "
                         "except, all_devices, all_recipes, facts and enabled");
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
    family->recipes_are_earlier |= entry->opens_section;
    const char *value = arena_strdup(&families->memory, entry->value);
    if (!value)
        return error_no_memory(error);
    return text_equal(entry->name, "from") ? add_recipe(family, value, &families->memory, error)
                                           : set_key(family, entry->name, value, error);
}

static const char *fault_of(const struct families *families, const struct family *family)
{
    if (!family->help || (!family->builtin && !family->recipes.count))
        return "it needs help and from";
    if (family->builtin && family->per_job != (family->builtin == BUILTIN_INFO))
        return "of the built-in ones, info is for each job, and no other is";
    if (family->device_label && family->key_label &&
        text_equal(family->device_label, family->key_label))
        return "its two labels have one name";
    for (size_t i = 0; i < family->recipes.count; i++) {
        const struct recipe *recipe = &family->recipes.items[i];
        const struct catalog_type *type = catalog_type(&families->types, recipe->types);
        if (type && family->per_job && text_equal(type->scope, "node"))
            return "its type is of the whole node, so it cannot be for each job";
        for (size_t j = 0; type && j < recipe->n_terms; j++) {
            bool counts_devices = text_equal(recipe->terms[j].key, TERM_DEVICES);
            const struct catalog_key *key = catalog_key(type, recipe->terms[j].key);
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
        free(families->list.items[i].recipes.items);
    free(families->list.items);
    catalog_free(&families->types);
    arena_free(&families->memory);
}
