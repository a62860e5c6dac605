#include "reader/metrics/rules.h"

#include <stdlib.h>

#include "base/text.h"
#include "record/schema_files.h"

static const struct {
    const char *name, *unit;
} facts[] = {
    [FACT_ELAPSED] = {"elapsed", "s"},
    [FACT_SUSPENDED] = {"suspended", "s"},
    [FACT_TIME_LIMIT] = {"time_limit", "s"},
    [FACT_NODES] = {"nodes", ""},
    [FACT_CORES] = {"cores", ""},
    [FACT_GPU_COUNT] = {"gpu_count", ""},
    [FACT_MEMORY_REQUEST] = {"memory_request", "B"},
    [FACT_SAMPLES] = {"samples", ""},
    [FACT_RUNNING] = {"running", ""},
    [FIRST_TEXT_FACT] = {"state", ""},
    {"user", ""},
    {"account", ""},
    {"partition", ""},
    {"name", ""},
    {"program", ""},
};

static const char *const rule_functions[] = {"count", "busiest", "stalled_for", "roughly"};

/* Figures may use each other, so a short file could otherwise take for ever to evaluate. */
enum {
    MOST_STEPS = 4096
};

enum value_type {
    NUMBER,
    CONDITION,
    TEXT
};

struct binding {
    const struct rules *rules;
    size_t n_figures; /* that may be used */
    bool on_host;
    struct js_error *error;
};

static int figure_index(const struct rules *rules, const char *name)
{
    for (size_t i = 0; i < rules->figures.count; i++)
        if (text_equal(rules->figures.items[i].public.name, name))
            return (int)i;
    return -1;
}

static int fact_index(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (text_equal(facts[i].name, name))
            return (int)i;
    return -1;
}

const char *rules_unit(const struct rules *rules, const struct formula *node)
{
    if (node->kind != FORMULA_NAME)
        return "";
    if (node->meaning == NAMES_METRIC)
        return rules->definitions->metrics.items[node->index].public.unit;
    return node->meaning == NAMES_FIGURE ? rules->figures.items[node->index].public.unit
                                         : facts[node->index].unit;
}

