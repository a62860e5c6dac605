#include "record/recipe.h"

#include <stdlib.h>

#include "base/text.h"

const char *const recipe_bound_names[] = {"", "lower", "upper", "estimate"};

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && strchr(" \t", end[-1]);)
        *--end = '\0';
    return text;
}

/*     net host_net (eth* !*.*) */
static int read_types(struct arena *memory, char *text, struct recipe *recipe,
                      struct js_error *error)
{
    size_t size = strlen(text) + 2;
    char *wanted = arena_alloc(memory, size, 1), *unwanted = arena_alloc(memory, size, 1), *rest;
    if (!wanted || !unwanted)
        return error_no_memory(error);
    *recipe = (struct recipe){trim(strsep(&text, "(")), wanted, unwanted, .n_terms = 0};
    if (!text)
        return 0;
    char *list = strsep(&text, ")");
    if (!text || *trim(text))
        return error_set(error, EINVAL, "expected '):' after the devices");
    for (char *word = strtok_r(list, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        if (*word == '!')
            unwanted = stpcpy(stpcpy(unwanted, word + 1), " ");
        else
            wanted = stpcpy(stpcpy(wanted, word), " ");
    }
    return 0;
}

/*     MemUsed - FilePages + 0.5*Slab? */
static int read_terms(struct arena *memory, char *text, struct recipe *recipe,
                      struct js_error *error)
{
    struct recipe_term *terms = arena_alloc(memory, strlen(text) / 4 + 1, sizeof *terms);
    if (!terms)
        return error_no_memory(error);
    recipe->terms = terms;
    char *rest;
    const char *sign = "+";
    for (char *word = strtok_r(text, " \t", &rest);; word = strtok_r(NULL, " \t", &rest)) {
        struct recipe_term term = {.weight = 1};
        char *star = word ? strchr(word, '*') : NULL;
        if (star)
            *star = '\0';
        term.key = star ? star + 1 : word;
        if (!word || !*term.key || (star && !text_to_double(word, &term.weight)))
            return error_set(error, EINVAL, "expected KEY or NUMBER*KEY after '%s'", sign);
        char *mark = strchr(term.key, '?');
        if ((term.optional = mark))
            *mark = '\0';
        term.likeness = text_likeness(term.key);
        term.weight *= *sign == '-' ? -1 : 1;
        terms[recipe->n_terms++] = term;
        if (!(sign = strtok_r(NULL, " \t", &rest)))
            return 0;
        if (!text_equal(sign, "+") && !text_equal(sign, "-"))
            return error_set(error, EINVAL, "expected + or - between spaces, and not '%s'", sign);
    }
}

/*     upper: why */
static int read_bound(char *text, struct recipe *recipe, struct js_error *error)
{
    const char *name = trim(strsep(&text, ":"));
    for (unsigned bound = 1; text && bound < COUNT_OF(recipe_bound_names); bound++) {
        if (text_equal(name, recipe_bound_names[bound])) {
            recipe->bound = bound;
            recipe->note = trim(text);
            return 0;
        }
    }
    return error_set(error, EINVAL, "after | expected upper:, lower: or estimate:, and the reason");
}

int recipe_parse(char *text, bool never, struct arena *memory, struct recipe *recipe,
                 struct js_error *error)
{
    char *types = strsep(&text, ":");
    if (!text)
        return error_set(error, EINVAL, "expected TYPE: before the rest");
    int result = read_types(memory, types, recipe, error);
    if (result < 0)
        return result;
    recipe->type_mask = catalog_patterns_mask(recipe->types);
    if (never) {
        recipe->note = trim(text);
        return 0;
    }
    result = read_terms(memory, strsep(&text, "|"), recipe, error);
    return !result && text ? read_bound(text, recipe, error) : result;
}

bool recipe_takes_device(const struct recipe *recipe, const char *device)
{
    return (!*recipe->devices || catalog_matches(recipe->devices, device)) &&
           !catalog_matches(recipe->not_devices, device);
}

bool sum_next_share(const char **adds, struct sum_share *share)
{
    if (!*adds)
        return false;
    *adds += strspn(*adds, " ");
    size_t length = strcspn(*adds, "* ");
    *(char *)mempcpy(share->sum, *adds, length < REC_MAX_NAME ? length : REC_MAX_NAME) = '\0';
    *adds += length;
    long weight = **adds == '*' ? strtol(*adds + 1, NULL, 10) : 1;
    share->weight = weight > -(1 << 20) && weight < 1 << 20 ? (int32_t)weight : 0;
    *adds += strcspn(*adds, " ");
    return length;
}

int32_t sum_weight(struct rec_facts facts, const char *sum)
{
    struct sum_share share;
    for (const char *adds = rec_fact(facts, "adds"); sum_next_share(&adds, &share);)
        if (text_equal(share.sum, sum))
            return share.weight;
    return 0;
}
