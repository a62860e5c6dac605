#include "reader/metrics/rule_syntax.h"

#include "base/text.h"

static const struct {
    const char *name, *unit;
} facts[] = {
    [FACT_CORES] = {"cores", ""},
    [FACT_PHYSICAL_CORES] = {"physical_cores", ""},
    [FACT_NODE_CPUS] = {"node_cpus", ""},
    [FACT_CONFINED] = {"confined", ""},
    [FACT_WHOLE_NODES] = {"whole_nodes", ""},
    [FACT_MEMORY_REQUEST] = {"memory_request", "B"},
    [FACT_MEMORY_NEEDED] = {"memory_needed", "B"},
    [FACT_HOST_STALLED_TIME] = {"host_stalled_time", "s"},
    [FACT_ELAPSED] = {"elapsed", "s"},
    [FACT_SUSPENDED] = {"suspended", "s"},
    [FACT_SUSPENDED_IN_STALL] = {"suspended_in_stall", "s"},
    [FACT_TIME_LIMIT] = {"time_limit", "s"},
    [FACT_ARRAY_TASKS] = {"array_tasks", ""},
    [FACT_LARGE_TASKS] = {"large_tasks", ""},
    [FACT_TASK_TIME] = {"task_time", "s"},
    [FACT_NODES] = {"nodes", ""},
    [FACT_GPU_COUNT] = {"gpu_count", ""},
    [FACT_GPU_SECONDS] = {"gpu_seconds", "s"},
    [FACT_SAMPLES] = {"samples", ""},
    [FACT_BUSY_TASKS] = {"busy_tasks", ""},
    [FACT_RUNNING] = {"running", ""},
    [FACT_STEP_ELAPSED] = {"step_elapsed", "s"},
    [FACT_STEP_ALONE] = {"step_alone", "s"},
    [FACT_STEP_TIME_AFTER] = {"step_time_after", "s"},
    [FACT_STEP_BY_SRUN] = {"step_by_srun", ""},
    [FACT_STEP_HAS_MPIRUN] = {"step_has_mpirun", ""},
    [FACT_STEP_NODES] = {"step_nodes", ""},
    [FACT_STEP_RANKS] = {"step_ranks", ""},
    [FACT_STEP_PROCESSES] = {"step_processes", ""},
    [FACT_STEP_THREADS] = {"step_threads", ""},
    [FACT_STEP_BUSY_THREADS] = {"step_busy_threads", ""},
    [FACT_STEP_CPUS] = {"step_cpus", ""},
    [FACT_STEP_THREAD_CPUS] = {"step_thread_cpus", ""},
    [FACT_STEP_CPU_TIME] = {"step_cpu_time", "s"},
    [FACT_STEP_SYSTEM_TIME] = {"step_system_time", "s"},
    [FACT_STEP_CPU_WAIT] = {"step_cpu_wait", "s"},
    [FACT_STEP_IO_WAIT] = {"step_io_wait", "s"},
    [FACT_STEP_CALLS] = {"step_calls", ""},
    [FACT_STEP_BYTES] = {"step_bytes", "B"},
    [FACT_STEP_OOM_KILLS] = {"step_oom_kills", ""},
    [FACT_RANK_ELAPSED] = {"rank_elapsed", "s"},
    [FACT_RANK_BUSY_THREADS] = {"rank_busy_threads", ""},
    [FACT_RANK_THREAD_CPUS] = {"rank_thread_cpus", ""},
    [FACT_RANKS_ON_ITS_CPUS] = {"ranks_on_its_cpus", ""},
    [FACT_RANK_CPU_TIME] = {"rank_cpu_time", "s"},
    [FACT_RANK_CPU_WAIT] = {"rank_cpu_wait", "s"},
    [FACT_RANK_IO_WAIT] = {"rank_io_wait", "s"},
    [FACT_RANK_BYTES] = {"rank_bytes", "B"},
    [FACT_KILLED_AFTER] = {"killed_after", "s"},
    [FACT_KILLED_MEMORY] = {"killed_memory", "B"},
    [FACT_STEPS_ALIKE] = {"steps_alike", ""},
    [FACT_ONE_STEP] = {"one_step", ""},
    [FACT_PROGRAM] = {"program", ""},
    [FACT_STEP] = {"step", ""},
    [FACT_STEP_PROGRAM] = {"step_program", ""},
    [FACT_RANK] = {"rank", ""},
    [FACT_KILLED_PROGRAM] = {"killed_program", ""},
    [FIRST_SCHEDULER_FACT] = {"state", ""},
    {"cluster", ""},
    {"user", ""},
    {"account", ""},
    {"partition", ""},
    {"name", ""},
};

static const char *const rule_functions[] = {"count",       "busiest",   "busiest_at", "rise",
                                             "stalled_for", "lately",    "roughly",    "round_up",
                                             "where",       "sum_steps", "other_ranks"};

