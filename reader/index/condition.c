#include "reader/index/condition.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "reader/metrics/definitions.h"

#define FIGURE(column) "CASE WHEN " HAS_FIGURES " THEN " column " END"

static const struct {
    const char *name, *sql;
} fields[N_FIELDS] = {
    [FIELD_JOB] = {"job", "job"},
    [FIELD_USER] = {"user", "user"},
    [FIELD_ACCOUNT] = {"account", "account"},
    [FIELD_PARTITION] = {"partition", "\"partition\""},
    [FIELD_STATE] = {"state", "state"},
    [FIELD_CLUSTER] = {"cluster", "ifnull(cluster, :cluster)"},
    [FIELD_HOST] = {"host", "host"},
    [FIELD_NAME] = {"name", "name"},
    [FIELD_EXIT_CODE] = {"exit_code", "exit_code"},
    [FIELD_PROGRAM] = {"program", "program"},
    [FIELD_APPLICATION] = {"application", "application(program)"},
    [FIELD_RUN] = {"run", "CASE WHEN :has_view THEN own_number ELSE number END"},
    [FIELD_START] = {"start", "CASE WHEN has_start THEN time / 1e9 END"},
    [FIELD_END] = {"end", "CASE WHEN has_start THEN (time + length) / 1e9 END"},
    [FIELD_SUBMIT] = {"submit", "submit"},
    [FIELD_WAIT] = {"wait", "(began - submit)"},
    [FIELD_ELAPSED] = {"elapsed", "ifnull(CASE WHEN running_until <= :now THEN elapsed END, CASE "
                                  "WHEN has_start THEN length / 1e9 END)"},
    [FIELD_TIME_LIMIT] = {"time_limit", "time_limit"},
    [FIELD_NODES] = {"nodes", "ifnull(nodes, nullif(hosts, 0))"},
    [FIELD_HOSTS] = {"hosts", "hosts"},
    [FIELD_CORES] = {"cores", "ifnull(cores, " FIGURE("nullif(sampled_cores, 0)") ")"},
    [FIELD_GPU_COUNT] = {"gpu_count", "gpu_count"},
    [FIELD_MEMORY_REQUEST] = {"memory_request", "memory_request"},
    [FIELD_FINDINGS] = {"findings", "CASE WHEN hosts THEN " FIGURE("findings") " END"},
    [FIELD_WASTE] = {"waste", "CASE WHEN hosts THEN " FIGURE("waste") " END"},
};

const char *field_sql(enum field field)
{
    return fields[field].sql;
}

int field_find(const struct js_archive *archive, const char *name, struct js_error *error)
{
    struct suggestions suggestions = {.wanted = name};
    char nearest[700];
    for (int i = 0; i < N_FIELDS; i++) {
        if (strcasecmp(name, fields[i].name) == 0)
            return i;
        suggestions_offer(&suggestions, fields[i].name);
    }
    for (size_t i = 0; i < archive->definitions->metrics.count; i++) {
        const struct js_metric_definition *metric = &archive->definitions->metrics.items[i].public;
        if (strcasecmp(name, metric->name) == 0)
            return N_FIELDS + (int)i;
        suggestions_offer(&suggestions, metric->name);
    }
    return error_set(error, EINVAL, "there is no fact or metric '%s'%s", name,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}

bool field_needs_summary(int field)
{
    return field >= FIELD_FINDINGS || field == FIELD_CORES || field == FIELD_PROGRAM ||
           field == FIELD_APPLICATION;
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
