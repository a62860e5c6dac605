#include "reader/metrics/rules.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/metrics/rule_syntax.h"
#include "record/catalog.h"
#include "record/schema_files.h"

/* Figures may use each other, so a short file could otherwise take for ever to evaluate. */
enum {
    MOST_STEPS = 4096
};

enum rule_key {
    KEY_WHEN,
    KEY_MESSAGE,
    KEY_ADVICE,
    KEY_CORE_HOURS,
    KEY_GPU_HOURS,
    KEY_ABOUT,
    KEY_FOLLOWS,
    KEY_FOR,
    KEY_STEP,
    KEY_HOST,
    KEY_TIME,
    KEY_RESOURCES,
    KEY_ENABLED,
    KEY_REPLACEABLE,
    N_RULE_KEYS
};

static const char *const rule_keys[N_RULE_KEYS] = {
    "when", "message", "advice", "core_hours", "gpu_hours", "about",   "follows",
    "for",  "step",    "host",   "time",       "resources", "enabled", "replaceable"};

static struct rule *find_rule(struct rules *rules, const char *name)
{
    for (size_t i = rules->list.count; i-- > 0;)
        if (text_equal(rules->list.items[i].public.name, name))
            return &rules->list.items[i];
    return NULL;
}

/* A site's lines for a replaceable rule go into a copy of it, until it is known whether they are a
 * whole rule. */
static struct rule *rule_named(struct rules *rules, const char *name)
{
    struct rule *known = find_rule(rules, name);
    if (known && !(rules->is_site && known->is_replaceable))
        return known;
    struct rule fresh = {{arena_strdup(&rules->memory, name), "", "", "", "", "", "", ""},
                         .follows = "",
                         .enabled = true};
    if (known) {
        fresh = *known;
        fresh.is_replaceable = false;
        fresh.given = 0;
    }
    return fresh.public.name && ARRAY_PUSH(rules->list, fresh)
               ? &rules->list.items[rules->list.count - 1]
               : NULL;
}

static int read_scope(const char *value, enum rule_scope *scope, struct js_error *error)
{
    static const char *const names[] = {"job", "step", "rank", "kill"};
    for (*scope = FOR_JOB; *scope < COUNT_OF(names); ++*scope)
        if (text_equal(value, names[*scope]))
            return 0;
    return error_set(error, EINVAL, "it must be job, step, rank or kill");
}

static int read_resources(const char *value, const char **resources, struct js_error *error)
{
    *resources = value;
    for (size_t length; *(value += strspn(value, " ")); value += length) {
        char word[16];
        length = strcspn(value, " ");
        snprintf(word, sizeof word, "%.*s", (int)length, value);
        if (!catalog_matches("cpu gpu memory time", word))
            return error_set(error, EINVAL, "'%s' is not cpu, gpu, memory or time", word);
    }
    return 0;
}

static int read_rule_value(struct rules *rules, struct rule *rule, enum rule_key key,
                           const char *value, struct js_error *error)
{
    struct binding binding = {rules, rules->figures.count, false, error};
    struct js_rule *public = &rule->public;
    switch (key) {
    case KEY_WHEN:
        return rule_read_formula(rules, public->when = value, CONDITION, binding, &rule->when);
    case KEY_MESSAGE:
        return rule_read_phrases(rules, public->message = value, binding, &rule->message);
    case KEY_ADVICE:
        return rule_read_phrases(rules, public->advice = value, binding, &rule->advice);
    case KEY_CORE_HOURS:
        return rule_read_formula(rules, public->core_hours = value, NUMBER, binding,
                                 &rule->core_hours);
    case KEY_GPU_HOURS:
        return rule_read_formula(rules, public->gpu_hours = value, NUMBER, binding,
                                 &rule->gpu_hours);
    case KEY_ABOUT:
        public
        ->about = value;
        return 0;
    case KEY_FOR:
        return read_scope(value, &rule->scope, error);
    case KEY_STEP:
        return rule_read_formula(rules, value, CONDITION, binding, &rule->step);
    case KEY_HOST:
        binding.on_host = true;
        return rule_read_formula(rules, value, CONDITION, binding, &rule->host);
    case KEY_TIME:
        return rule_read_formula(rules, value, NUMBER, binding, &rule->time);
    case KEY_RESOURCES:
        return read_resources(value, &public->resources, error);
    case KEY_FOLLOWS:
        rule->follows = value;
        return 0;
    default:
        return read_yes_or_no(value, key == KEY_ENABLED ? &rule->enabled : &rule->is_replaceable,
                              error);
    }
}

