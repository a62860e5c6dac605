#include "reader/runs/condition.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"

/* Metrics are numbered after these. */
enum field {
    FIELD_JOB,
    FIELD_USER,
    FIELD_ACCOUNT,
    FIELD_PARTITION,
    FIELD_NAME,
    FIELD_STATE,
    FIELD_EXIT_CODE,
    FIELD_PROGRAM,
    FIELD_HOST,
    FIELD_RUN, /* from here on, numbers */
    FIELD_START,
    FIELD_END,
    FIELD_SUBMIT,
    FIELD_WAIT,
    FIELD_ELAPSED,
    FIELD_TIME_LIMIT,
    FIELD_NODES,
    FIELD_HOSTS,
    FIELD_CORES,
    FIELD_GPU_COUNT,
    FIELD_MEMORY_REQUEST,
    FIELD_FINDINGS,
    FIELD_WASTE,
    N_FIELDS
};

static const char *const field_names[N_FIELDS] = {
    [FIELD_JOB] = "job",
    [FIELD_USER] = "user",
    [FIELD_ACCOUNT] = "account",
    [FIELD_PARTITION] = "partition",
    [FIELD_NAME] = "name",
    [FIELD_STATE] = "state",
    [FIELD_EXIT_CODE] = "exit_code",
    [FIELD_PROGRAM] = "program",
    [FIELD_HOST] = "host",
    [FIELD_RUN] = "run",
    [FIELD_START] = "start",
    [FIELD_END] = "end",
    [FIELD_SUBMIT] = "submit",
    [FIELD_WAIT] = "wait",
    [FIELD_ELAPSED] = "elapsed",
    [FIELD_TIME_LIMIT] = "time_limit",
    [FIELD_NODES] = "nodes",
    [FIELD_HOSTS] = "hosts",
    [FIELD_CORES] = "cores",
    [FIELD_GPU_COUNT] = "gpu_count",
    [FIELD_MEMORY_REQUEST] = "memory_request",
    [FIELD_FINDINGS] = "findings",
    [FIELD_WASTE] = "waste",
};