static int say_no_name(struct binding binding, const char *name)
{
    const struct rules *rules = binding.rules;
    struct suggestions suggestions = {.wanted = name};
    char nearest[700];
    for (size_t i = 0; i < rules->definitions->metrics.count; i++)
        suggestions_offer(&suggestions, rules->definitions->metrics.items[i].public.name);
    for (size_t i = 0; i < binding.n_figures; i++)
        suggestions_offer(&suggestions, rules->figures.items[i].public.name);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        suggestions_offer(&suggestions, facts[i].name);
    return error_set(binding.error, EINVAL, "'%s' is no metric, fact or earlier figure%s", name,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}

static int bind_name(struct binding binding, struct formula *node)
{
    const struct rules *rules = binding.rules;
    node->meaning = NAMES_FACT;
    if ((node->index = fact_index(node->name)) >= 0)
        return 0;
    node->meaning = NAMES_METRIC;
    if ((node->index = metric_index(rules->definitions, node->name)) >= 0)
        return 0;
    node->meaning = NAMES_FIGURE;
    node->index = figure_index(rules, node->name);
    return node->index >= 0 && (size_t)node->index < binding.n_figures &&
                   rules->figures.items[node->index].formula
               ? 0
               : say_no_name(binding, node->name);
}

static int bind_node(struct binding binding, struct formula *node, enum value_type wanted);

static int bind_history(struct binding binding, struct formula *node)
{
    const struct definitions *definitions = binding.rules->definitions;
    int result = bind_node(binding, node->left, NUMBER);
    if (!result && (node->left->kind != FORMULA_NAME || node->left->meaning != NAMES_METRIC ||
                    !definitions->metrics.items[node->left->index].public.over_time))
        result = error_set(binding.error, EINVAL, "%s() needs a metric that has values over time",
                           node->name);
    return result < 0 || !node->right ? result : bind_node(binding, node->right, NUMBER);
}

static int bind_call(struct binding binding, struct formula *node)
{
    node->meaning = function_meaning(node->name);
    for (size_t i = 0; i < COUNT_OF(rule_functions); i++)
        if (text_equal(rule_functions[i], node->name))
            node->meaning = COUNT_HOSTS + (int)i;
    if (node->meaning < 0 || node->meaning == OVER_HOSTS_SPREAD)
        return error_set(binding.error, EINVAL, "rules have no function '%s'", node->name);
    bool of_two = node->meaning == EITHER || picks_of_two(node);
    if ((of_two || node->meaning == STALLED_FOR) != (node->right != NULL))
        return error_set(binding.error, EINVAL, "%s() needs %s", node->name,
                         node->right ? "one argument" : "two arguments");
    if (of_two || node->meaning == ROUGHLY) {
        int result = bind_node(binding, node->left, NUMBER);
        return result < 0 || !node->right ? result : bind_node(binding, node->right, NUMBER);
    }
    if (reads_signal(node) != binding.on_host)
        return error_set(binding.error, EINVAL, "%s() %s lie inside sum, mean, min, max or count",
                         node->name, binding.on_host ? "cannot" : "must");
    if (reads_signal(node))
        return bind_signal(binding.rules->definitions, node, binding.error);
    if (node->meaning == BUSIEST || node->meaning == STALLED_FOR)
        return bind_history(binding, node);
    binding.on_host = true;
    return bind_node(binding, node->left, node->meaning == COUNT_HOSTS ? CONDITION : NUMBER);
}

static int bind_operands(struct binding binding, struct formula *node)
{
    enum value_type type = node->kind >= FORMULA_AND ? CONDITION : NUMBER;
    if ((node->kind == FORMULA_EQUAL || node->kind == FORMULA_UNEQUAL) &&
        (node->left->kind == FORMULA_TEXT || node->right->kind == FORMULA_TEXT))
        type = TEXT;
    int result = bind_node(binding, node->left, type);
    return result < 0 || !node->right ? result : bind_node(binding, node->right, type);
}

static int bind_node(struct binding binding, struct formula *node, enum value_type wanted)
{
    static const char *const type_names[] = {"a number", "a comparison", "text"};
    int result = node->kind == FORMULA_NAME   ? bind_name(binding, node)
                 : node->kind == FORMULA_CALL ? bind_call(binding, node)
                 : node->left                 ? bind_operands(binding, node)
                                              : 0;
    if (result < 0)
        return result;
    enum value_type type = formula_is_condition(node) ? CONDITION : is_text(node) ? TEXT : NUMBER;
    return type == wanted ? 0
                          : error_set(binding.error, EINVAL, "expected %s, and not %s",
                                      type_names[wanted], type_names[type]);
}

static int read_formula(struct rules *rules, const char *text, enum value_type type,
                        struct binding binding, const struct formula **formula)
{
    struct formula *parsed;
    int result = formula_parse(text, &rules->memory, &parsed, binding.error);
    *formula = parsed;
    return result < 0 ? result : bind_node(binding, parsed, type);
}

/*     {1.2 * memory_peak:B}     {cpu_usage < 0.02:hosts}     {state} */
static int read_blank(struct rules *rules, char *text, struct binding binding,
                      struct phrase *phrase)
{
    const char *formula = strsep(&text, ":");
    binding.on_host = text && text_equal(text, "hosts");
    enum value_type type = binding.on_host                          ? CONDITION
                           : fact_index(formula) >= FIRST_TEXT_FACT ? TEXT
                                                                    : NUMBER;
    int result = read_formula(rules, formula, type, binding, &phrase->formula);
    if (!result)
        phrase->unit = text ? text : rules_unit(rules, phrase->formula);
    return result;
}

static int read_phrases(struct rules *rules, const char *value, struct binding binding,
                        const struct phrase **first)
{
    char *text = arena_strdup(&rules->memory, value);
    struct phrase *phrase = arena_alloc(&rules->memory, 1, sizeof *phrase);
    for (*first = phrase; text && phrase; phrase = phrase->next) {
        phrase->text = strsep(&text, "{");
        if (!text)
            return 0;
        char *blank = strsep(&text, "}");
        int result = text ? read_blank(rules, blank, binding, phrase)
                          : error_set(binding.error, EINVAL, "a '{' has no '}'");
        if (result < 0)
            return result;
        phrase->next = arena_alloc(&rules->memory, 1, sizeof *phrase);
    }
    return error_no_memory(binding.error);
}

static struct rule *rule_named(struct rules *rules, const char *name)
{
    for (size_t i = 0; i < rules->list.count; i++)
        if (text_equal(rules->list.items[i].public.name, name))
            return &rules->list.items[i];
    struct rule fresh = {{arena_strdup(&rules->memory, name), "", "", "", "", "", ""},
                         .follows = "",
                         .enabled = true};
    return fresh.public.name && ARRAY_PUSH(rules->list, fresh)
               ? &rules->list.items[rules->list.count - 1]
               : NULL;
}

static int read_rule_entry(struct rules *rules, struct rule *rule, const char *key,
                           const char *value, struct js_error *error)
{
    struct binding binding = {rules, rules->figures.count, false, error};
    if (text_equal(key, "when"))
        return read_formula(rules, rule->public.when = value, CONDITION, binding, &rule->when);
    if (text_equal(key, "core_hours"))
        return read_formula(rules, rule->public.core_hours = value, NUMBER, binding,
                            &rule->core_hours);
    if (text_equal(key, "message"))
        return read_phrases(rules, rule->public.message = value, binding, &rule->message);
    if (text_equal(key, "advice"))
        return read_phrases(rules, rule->public.advice = value, binding, &rule->advice);
    if (text_equal(key, "enabled"))
        return read_yes_or_no(value, &rule->enabled, error);
    if (text_equal(key, "about"))
        rule->public.about = value;
    else if (text_equal(key, "follows"))
        rule->follows = value;
    else
        return error_set(
            error, EINVAL,
            "a rule has when, message, advice, core_hours, about, follows and enabled");
    return 0;
}

static int read_figure_entry(struct rules *rules, const char *name, const char *key,
                             const char *value, struct js_error *error)
{
    if (!formula_is_name(name) || fact_index(name) >= 0 ||
        metric_index(rules->definitions, name) >= 0)
        return error_set(error, EINVAL,
                         "a figure needs a name of its own, of letters, digits and _");
    if (figure_index(rules, name) < 0) {
        struct named_figure fresh = {
            {arena_strdup(&rules->memory, name), "", "", "", "", .label = ""}, NULL};
        if (!fresh.public.name || !ARRAY_PUSH(rules->figures, fresh))
            return error_no_memory(error);
    }
    size_t index = (size_t)figure_index(rules, name);
    struct named_figure *figure = &rules->figures.items[index];
    if (text_equal(key, "formula"))
        return read_formula(rules, figure->public.formula = value, NUMBER,
                            (struct binding){rules, index, false, error}, &figure->formula);
    if (!text_equal(key, "unit"))
        return error_set(error, EINVAL, "a figure has formula and unit");
    figure->public.unit = value;
    return 0;
}

static int read_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct rules *rules = context;
    const char *name, *value = arena_strdup(&rules->memory, entry->value);
    if (!value)
        return error_no_memory(error);
    if ((name = schema_section_name(entry, "figure")))
        return read_figure_entry(rules, name, entry->name, value, error);
    if (!(name = schema_section_name(entry, "rule")))
        return error_set(error, EINVAL, "it must stand under [rule NAME] or [figure NAME]");
    struct rule *rule = rule_named(rules, name);
    return rule ? read_rule_entry(rules, rule, entry->name, value, error) : error_no_memory(error);
}

