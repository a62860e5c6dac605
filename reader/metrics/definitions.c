#include "reader/metrics/definitions.h"

#include <stdlib.h>

#include "base/text.h"
#include "record/schema_files.h"

static const char *const function_names[] = {
    [OVER_HOSTS_SUM] = "sum",     [OVER_HOSTS_MEAN] = "mean", [OVER_HOSTS_MIN] = "min",
    [OVER_HOSTS_MAX] = "max",     [SIGNAL_TOTAL] = "total",   [SIGNAL_RATE] = "rate",
    [SIGNAL_SECONDS] = "seconds", [SIGNAL_PEAK] = "peak",
};

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && strchr(" \t", end[-1]);)
        *--end = '\0';
    return text;
}

static int signal_index(const struct definitions *definitions, const char *name)
{
    for (size_t i = 0; i < definitions->signals.count; i++)
        if (text_equal(definitions->signals.items[i].name, name))
            return (int)i;
    return -1;
}

/*     MemUsed - FilePages + 0.5*Slab? */
static int read_terms(struct arena *memory, char *text, struct recipe *recipe,
                      struct js_error *error)
{
    struct signal_term *terms = arena_alloc(memory, strlen(text) / 4 + 1, sizeof *terms);
    if (!terms)
        return error_no_memory(error);
    recipe->terms = terms;
    char *rest;
    const char *sign = "+";
    for (char *word = strtok_r(text, " \t", &rest);; word = strtok_r(NULL, " \t", &rest)) {
        struct signal_term term = {.weight = 1};
        char *star = word ? strchr(word, '*') : NULL;
        if (star)
            *star = '\0';
        term.key = star ? star + 1 : word;
        if (!word || !*term.key || (star && !text_to_double(word, &term.weight)))
            return error_set(error, EINVAL, "expected KEY or NUMBER*KEY after '%s'", sign);
        char *mark = strchr(term.key, '?');
        if ((term.optional = mark))
            *mark = '\0';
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
    static const char *const names[] = {
        [JS_LOWER_BOUND] = "lower", [JS_UPPER_BOUND] = "upper", [JS_ESTIMATE] = "estimate"};
    const char *name = trim(strsep(&text, ":"));
    for (enum js_bound bound = JS_LOWER_BOUND; text && bound <= JS_ESTIMATE; bound++) {
        if (text_equal(name, names[bound])) {
            recipe->bound = bound;
            recipe->note = trim(text);
            return 0;
        }
    }
    return error_set(error, EINVAL, "after | expected upper:, lower: or estimate:, and the reason");
}

/* A later section's recipes go first, so that a site's win over the built-in ones. */
static int add_recipe(struct definitions *definitions, struct signal *signal, bool never,
                      char *text, struct js_error *error)
{
    struct recipe recipe = {.types = trim(strsep(&text, ":"))};
    if (!text)
        return error_set(error, EINVAL, "expected TYPE: before the rest");
    int result = 0;
    if (never)
        recipe.note = trim(text);
    else
        result = read_terms(&definitions->memory, strsep(&text, "|"), &recipe, error);
    if (!result && !never && text)
        result = read_bound(text, &recipe, error);
    if (result < 0)
        return result;
    if (!ARRAY_PUSH(signal->recipes, recipe))
        return error_no_memory(error);
    for (size_t i = signal->recipes.count - 1; i > definitions->n_prepended; i--)
        signal->recipes.items[i] = signal->recipes.items[i - 1];
    signal->recipes.items[definitions->n_prepended++] = recipe;
    return 0;
}

static int read_signal_entry(struct definitions *definitions, const char *name, const char *key,
                             char *value, struct js_error *error)
{
    if (signal_index(definitions, name) < 0) {
        struct signal fresh = {.name = arena_strdup(&definitions->memory, name),
                               .missing =
                                   arena_printf(&definitions->memory, "%s was not recorded", name)};
        if (!fresh.name || !fresh.missing || !ARRAY_PUSH(definitions->signals, fresh))
            return error_no_memory(error);
    }
    struct signal *signal = &definitions->signals.items[signal_index(definitions, name)];
    if (text_equal(key, "from") || text_equal(key, "never"))
        return add_recipe(definitions, signal, *key == 'n', value, error);
    if (!text_equal(key, "missing"))
        return error_set(error, EINVAL, "a signal has from, never and missing");
    signal->missing = value;
    return 0;
}

static int bind_names(const struct definitions *definitions, struct formula *node, bool on_host,
                      struct js_error *error);

static int bind_call(const struct definitions *definitions, struct formula *node, bool on_host,
                     struct js_error *error)
{
    size_t function = 0;
    while (function < COUNT_OF(function_names) && !text_equal(function_names[function], node->name))
        function++;
    if (function == COUNT_OF(function_names))
        return error_set(error, EINVAL, "there is no function '%s'", node->name);
    node->meaning = (int)function;
    if (function <= OVER_HOSTS_MAX)
        return on_host
                   ? error_set(error, EINVAL, "%s() cannot lie inside another function", node->name)
                   : bind_names(definitions, node->left, true, error);
    if (!on_host)
        return error_set(error, EINVAL, "%s() is of one host; put it inside sum, mean, min or max",
                         node->name);
    if (node->left->kind != FORMULA_NAME ||
        (node->left->meaning = signal_index(definitions, node->left->name)) < 0)
        return error_set(error, EINVAL, "%s() needs the name of a signal that is defined before it",
                         node->name);
    return 0;
}

static int bind_names(const struct definitions *definitions, struct formula *node, bool on_host,
                      struct js_error *error)
{
    if (node->kind == FORMULA_NUMBER)
        return 0;
    if (node->kind >= FORMULA_TEXT)
        return error_set(error, EINVAL, "a metric is a number, and not text or a condition");
    if (node->kind == FORMULA_CALL)
        return bind_call(definitions, node, on_host, error);
    if (node->kind == FORMULA_NAME) {
        node->meaning = HOST_CORES;
        return on_host && text_equal(node->name, "cores")
                   ? 0
                   : error_set(error, EINVAL, "'%s' means nothing here; try sum(total(%s))",
                               node->name, node->name);
    }
    int result = bind_names(definitions, node->left, on_host, error);
    return result < 0 ? result : bind_names(definitions, node->right, on_host, error);
}

static struct metric *metric_named(struct definitions *definitions, const char *name)
{
    for (size_t i = 0; i < definitions->metrics.count; i++)
        if (text_equal(definitions->metrics.items[i].public.name, name))
            return &definitions->metrics.items[i];
    struct metric fresh = {
        .public = {arena_strdup(&definitions->memory, name), "", "", "", "", "", true}};
    if (!fresh.public.name || !ARRAY_PUSH(definitions->metrics, fresh))
        return NULL;
    return &definitions->metrics.items[definitions->metrics.count - 1];
}

static int read_metric_entry(struct definitions *definitions, const char *name, const char *key,
                             const char *value, struct js_error *error)
{
    struct metric *metric = metric_named(definitions, name);
    if (!metric)
        return error_no_memory(error);
    if (text_equal(key, "formula")) {
        struct formula *formula;
        int result = formula_parse(value, &definitions->memory, &formula, error);
        metric->formula = formula;
        metric->public.formula = value;
        return result < 0 ? result : bind_names(definitions, formula, false, error);
    }
    if (text_equal(key, "unit"))
        metric->public.unit = value;
    else if (text_equal(key, "about"))
        metric->public.about = value;
    else if (text_equal(key, "caveat"))
        metric->public.caveat = value;
    else if (!text_equal(key, "ceiling") || !text_to_double(value, &metric->ceiling))
        return error_set(error, EINVAL,
                         "a metric has formula, unit, about, caveat and ceiling = NUMBER");
    return 0;
}

static int read_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct definitions *definitions = context;
    const char *name;
    char *value = arena_strdup(&definitions->memory, entry->value);
    if (!value)
        return error_no_memory(error);
    if (entry->opens_section)
        definitions->n_prepended = 0;
    if ((name = schema_section_name(entry, "signal")))
        return read_signal_entry(definitions, name, entry->name, value, error);
    if ((name = schema_section_name(entry, "metric")))
        return read_metric_entry(definitions, name, entry->name, value, error);
    return error_set(error, EINVAL, "it must stand under [signal NAME] or [metric NAME]");
}

int definitions_load(struct definitions *definitions, const char *config_dir,
                     struct js_error *error)
{
    int result = schema_files_read("metrics", config_dir, read_entry, definitions, error);
    for (size_t i = 0; i < definitions->metrics.count && !result; i++)
        if (!definitions->metrics.items[i].formula)
            result = error_set(error, EINVAL, "%s/schemas/metrics: [metric %s] has no formula",
                               config_dir, definitions->metrics.items[i].public.name);
    return result;
}

void definitions_free(struct definitions *definitions)
{
    for (size_t i = 0; i < definitions->signals.count; i++)
        free(definitions->signals.items[i].recipes.items);
    free(definitions->signals.items);
    free(definitions->metrics.items);
    arena_free(&definitions->memory);
    *definitions = (struct definitions){0};
}