static int read_rule_entry(struct rules *rules, const char *name, const char *key,
                           const char *value, struct js_error *error)
{
    struct rule *rule = rule_named(rules, name);
    if (!rule)
        return error_no_memory(error);
    for (enum rule_key i = 0; i < (rules->is_site ? KEY_REPLACEABLE : N_RULE_KEYS); i++) {
        if (text_equal(key, rule_keys[i])) {
            rule->given |= 1U << i;
            return read_rule_value(rules, rule, i, value, error);
        }
    }
    return error_set(error, EINVAL,
                     "a rule has when, message, advice, core_hours, gpu_hours, about, follows, "
                     "for, step, host, time, resources and enabled");
}

/* A whole rule stays where the site has it, with only its own lines. Any other copy goes back. */
static void settle_copy(struct rule *built_in, struct rule *copy)
{
    unsigned given = copy->given;
    if (!(given & 1U << KEY_WHEN) || !(given & 1U << KEY_MESSAGE)) {
        *built_in = *copy;
        copy->enabled = false;
        return;
    }
    built_in->enabled = false;
    struct js_rule *public = &copy->public;
    const char **texts[] = {[KEY_ADVICE] = &public->advice,
                            &public->core_hours,
                            &public->gpu_hours,
                            &public->about,
                            &copy->follows};
    for (enum rule_key key = KEY_ADVICE; key <= KEY_FOLLOWS; key++)
        *texts[key] = given & 1U << key ? *texts[key] : "";
    public->resources = given & 1U << KEY_RESOURCES ? public->resources : "";
    copy->advice = *public->advice ? copy->advice : NULL;
    copy->core_hours = *public->core_hours ? copy->core_hours : NULL;
    copy->gpu_hours = *public->gpu_hours ? copy->gpu_hours : NULL;
    copy->scope = given & 1U << KEY_FOR ? copy->scope : FOR_JOB;
    copy->step = given & 1U << KEY_STEP ? copy->step : NULL;
    copy->host = given & 1U << KEY_HOST ? copy->host : NULL;
    copy->time = given & 1U << KEY_TIME ? copy->time : NULL;
}

static struct named_figure *figure_named(struct rules *rules, const char *name)
{
    int index = figure_index(rules, name);
    if (index >= 0 && !(rules->is_site && rules->figures.items[index].is_internal))
        return &rules->figures.items[index];
    struct named_figure fresh = {{arena_strdup(&rules->memory, name), "", "", "", "", .label = ""},
                                 .cases = NULL};
    return fresh.public.name && ARRAY_PUSH(rules->figures, fresh)
               ? &rules->figures.items[rules->figures.count - 1]
               : NULL;
}

