#include "reader/index/query.h"

#include <stdlib.h>

#include "reader/index/rows.h"

#include "reader/summaries/fingerprint.h"

enum row_test {
    TEST_HOSTS,
    TEST_NODE_LIST,
    TEST_NAME
};

void query_add(struct query *query, const char *sql)
{
    sqlite3_str_appendall(query->sql, sql);
}

/* A run that is running lasts until now, and its row is watched for at least as long. */
static int64_t earliest_watch(const struct query *query)
{
    int64_t since = query->filter->period.since - 2 * NS_PER_SECOND;
    return query->filter->hides_ended && query->index->now > since ? query->index->now : since;
}

bool query_start(struct query *query, const struct layer *layer)
{
    int64_t first = query->filter->is_clipped ? layer->watch.since : layer->times.since;
    if (!layer->n_runs || !layer->ranges[ITEM_JOB].n_live || first > query->filter->period.until ||
        layer->watch.until < earliest_watch(query) || !index_is_good(query->index))
        return false;
    int64_t array = query->filter->array;
    if (array &&
        (array < layer->ranges[ITEM_JOB].lowest || array > layer->ranges[ITEM_JOB].highest))
        return false;
    query->layer = layer;
    query->numbers.count = 0;
    query->sql = sqlite3_str_new(NULL);
    query_add(query, "SELECT ");
    return true;
}

void query_add_field(struct query *query, int field)
{
    int column =
        field < N_FIELDS ? -1 : rows_metric_column(query->index, (size_t)(field - N_FIELDS));
    if (column >= 0 && (size_t)column < query->layer->n_metrics)
        sqlite3_str_appendf(query->sql, "CASE WHEN " HAS_FIGURES " THEN m%d END", column);
    else
        query_add(query, field < N_FIELDS ? field_sql((enum field)field) : "NULL");
}

/* SQL's NULL is what an unknown value should be: only `and` and `or` can make it not matter. */
static void add_formula(struct query *query, const struct formula *node)
{
    static const char *const operators[] = {[FORMULA_ADD] = " + ",
                                            [FORMULA_SUBTRACT] = " - ",
                                            [FORMULA_MULTIPLY] = " * 1.0 * ",
                                            [FORMULA_DIVIDE] = " * 1.0 / ",
                                            [FORMULA_LESS] = " < ",
                                            [FORMULA_LESS_OR_EQUAL] = " <= ",
                                            [FORMULA_GREATER] = " > ",
                                            [FORMULA_GREATER_OR_EQUAL] = " >= ",
                                            [FORMULA_EQUAL] = " = ",
                                            [FORMULA_UNEQUAL] = " != ",
                                            [FORMULA_AND] = " AND ",
                                            [FORMULA_OR] = " OR "};
    if (node->kind == FORMULA_NAME) {
        query_add_field(query, node->meaning);
    } else if (node->kind == FORMULA_TEXT) {
        sqlite3_str_appendf(query->sql, "%Q", node->name);
    } else if (node->kind == FORMULA_NUMBER) {
        sqlite3_str_appendf(query->sql, ":n%d", (int)query->numbers.count);
        index_note_memory(query->index, ARRAY_PUSH(query->numbers, node->number));
    } else {
        /* A long chain of `or` would otherwise be too deep for the parser. */
        bool is_chain = node->left->kind == node->kind && node->kind != FORMULA_NOT;
        query_add(query, node->kind == FORMULA_NOT ? "NOT (" : is_chain ? "" : "(");
        add_formula(query, node->left);
        query_add(query, is_chain ? "" : ")");
        if (node->kind == FORMULA_NOT)
            return;
        bool of_state = node->left->kind == FORMULA_NAME && node->left->meaning == FIELD_STATE;
        if (formula_is_condition(node) && node->kind < FORMULA_AND)
            query_add(query, of_state ? " COLLATE NOCASE" : " COLLATE version");
        sqlite3_str_appendf(query->sql, "%s(", operators[node->kind]);
        add_formula(query, node->right);
        query_add(query, ")");
    }
}