int figure_index(const struct rules *rules, const char *name)
{
    for (size_t i = rules->figures.count; i-- > 0;)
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

/* A site's own figures and metrics hide what is built in, so that new names break no site's rules.
 */
static int bind_name(struct binding binding, struct formula *node)
{
    const struct rules *rules = binding.rules;
    int metric = metric_index(rules->definitions, node->name);
    bool prefers_metric = rules->is_site && metric >= 0;
    node->meaning = NAMES_FIGURE;
    node->index = figure_index(rules, node->name);
    if (node->index >= 0 && (size_t)node->index < binding.n_figures &&
        rules->figures.items[node->index].cases &&
        (!prefers_metric || rules->figures.items[node->index].is_of_site))
        return 0;
    node->meaning = NAMES_FACT;
    if (!prefers_metric && (node->index = fact_index(node->name)) >= 0)
        return 0;
    node->meaning = NAMES_METRIC;
    node->index = metric;
    return node->index >= 0 ? 0 : say_no_name(binding, node->name);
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
    bool of_two = node->meaning == EITHER || node->meaning == WHERE || picks_of_two(node);
    if ((of_two || node->meaning == RISE || node->meaning == STALLED_FOR ||
         node->meaning == LATELY) != (node->right != NULL))
        return error_set(binding.error, EINVAL, "%s() needs %s", node->name,
                         node->right ? "one argument" : "two arguments");
    if (node->meaning == SUM_STEPS || node->meaning == OTHER_RANKS) {
        binding.on_host = false;
        return bind_node(binding, node->left, NUMBER);
    }
    if (of_two || node->meaning == ROUGHLY || node->meaning == ROUND_UP) {
        int result = bind_node(binding, node->left, node->meaning == WHERE ? CONDITION : NUMBER);
        return result < 0 || !node->right ? result : bind_node(binding, node->right, NUMBER);
    }
    if (reads_signal(node) != binding.on_host)
        return error_set(binding.error, EINVAL, "%s() %s lie inside sum, mean, min, max or count",
                         node->name, binding.on_host ? "cannot" : "must");
    if (reads_signal(node))
        return bind_signal(binding.rules->definitions, node, binding.error);
    if (reads_history(node))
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

int rule_read_formula(struct rules *rules, const char *text, enum value_type type,
                      struct binding binding, const struct formula **formula)
{
    struct formula *parsed;
    int result = formula_parse(text, &rules->memory, &parsed, binding.error);
    *formula = parsed;
    return result < 0 ? result : bind_node(binding, parsed, type);
}

static bool names_text(const struct rules *rules, const char *name)
{
    return fact_index(name) >= FIRST_TEXT_FACT && figure_index(rules, name) < 0 &&
           !(rules->is_site && metric_index(rules->definitions, name) >= 0);
}

/*     {1.2 * memory_peak:B}     {cpu_usage < 0.02:hosts}     {state}     {if nodes > 1} */
static int read_blank(struct rules *rules, char *text, struct binding binding,
                      struct phrase *phrase)
{
    bool is_else = text_starts(text, "else if ");
    if (is_else || text_starts(text, "if ")) {
        phrase->kind = is_else ? PHRASE_ELSE : PHRASE_IF;
        return rule_read_formula(rules, strstr(text, "if ") + 3, CONDITION, binding,
                                 &phrase->formula);
    }
    phrase->kind = text_equal(text, "else")     ? PHRASE_ELSE
                   : text_equal(text, "end")    ? PHRASE_END
                   : text_equal(text, "sbatch") ? PHRASE_SBATCH
                                                : PHRASE_BLANK;
    if (phrase->kind != PHRASE_BLANK)
        return 0;
    const char *formula = strsep(&text, ":");
    binding.on_host = text && text_equal(text, "hosts");
    enum value_type type = binding.on_host ? CONDITION : names_text(rules, formula) ? TEXT : NUMBER;
    int result = rule_read_formula(rules, formula, type, binding, &phrase->formula);
    if (!result)
        phrase->unit = text ? text : rules_unit(rules, phrase->formula);
    return result;
}

int rule_read_phrases(struct rules *rules, const char *value, struct binding binding,
                      const struct phrase **first)
{
    char *text = arena_strdup(&rules->memory, value);
    struct phrase *phrase = arena_alloc(&rules->memory, 1, sizeof *phrase);
    bool is_open = false;
    for (*first = phrase; text && phrase; phrase = phrase->next) {
        phrase->text = strsep(&text, "{");
        if (!text)
            return is_open ? error_set(binding.error, EINVAL, "an {if} has no {end}") : 0;
        char *blank = strsep(&text, "}");
        int result = text ? read_blank(rules, blank, binding, phrase)
                          : error_set(binding.error, EINVAL, "a '{' has no '}'");
        if (result < 0)
            return result;
        if (phrase->kind == PHRASE_IF && is_open)
            return error_set(binding.error, EINVAL, "an {if} cannot lie inside another");
        if ((phrase->kind == PHRASE_ELSE || phrase->kind == PHRASE_END) && !is_open)
            return error_set(binding.error, EINVAL, "{%s} has no {if} before it", blank);
        is_open = phrase->kind == PHRASE_IF || (is_open && phrase->kind != PHRASE_END);
        phrase->next = arena_alloc(&rules->memory, 1, sizeof *phrase);
    }
    return error_no_memory(binding.error);
}
