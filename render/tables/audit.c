/* The jobs that have findings, largest waste first. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "render/job/report.h"
#include "render/tables/overviews.h"

struct flagged {
    struct js_run *run;
    struct js_summary *summary;
    const struct js_finding *finding; /* the first of those that were asked for */
    double core_hours, gpu_hours;     /* of the largest of them */
    size_t order;
};

struct audit {
    const char *const *rules;
    ARRAY(struct flagged) flagged;
    size_t n_runs, n_without_data;
    bool wastes_gpus;
};

static bool is_wanted(const char *const *rules, const char *rule)
{
    for (size_t i = 0; rules[i]; i++)
        if (text_equal(rules[i], rule))
            return true;
    return !*rules;
}

static bool take_run(void *context, struct js_run **run, struct js_summary **summary)
{
    struct audit *audit = context;
    struct flagged flagged = {*run, *summary, NULL, NAN, NAN, ++audit->n_runs};
    const struct js_finding *finding;
    audit->n_without_data += !*summary || !js_summary_quality(*summary)->n_hosts_with_data;
    for (size_t i = 0; *summary && (finding = js_summary_finding(*summary, i)); i++) {
        if (!is_wanted(audit->rules, finding->rule))
            continue;
        flagged.finding = flagged.finding ? flagged.finding : finding;
        flagged.core_hours = fmax(flagged.core_hours, finding->core_hours);
        flagged.gpu_hours = fmax(flagged.gpu_hours, finding->gpu_hours);
    }
    if (!flagged.finding)
        return true;
    if (!ARRAY_PUSH(audit->flagged, flagged))
        return false;
    audit->wastes_gpus |= flagged.gpu_hours > 0;
    *run = NULL;
    *summary = NULL;
    return true;
}

static int largest_first(const void *left, const void *right)
{
    const struct flagged *a = left, *b = right;
    int order = ORDER(fmax(b->core_hours, 0), fmax(a->core_hours, 0));
    return order ? order : ORDER(a->order, b->order);
}

static void write_object(FILE *out, const struct flagged *flagged)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    job_json_heading(&json, flagged->run, flagged->summary);
    json_number(&json, "wasted_core_hours", flagged->core_hours);
    json_number(&json, "wasted_gpu_hours", flagged->gpu_hours);
    job_json_figures(&json, flagged->run, flagged->summary, SIZE_MAX);
    json_close(&json, '}');
}

static void add_row(struct table *table, const struct flagged *flagged, bool with_gpus)
{
    char id[300], rules[512];
    const struct js_run *run = flagged->run;
    const struct js_quality *quality = js_summary_quality(flagged->summary);
    struct cell cells[TABLE_MAX_COLUMNS], *cell = cells;
    *cell++ = cell_text(job_id(run, id, sizeof id));
    *cell++ = cell_text(js_run_fact(run, "user"));
    *cell++ = cell_count(quality->n_nodes);
    *cell++ = cell_duration(quality->elapsed);
    *cell++ = cell_quantity(flagged->core_hours, "");
    if (with_gpus)
        *cell++ = cell_quantity(flagged->gpu_hours, "");
    *cell++ = cell_text(job_rules(flagged->summary, rules, sizeof rules));
    *cell = cell_text(flagged->finding->message);
    table_add(table, cells);
}

static void write_audit(FILE *out, enum format format, const struct audit *audit, size_t limit)
{
    static const char *const columns[] = {
        "job", "user", "nodes", "elapsed", "wasted_core_hours", "findings", "message", NULL};
    static const char *const gpu_columns[] = {
        "job",      "user",    "nodes", "elapsed", "wasted_core_hours", "wasted_gpu_hours",
        "findings", "message", NULL};
    bool with_gpus = format == FORMAT_TEXT && audit->wastes_gpus;
    struct table table = table_start(out, format, with_gpus ? gpu_columns : columns);
    for (size_t i = 0; i < audit->flagged.count && i < limit; i++) {
        if (format == FORMAT_JSON)
            write_object(out, &audit->flagged.items[i]);
        else
            add_row(&table, &audit->flagged.items[i], with_gpus);
    }
    if (format != FORMAT_TEXT || audit->flagged.count)
        table_finish(&table);
    if (format != FORMAT_TEXT)
        return;
    fprintf(out, "%sJobs with findings: %zu of %zu.%s\n", audit->flagged.count ? "\n" : "",
            audit->flagged.count, audit->n_runs,
            audit->flagged.count ? " jobstats show JOB gives the evidence and advice." : "");
    if (audit->n_without_data)
        fprintf(out, "What %zu of the jobs did is not known, because too little was recorded.\n",
                audit->n_without_data);
}

int audit_check_rules(const struct js_archive *archive, const char *const *rules,
                      struct js_error *error)
{
    const char *wanted;
    for (size_t n = 0; (wanted = rules[n]); n++) {
        struct suggestions suggestions = {.wanted = wanted};
        const struct js_rule *rule;
        char nearest[512];
        for (size_t i = 0; (rule = js_archive_rule(archive, i)) && !text_equal(rule->name, wanted);
             i++)
            suggestions_offer(&suggestions, rule->name);
        if (!rule)
            return error_set(error, EINVAL, "there is no rule '%s'%s", wanted,
                             suggestions_format(&suggestions, nearest, sizeof nearest));
    }
    return 0;
}

int audit_write(struct overview *overview, struct js_list *list, const char *const *rules,
                size_t most_rows, struct js_error *error)
{
    struct audit audit = {.rules = rules};
    int result =
        overview_each_run(overview, list, js_run_summarize_briefly, take_run, &audit, error);
    ARRAY_SORT(audit.flagged, largest_first);
    if (!result || audit.n_runs)
        write_audit(overview->out, overview->format, &audit, most_rows);
    for (size_t i = 0; i < audit.flagged.count; i++) {
        js_summary_free(audit.flagged.items[i].summary);
        js_run_unref(audit.flagged.items[i].run);
    }
    free(audit.flagged.items);
    return result;
}
