#include "reader/metrics/definitions.h"

#include <stdlib.h>

#include "base/text.h"
#include "record/schema_files.h"

static const char *const function_names[] = {
    [OVER_HOSTS_SUM] = "sum",
    [OVER_HOSTS_MEAN] = "mean",
    [OVER_HOSTS_MIN] = "min",
    [OVER_HOSTS_MAX] = "max",
    [OVER_HOSTS_SPREAD] = "spread",
    [SIGNAL_TOTAL] = "total",
    [SIGNAL_RATE] = "rate",
    [SIGNAL_SECONDS] = "seconds",
    [SIGNAL_PEAK] = "peak",
    [SIGNAL_DEVICES] = "devices",
    [SIGNAL_DEVICE_SPREAD] = "device_spread",
    [SIGNAL_TIME_SPREAD] = "time_spread",
    [SIGNAL_IDLE_DEVICES] = "idle_devices",
    [EITHER] = "either",
};

int signal_index(const struct definitions *definitions, const char *name)
{
    for (size_t i = 0; i < definitions->signals.count; i++)
        if (text_equal(definitions->signals.items[i].name, name))
            return (int)i;
    return -1;
}

int metric_index(const struct definitions *definitions, const char *name)
{
    for (size_t i = 0; i < definitions->metrics.count; i++)
        if (text_equal(definitions->metrics.items[i].public.name, name))
            return (int)i;
    return -1;
}

int function_meaning(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(function_names); i++)
        if (text_equal(function_names[i], name))
            return (int)i;
    return -1;
}

int holding_meaning(const char *name)
{
    static const char *const names[] = {"cores", "physical_cores", "allowed_cpus", "node_cpus",
                                        "memory_request"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(names[i], name))
            return HOST_CORES + (int)i;
    return -1;
}

int read_yes_or_no(const char *text, bool *yes, struct js_error *error)
{
    *yes = text_alike(text, "yes");
    return *yes || text_alike(text, "no") ? 0 : error_set(error, EINVAL, "expected yes or no");
}

/* A later section's recipes go first, so that a site's win over the built-in ones. */
static int add_recipe(struct definitions *definitions, struct signal *signal, bool never,
                      char *text, struct js_error *error)
{
    struct recipe recipe;
    int result = recipe_parse(text, never, &definitions->memory, &recipe, error);
    if (result < 0)
        return result;
    signal->type_mask |= recipe.type_mask;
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
    if (text_equal(key, "highest_device"))
        return read_yes_or_no(value, &signal->highest_device, error);
    if (text_equal(key, "per_core"))
        return read_yes_or_no(value, &signal->per_core, error);
    if (text_equal(key, "goes_on"))
        return read_yes_or_no(value, &signal->goes_on, error);
    if (text_equal(key, "if_zero"))
        signal->if_zero = *value ? value : NULL;
    else if (text_equal(key, "missing"))
        signal->missing = value;
    else
        return error_set(
            error, EINVAL,
            "a signal has from, never, missing, if_zero, highest_device, per_core and goes_on");
    return 0;
}

void find_signals(const struct formula *node, bool *signals)
{
    if (node && reads_signal(node)) {
        signals[node->index] = true;
    } else if (node) {
        find_signals(node->left, signals);
        find_signals(node->right, signals);
    }
}

int bind_signal(const struct definitions *definitions, struct formula *call, struct js_error *error)
{
    if (call->left->kind == FORMULA_NAME &&
        (call->index = signal_index(definitions, call->left->name)) >= 0)
        return 0;
    return error_set(error, EINVAL, "%s() needs the name of a signal that is defined before it",
                     call->name);
}

static int bind_names(const struct definitions *definitions, struct metric *metric,
                      struct formula *node, bool on_host, struct js_error *error);

static int bind_over_hosts(const struct definitions *definitions, struct metric *metric,
                           struct formula *node, struct js_error *error)
{
    if (metric->n_tallies == MOST_TALLIES)
        return error_set(error, EINVAL, "a metric may have only %d functions over hosts",
                         MOST_TALLIES);
    node->index = (int)metric->n_tallies;
    metric->tallies[metric->n_tallies++] = node;
    return bind_names(definitions, metric, node->left, true, error);
}