/* Each section is one more case, which is tried before those that there are. */
static int read_figure_entry(struct rules *rules, const char *name, const char *key,
                             const char *value, struct js_error *error)
{
    if (!formula_is_name(name))
        return error_set(error, EINVAL, "a figure's name has only letters, digits and _");
    struct named_figure *figure = figure_named(rules, name);
    if (!figure)
        return error_no_memory(error);
    if (!rules->is_site && text_equal(key, "internal"))
        return read_yes_or_no(value, &figure->is_internal, error);
    if (text_equal(key, "unit")) {
        figure->public.unit = value;
        return 0;
    }
    if (!text_equal(key, "formula") && !text_equal(key, "when"))
        return error_set(error, EINVAL, "a figure has formula, unit and when");
    struct figure_case fresh = {.next = figure->cases};
    if (!rules->has_case && !(figure->cases = arena_copy(&rules->memory, &fresh, 1, sizeof fresh)))
        return error_no_memory(error);
    rules->has_case = true;
    figure->is_of_site = rules->is_site;
    struct figure_case *one = figure->cases;
    struct binding binding = {rules, (size_t)(figure - rules->figures.items), false, error};
    return *key == 'w'
               ? rule_read_formula(rules, one->when_text = value, CONDITION, binding, &one->when)
               : rule_read_formula(rules, one->formula_text = value, NUMBER, binding,
                                   &one->formula);
}

static int read_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct rules *rules = context;
    const char *name, *value = arena_strdup(&rules->memory, entry->value);
    if (!value)
        return error_no_memory(error);
    rules->has_case &= !entry->opens_section;
    if ((name = schema_section_name(entry, "figure")))
        return read_figure_entry(rules, name, entry->name, value, error);
    if ((name = schema_section_name(entry, "rule")))
        return read_rule_entry(rules, name, entry->name, value, error);
    return error_set(error, EINVAL, "it must stand under [rule NAME] or [figure NAME]");
}

static size_t count_case_steps(const struct rules *rules, const struct figure_case *one,
                               size_t count);

/* It stops counting soon after the limit. */
static size_t count_steps(const struct rules *rules, const struct formula *node, size_t count)
{
    if (!node || count > MOST_STEPS)
        return count;
    if (node->kind == FORMULA_NAME && node->meaning == NAMES_FIGURE)
        return count_case_steps(rules, rules->figures.items[node->index].cases, count + 1);
    return count_steps(rules, node->right, count_steps(rules, node->left, count + 1));
}

static size_t count_case_steps(const struct rules *rules, const struct figure_case *one,
                               size_t count)
{
    for (; one; one = one->when ? one->next : NULL)
        count = count_steps(rules, one->formula, count_steps(rules, one->when, count));
    return count;
}

static const char *spell_cases(struct arena *memory, const struct figure_case *one)
{
    if (!one || !one->when)
        return one ? one->formula_text : "unknown";
    const char *rest = spell_cases(memory, one->next);
    return rest ? arena_printf(memory, "%s when %s; else %s", one->formula_text, one->when_text,
                               rest)
                : NULL;
}

static int finish_figure(struct rules *rules, struct named_figure *figure, const char *config_dir,
                         struct js_error *error)
{
    for (const struct figure_case *one = figure->cases; one; one = one->next)
        if (!one->formula)
            return error_set(error, EINVAL,
                             "%s/schemas/rules: [figure %s] has when, but no formula", config_dir,
                             figure->public.name);
    if (count_case_steps(rules, figure->cases, 0) > MOST_STEPS)
        return error_set(error, EINVAL, "%s/schemas/rules: [figure %s] takes over %d steps",
                         config_dir, figure->public.name, MOST_STEPS);
    return (figure->public.formula = spell_cases(&rules->memory, figure->cases))
               ? 0
               : error_no_memory(error);
}

int rules_load(struct rules *rules, const struct definitions *definitions, const char *config_dir,
               struct js_error *error)
{
    rules->definitions = definitions;
    int result = schema_files_read("rules", NULL, read_entry, rules, error);
    rules->is_site = true;
    if (!result)
        result = schema_site_files_read("rules", config_dir, read_entry, rules, error);
    for (size_t i = 0; i < rules->figures.count && !result; i++)
        result = finish_figure(rules, &rules->figures.items[i], config_dir, error);
    size_t kept = 0;
    for (size_t i = 0; i < rules->list.count && !result; i++) {
        struct rule *rule = &rules->list.items[i];
        if (rule->is_replaceable && find_rule(rules, rule->public.name) != rule)
            settle_copy(rule, find_rule(rules, rule->public.name));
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