void query_add_where(struct query *query)
{
    query_add(query, "(");
    if (query->filter->where)
        add_formula(query, query->filter->where);
    query_add(query, query->filter->where ? ")" : "1)");
}

/* A run that only touches the period at one of its ends has no time in it. */
static void add_clipped_period(struct query *query)
{
    const struct period *period = &query->filter->period;
    long long since = period->since / NS_PER_SECOND;
    if (period->until != INT64_MAX)
        sqlite3_str_appendf(query->sql, " AND " CHARGED_FROM " BETWEEN 1 AND %lld - 1e-6",
                            (long long)(period->until / NS_PER_SECOND) + 1);
    if (period->since > query->layer->watch.since)
        sqlite3_str_appendf(query->sql,
                            " AND watch_until >= %lld AND (" CHARGED_UNTIL
                            " > %lld OR " CHARGED_FROM " >= %lld)",
                            (long long)earliest_watch(query), since, since);
}

static void add_period(struct query *query)
{
    const struct filter *filter = query->filter;
    const struct layer *layer = query->layer;
    long long since = filter->period.since, until = filter->period.until;
    if (until < layer->times.until)
        sqlite3_str_appendf(query->sql, " AND time <= %lld", until);
    if (until != INT64_MAX && !layer->times.since)
        query_add(query, " AND time");
    if (earliest_watch(query) > layer->times.since)
        sqlite3_str_appendf(query->sql, " AND watch_until >= %lld",
                            (long long)earliest_watch(query));
    if (since > layer->times.since)
        sqlite3_str_appendf(query->sql,
                            " AND (time + length >= %lld OR running_until > :now AND %d)", since,
                            filter->now >= since);
}

static void add_sets(struct query *query)
{
    for (enum filter_set set = 0; set < FILTER_HOST; set++) {
        const struct names *names = &query->filter->sets[set];
        if (names->list.count)
            sqlite3_str_appendf(
                query->sql, " AND %s IN ",
                set == FILTER_STATE
                    ? "ifnull(state, CASE WHEN running_until > :now THEN 'RUNNING' END)"
                    : field_sql(FIELD_USER + set));
        for (size_t i = 0; i < names->list.count; i++)
            sqlite3_str_appendf(query->sql, "%s%Q%s", i ? "," : "(", names->list.items[i],
                                i + 1 < names->list.count ? "" : ")");
    }
    if (query->filter->sets[FILTER_HOST].list.count)
        sqlite3_str_appendf(query->sql,
                            " AND (passes(%d, host, other_hosts) OR passes(%d, node_list, NULL))",
                            TEST_HOSTS, TEST_NODE_LIST);
}

/* Each term starts with a column that has an index. */
static void add_owner(struct query *query, const char *stated, const char *proven, const char *name,
                      const char *cluster)
{
    for (int is_proven = 0; is_proven <= query->view->needs_proof; is_proven++) {
        if (is_proven)
            sqlite3_str_appendf(query->sql, " OR %s = %Q AND %s != ''", proven, name, proven);
        else
            sqlite3_str_appendf(query->sql, "%s = %Q AND user NOTNULL", stated, name);
        if (!is_proven && query->view->needs_proof)
            sqlite3_str_appendf(query->sql, " AND %s ISNULL", proven);
        if (*cluster)
            sqlite3_str_appendf(query->sql, " AND %s = %Q", field_sql(FIELD_CLUSTER), cluster);
    }
}

/* As view_shows. */
static void add_view(struct query *query)
{
    const struct view *view = query->view;
    if (view->cluster)
        sqlite3_str_appendf(query->sql, " AND %s = %Q", field_sql(FIELD_CLUSTER), view->cluster);
    if (!view->user)
        return;
    query_add(query, " AND (");
    add_owner(query, "user", "owner", view->user, "");
    for (const char *const *pair = view->accounts; pair && *pair; pair += 2) {
        query_add(query, " OR ");
        add_owner(query, "account", "owner_account", pair[1], pair[0]);
    }
    query_add(query, ")");
}