int field_find(const struct js_archive *archive, const char *name, struct js_error *error)
{
    struct suggestions suggestions = {.wanted = name};
    const struct js_metric_definition *metric;
    char nearest[700];
    for (int i = 0; i < N_FIELDS; i++) {
        if (strcasecmp(name, field_names[i]) == 0)
            return i;
        suggestions_offer(&suggestions, field_names[i]);
    }
    for (int i = 0; (metric = js_archive_metric(archive, (size_t)i)); i++) {
        if (strcasecmp(name, metric->name) == 0)
            return N_FIELDS + i;
        suggestions_offer(&suggestions, metric->name);
    }
    return error_set(error, EINVAL, "there is no fact or metric '%s'%s", name,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}

bool field_needs_summary(int field)
{
    return field >= FIELD_FINDINGS || field == FIELD_CORES;
}

static double numeric_fact(const struct outline *outline, enum field field)
{
    const char *text = outline_fact(outline, field_names[field]);
    double number;
    return text && text_to_double(text, &number) ? number : NAN;
}

static double seconds(int64_t time)
{
    return time ? (double)time / 1e9 : NAN;
}

static double or_else(double fact, double sampled)
{
    return isnan(fact) ? sampled : fact;
}

static double count_or_unknown(size_t count)
{
    return count ? (double)count : NAN;
}

/* Their core-hours overlap, so the waste is the largest. */
static double weigh_findings(const struct js_summary *summary, enum field field)
{
    size_t count = 0;
    double waste = 0;
    for (; js_summary_finding(summary, count); count++)
        waste = fmax(waste, js_summary_finding(summary, count)->core_hours);
    return field == FIELD_WASTE ? waste : (double)count;
}

static double number_of(enum field field, const struct subject *subject)
{
    const struct outline *outline = subject->outline;
    const struct js_run_info *run = &outline->info;
    switch (field) {
    case FIELD_RUN:
        return (double)run->number;
    case FIELD_START:
        return seconds(run->start);
    case FIELD_END:
        return seconds(run->end);
    case FIELD_WAIT:
        return seconds(outline->booking ? record_start(outline->booking) : run->start) -
               numeric_fact(outline, FIELD_SUBMIT);
    case FIELD_ELAPSED:
        return or_else(run->running ? NAN : numeric_fact(outline, field),
                       run->start ? (double)(run->end - run->start) / 1e9 : NAN);
    case FIELD_NODES:
        return or_else(numeric_fact(outline, field), count_or_unknown(run->n_hosts));
    case FIELD_HOSTS:
        return (double)run->n_hosts;
    case FIELD_CORES:
        return or_else(
            numeric_fact(outline, field),
            count_or_unknown(subject->summary ? js_summary_quality(subject->summary)->n_cores : 0));
    case FIELD_FINDINGS:
    case FIELD_WASTE:
        return subject->summary && run->n_hosts ? weigh_findings(subject->summary, field) : NAN;
    default:
        return numeric_fact(outline, field);
    }
}

struct field_value field_value(int field, const struct subject *subject)
{
    const struct outline *outline = subject->outline;
    struct field_value value = {.number = NAN};
    if (field == FIELD_JOB)
        value.text = outline->info.job;
    else if (field == FIELD_HOST)
        value.text = outline->info.n_hosts ? outline->spans->info.name : NULL;
    else if (field < FIELD_RUN)
        value.text = outline_fact(outline, field_names[field]);
    else if (field < N_FIELDS)
        value.number = number_of((enum field)field, subject);
    else if (subject->summary)
        value.number = js_summary_metric(subject->summary, (size_t)(field - N_FIELDS))->value;
    return value;
}

bool field_value_known(struct field_value value)
{
    return value.text || !isnan(value.number);
}

int field_value_order(struct field_value a, struct field_value b)
{
    if (a.text && b.text)
        return ORDER(strverscmp(a.text, b.text), 0);
    return ORDER(a.number, b.number);
}

static bool is_text(const struct formula *node)
{
    return node->kind == FORMULA_TEXT || (node->kind == FORMULA_NAME && node->meaning < FIELD_RUN);
}

static int resolve(const struct js_archive *archive, struct formula *node, bool *needs_summary,
                   struct js_error *error)
{
    if (node->kind == FORMULA_CALL)
        return error_set(error, EINVAL, "there is no function '%s'", node->name);
    if (node->kind == FORMULA_NAME) {
        node->meaning = field_find(archive, node->name, error);
        if (node->meaning == FIELD_HOST)
            return error_set(error, EINVAL, "a job has many hosts; use the filter by host");
        *needs_summary |= field_needs_summary(node->meaning);
        return node->meaning < 0 ? node->meaning : 0;
    }
    int result = node->left ? resolve(archive, node->left, needs_summary, error) : 0;
    if (result < 0 || !node->left || !node->right)
        return result;
    result = resolve(archive, node->right, needs_summary, error);
    bool compares = formula_is_condition(node);
    if (compares && is_text(node->left) && (result < 0 || !is_text(node->right)))
        return error_set(error, EINVAL, "%s is text, so put what it is compared with in quotes",
                         node->left->name);
    if (!result && (compares ? is_text(node->left) != is_text(node->right)
                             : is_text(node->left) || is_text(node->right)))
        return error_set(error, EINVAL, "'%s' is text, and not a number",
                         is_text(node->left) ? node->left->name : node->right->name);
    return result;
}

int condition_parse(const struct js_archive *archive, const char *text, struct arena *memory,
                    struct formula **condition, bool *needs_summary, struct js_error *error)
{
    int result = formula_parse(text, memory, condition, error);
    if (!result)
        result = resolve(archive, *condition, needs_summary, error);
    if (!result && !formula_is_condition(*condition))
        return error_set(error, EINVAL, "it compares nothing; write it as cpu_usage < 0.2");
    return result;
}

static struct field_value evaluate(const struct formula *node, const struct subject *subject)
{
    if (node->kind == FORMULA_NAME)
        return field_value(node->meaning, subject);
    if (node->kind == FORMULA_TEXT)
        return (struct field_value){NAN, node->name};
    if (node->kind == FORMULA_NUMBER)
        return (struct field_value){node->number, NULL};
    double a = evaluate(node->left, subject).number, b = evaluate(node->right, subject).number;
    double result = node->kind == FORMULA_ADD        ? a + b
                    : node->kind == FORMULA_SUBTRACT ? a - b
                    : node->kind == FORMULA_MULTIPLY ? a * b
                                                     : a / b;
    return (struct field_value){isfinite(result) ? result : NAN, NULL};
}

static enum truth compare(const struct formula *node, const struct subject *subject)
{
    struct field_value a = evaluate(node->left, subject), b = evaluate(node->right, subject);
    if (!field_value_known(a) || !field_value_known(b))
        return TRUTH_UNKNOWN;
    bool of_state = node->left->kind == FORMULA_NAME && node->left->meaning == FIELD_STATE;
    int order = of_state && a.text && b.text ? strcasecmp(a.text, b.text) : field_value_order(a, b);
    enum formula_kind kind = node->kind;
    bool holds = order == 0 ? kind == FORMULA_EQUAL || kind == FORMULA_LESS_OR_EQUAL ||
                                  kind == FORMULA_GREATER_OR_EQUAL
                 : order < 0 ? kind == FORMULA_UNEQUAL || kind == FORMULA_LESS ||
                                   kind == FORMULA_LESS_OR_EQUAL
                             : kind == FORMULA_UNEQUAL || kind == FORMULA_GREATER ||
                                   kind == FORMULA_GREATER_OR_EQUAL;
    return holds ? TRUTH_YES : TRUTH_NO;
}

enum truth condition_test(const struct formula *condition, const struct subject *subject)
{
    if (condition->kind == FORMULA_NOT)
        return TRUTH_YES - condition_test(condition->left, subject);
    if (condition->kind != FORMULA_AND && condition->kind != FORMULA_OR)
        return compare(condition, subject);
    enum truth a = condition_test(condition->left, subject),
               b = condition_test(condition->right, subject);
    return (condition->kind == FORMULA_AND) == (a < b) ? a : b;
}