static int bind_call(const struct definitions *definitions, struct metric *metric,
                     struct formula *node, bool on_host, struct js_error *error)
{
    if ((node->meaning = function_meaning(node->name)) < 0)
        return error_set(error, EINVAL, "there is no function '%s'", node->name);
    if (picks_of_two(node))
        return 0;
    if ((node->meaning == EITHER) != (node->right != NULL))
        return error_set(error, EINVAL, "%s() takes %s", node->name,
                         node->right ? "one argument" : "two arguments");
    if (node->meaning <= OVER_HOSTS_SPREAD)
        return on_host
                   ? error_set(error, EINVAL, "%s() cannot lie inside another function", node->name)
                   : bind_over_hosts(definitions, metric, node, error);
    if (!on_host)
        return error_set(error, EINVAL, "%s() is of one host; put it inside sum, mean, min or max",
                         node->name);
    if (node->meaning == SIGNAL_TIME_SPREAD || node->meaning == SIGNAL_IDLE_DEVICES)
        metric->public.over_time = false;
    return reads_signal(node) ? bind_signal(definitions, node, error) : 0;
}

static int bind_names(const struct definitions *definitions, struct metric *metric,
                      struct formula *node, bool on_host, struct js_error *error)
{
    if (node->kind >= FORMULA_TEXT)
        return error_set(error, EINVAL, "a metric is a number, and not text or a condition");
    if (node->kind == FORMULA_NAME) {
        node->meaning = holding_meaning(node->name);
        return on_host && node->meaning >= 0
                   ? 0
                   : error_set(error, EINVAL, "'%s' means nothing here; try sum(total(%s))",
                               node->name, node->name);
    }
    int result =
        node->kind == FORMULA_CALL ? bind_call(definitions, metric, node, on_host, error) : 0;
    if (result < 0 || !node->right)
        return result;
    result = bind_names(definitions, metric, node->left, on_host, error);
    return result < 0 ? result : bind_names(definitions, metric, node->right, on_host, error);
}

/* Its formula and its ceiling share the tallies, so both are bound anew. */
static int read_formula(struct definitions *definitions, struct metric *metric, const char *text,
                        struct formula **formula, struct js_error *error)
{
    int result = formula_parse(text, &definitions->memory, formula, error);
    metric->n_tallies = 0;
    metric->public.over_time = true;
    if (!result && metric->formula) {
        result = bind_names(definitions, metric, metric->formula, false, error);
        metric->public.additive =
            metric->formula->kind == FORMULA_CALL && metric->formula->meaning == OVER_HOSTS_SUM;
    }
    return result < 0 || !metric->ceiling
               ? result
               : bind_names(definitions, metric, metric->ceiling, false, error);
}

static int read_metric_entry(struct definitions *definitions, const char *name, const char *key,
                             const char *value, struct js_error *error)
{
    if (metric_index(definitions, name) < 0) {
        if (!formula_is_name(name))
            return error_set(error, EINVAL, "a metric's name has only letters, digits and _");
        name = arena_strdup(&definitions->memory, name);
        if (!name || !ARRAY_PUSH(definitions->metrics,
                                 (struct metric){.public = {name, "", "", "", "", .label = name}}))
            return error_no_memory(error);
    }
    struct metric *metric = &definitions->metrics.items[metric_index(definitions, name)];
    if (text_equal(key, "formula"))
        return read_formula(definitions, metric, metric->public.formula = value, &metric->formula,
                            error);
    if (text_equal(key, "ceiling"))
        return read_formula(definitions, metric, value, &metric->ceiling, error);
    if (text_equal(key, "minor"))
        return read_yes_or_no(value, &metric->public.minor, error);
    if (text_equal(key, "unit"))
        metric->public.unit = value;
    else if (text_equal(key, "label"))
        metric->public.label = value;
    else if (text_equal(key, "about"))
        metric->public.about = value;
    else if (text_equal(key, "caveat"))
        metric->public.caveat = value;
    else
        return error_set(error, EINVAL,
                         "a metric has formula, unit, label, about, caveat, minor and ceiling");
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
