#include "serve/portal.h"

#include <stdlib.h>

#include "base/text.h"
#include "render/page/page.h"
#include "render/tables/overviews.h"

enum {
    MOST_ROWS = 10000,
    MOST_SEARCHED = 20000, /* runs, for those with one rule's finding */
    MOST_PLOTS = 16,
    MOST_PLOTTED_SAMPLES = 20000 /* of one job, on all its hosts */
};

int portal_index(struct request *request, struct js_error *error)
{
    (void)error;
    struct json json = portal_begin(request->out);
    json_text(&json, "notice", request->config->notice);
    json_open(&json, "viewer", '{');
    json_text(&json, "user", request->viewer.user);
    json_text(&json, "role", role_name(request->viewer.role));
    json_open(&json, "accounts", '[');
    for (const char *const *pair = request->viewer.accounts; *pair; pair += 2)
        json_text(&json, NULL, pair[1]);
    json_close(&json, ']');
    json_close(&json, '}');
    table_write_rules(&json, request->archive);
    page_end(&json, PAGE_PORTAL);
    return 0;
}

int portal_script(struct request *request, struct js_error *error)
{
    (void)error;
    page_write_script(request->out, PAGE_PORTAL);
    return 0;
}

int portal_style(struct request *request, struct js_error *error)
{
    (void)error;
    page_write_style(request->out, PAGE_PORTAL);
    return 0;
}

/* ---- The job table ---- */

struct row {
    struct js_run *run;
    struct js_summary *summary; /* NULL if the run could not be read */
};

struct choice {
    const char *rule; /* or NULL */
    uint64_t offset, limit;
    size_t n_seen, n_passed;
    ARRAY(struct row) rows;
};

static bool has_rule(const struct js_summary *summary, const char *rule)
{
    for (size_t i = 0; summary && js_summary_finding(summary, i); i++)
        if (text_equal(js_summary_finding(summary, i)->rule, rule))
            return true;
    return false;
}

static void row_free(struct row row)
{
    js_summary_free(row.summary);
    js_run_unref(row.run);
}

static bool take_run(void *context, struct js_run **run, struct js_summary **summary)
{
    struct choice *choice = context;
    choice->n_seen++;
    if ((choice->rule && !has_rule(*summary, choice->rule)) ||
        choice->n_passed++ < choice->offset || choice->rows.count == choice->limit)
        return true;
    if (!ARRAY_PUSH(choice->rows, (struct row){*run, *summary}))
        return false;
    *run = NULL;
    *summary = NULL;
    return true;
}

static void write_choice(FILE *out, const struct choice *choice, size_t most_searched)
{
    struct json json = {.out = out};
    bool more = choice->n_passed > choice->offset + choice->limit;
    json_open(&json, NULL, '{');
    json_bool(&json, "more", more);
    if (choice->rule && !more && choice->n_seen >= most_searched)
        json_count(&json, "searched", choice->n_seen);
    json_open(&json, "runs", '[');
    for (size_t i = 0; i < choice->rows.count; i++) {
        json_open(&json, NULL, '{');
        table_write_row(&json, choice->rows.items[i].run, choice->rows.items[i].summary);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

int portal_jobs(struct request *request, struct js_error *error)
{
    struct choice choice = {.rule = request_value(request, "rule"), .limit = 100};
    if (request_count(request, "offset", &choice.offset, error) ||
        request_count(request, "limit", &choice.limit, error))
        return -error->code;
    uint64_t most = request->config->max_rows,
             most_searched = most < MOST_SEARCHED ? most : MOST_SEARCHED;
    choice.limit = choice.limit < MOST_ROWS ? choice.limit : MOST_ROWS;
    choice.limit = choice.limit < most ? choice.limit : most - 1;
    char last[32];
    snprintf(last, sizeof last, "%llu",
             (unsigned long long)(choice.rule ? most_searched : choice.offset + choice.limit + 1));
    const char *own[] = {"offset", "limit", "rule", NULL};
    const char *more[] = {"summaries", "recent", "limit", last, NULL};
    const char *const *filter;
    struct js_list *list;
    if (request_filter(request, own, more, &filter, error) ||
        js_archive_list(request->archive, filter, &list, error))
        return -error->code;
    struct overview overview = {.messages = &request->messages};
    int result =
        overview_each_run(&overview, list, js_run_summarize_recent, take_run, &choice, error);
    if (!result)
        write_choice(request->out, &choice, most_searched);
    for (size_t i = 0; i < choice.rows.count; i++)
        row_free(choice.rows.items[i]);
    free(choice.rows.items);
    js_list_free(list);
    return result;
}

static bool is_cheap_to_plot(const struct js_run_info *info)
{
    return info->subject == JS_SUBJECT_JOB && info->interval && !info->pruned &&
           (size_t)((info->end - info->start) / info->interval) * info->n_hosts <=
               MOST_PLOTTED_SAMPLES;
}

int portal_plots(struct request *request, struct js_error *error)
{
    const char *ids = request_value(request, "id");
    char *rest = arena_strdup(&request->memory, ids ? ids : "");
    if (!rest)
        return error_no_memory(error);
    struct json json = {.out = request->out};
    json_open(&json, NULL, '[');
    for (size_t i = 0; rest && i < MOST_PLOTS; i++) {
        struct js_run *run = NULL;
        struct js_summary *summary = NULL;
        if (js_archive_find(request->archive, strsep(&rest, ","), &run, NULL) == 0 &&
            is_cheap_to_plot(js_run_get_info(run)))
            js_run_summarize(run, &summary, NULL);
        table_write_plot(&json, NULL, summary);
        row_free((struct row){.run = run, .summary = summary});
    }
    json_close(&json, ']');
    return 0;
}