/* It stops counting soon after the limit. */
static size_t count_steps(const struct rules *rules, const struct formula *node, size_t count)
{
    if (!node || count > MOST_STEPS)
        return count;
    if (node->kind == FORMULA_NAME && node->meaning == NAMES_FIGURE)
        return count_steps(rules, rules->figures.items[node->index].formula, count + 1);
    return count_steps(rules, node->right, count_steps(rules, node->left, count + 1));
}

int rules_load(struct rules *rules, const struct definitions *definitions, const char *config_dir,
               struct js_error *error)
{
    rules->definitions = definitions;
    int result = schema_files_read("rules", config_dir, read_entry, rules, error);
    for (size_t i = 0; i < rules->figures.count && !result; i++)
        if (count_steps(rules, rules->figures.items[i].formula, 0) > MOST_STEPS)
            result = error_set(error, EINVAL, "%s/schemas/rules: [figure %s] takes over %d steps",
                               config_dir, rules->figures.items[i].public.name, MOST_STEPS);
    size_t kept = 0;
    for (size_t i = 0; i < rules->list.count && !result; i++) {
        const struct rule *rule = &rules->list.items[i];
        if (!rule->when || !rule->message)
            result = error_set(error, EINVAL,
                               "%s/schemas/rules: [rule %s] is no built-in rule, and has no %s",
                               config_dir, rule->public.name, rule->when ? "message" : "when");
        else if (rule->enabled)
            rules->list.items[kept++] = *rule;
    }
    rules->list.count = kept;
    return result;
}

void rules_free(struct rules *rules)
{
    free(rules->figures.items);
    free(rules->list.items);
    arena_free(&rules->memory);
    *rules = (struct rules){0};
}