void query_add_from(struct query *query)
{
    query_add(query, query->layer->n_dead ? " FROM runs WHERE live(item)" : " FROM runs WHERE 1");
    add_view(query);
    if (query->filter->is_clipped)
        add_clipped_period(query);
    else
        add_period(query);
    if (query->filter->hides_ended)
        query_add(query, " AND running_until > :now");
    if (query->filter->hides_running)
        query_add(query, " AND running_until <= :now");
    add_sets(query);
    if (query->filter->array)
        sqlite3_str_appendf(query->sql, " AND array_id = %lld", (long long)query->filter->array);
    if (query->filter->patterns.count)
        sqlite3_str_appendf(query->sql, " AND passes(%d, name, job)", TEST_NAME);
}

static int stop_if_listed(void *context, const char *host, struct js_error *error)
{
    (void)error;
    return names_find(context, host) >= 0 ? -EEXIST : 0;
}

static bool test_row(void *context, int what, const char *text, const char *more)
{
    const struct query *query = context;
    struct index *index = query->index;
    void *hosts = (void *)&query->filter->sets[FILTER_HOST];
    if (what != TEST_NAME)
        return what == TEST_HOSTS ? row_has_host(index, text, more, NULL, stop_if_listed, hosts)
                                  : row_has_host(index, NULL, NULL, text, stop_if_listed, hosts);
    int result =
        index_has_time(index) ? filter_matches_name(query->filter, text, more, &index->cause) : 0;
    return index_note(index, result) && result;
}

static void bind_parameters(const struct query *query, sqlite3_stmt *statement)
{
    struct index *index = query->index;
    int rules = sqlite3_bind_parameter_index(statement, ":rules");
    if (rules && index_note_memory(index, rules_fingerprint(index->archive)))
        sqlite3_bind_int64(statement, rules, (int64_t)rules_fingerprint(index->archive));
    sqlite3_bind_int64(statement, sqlite3_bind_parameter_index(statement, ":now"), index->now);
    sqlite3_bind_int(statement, sqlite3_bind_parameter_index(statement, ":has_view"),
                     query->view->user || query->view->cluster);
    sqlite3_bind_text(statement, sqlite3_bind_parameter_index(statement, ":cluster"),
                      index->archive->cluster, -1, NULL);
    for (size_t i = 0; i < query->numbers.count; i++) {
        char name[32];
        sqlite3_snprintf(sizeof name, name, ":n%d", (int)i);
        sqlite3_bind_double(statement, sqlite3_bind_parameter_index(statement, name),
                            query->numbers.items[i]);
    }
}

sqlite3_stmt *query_prepare(struct query *query, struct layer *layer)
{
    struct index *index = query->index;
    char *sql = sqlite3_str_finish(query->sql);
    sqlite3 *database = index_open_layer(index, layer);
    sqlite3_stmt *statement = NULL;
    int code = !database ? SQLITE_OK
               : sql     ? sqlite3_prepare_v2(database, sql, -1, &statement, NULL)
                         : SQLITE_NOMEM;
    if (code == SQLITE_ERROR)
        index_note(index, error_set(&index->cause, EINVAL, "the filter is too involved: %s",
                                    sqlite3_errmsg(database)));
    if (index_note_sql(index, code)) {
        layer->file->test = test_row;
        layer->file->test_context = query;
        bind_parameters(query, statement);
    }
    sqlite3_free(sql);
    free(query->numbers.items);
    query->numbers.items = NULL;
    query->numbers.count = query->numbers.capacity = 0;
    return statement;
}

struct period query_recent_period(const struct index *index, int64_t until, int64_t days,
                                  size_t most_runs)
{
    for (;; days /= 2) {
        struct period period = {until > days * NS_PER_DAY ? until - days * NS_PER_DAY : 1, until};
        double n_runs = 0;
        for (size_t i = 0; i < index->manifest.layers.count; i++) {
            const struct layer *layer = index->manifest.layers.items[i];
            n_runs +=
                layer->n_runs && periods_touch(layer->times, period)
                    ? (double)layer->n_runs * (1 - (double)layer->n_dead / (double)layer->n_items)
                    : 0;
        }
        if (n_runs <= (double)most_runs || days < 4)
            return period;
    }
}
