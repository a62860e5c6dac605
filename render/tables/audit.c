/* The jobs that have findings, largest waste first. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "render/job/report.h"
#include "render/tables/overviews.h"

/* What is written of a run. The run and its summary are far larger, and are not kept. */
struct flagged {
    double core_hours, gpu_hours; /* of the largest of the findings that were asked for */
    size_t order;
    char *object; /* for JSON; the rest is for a table */
    char *id, *user, *rules, *message;
    size_t n_nodes;
    int64_t elapsed;
};

struct audit {
    const char *const *rules;
    enum format format;
    size_t most_rows;
    ARRAY(struct flagged) flagged;
    double to_beat; /* the most core hours of a run that was dropped */
    size_t n_runs, n_flagged, n_without_data;
    bool wastes_gpus;
};

static bool is_wanted(const char *const *rules, const char *rule)
{
    for (size_t i = 0; rules[i]; i++)
        if (text_equal(rules[i], rule))
            return true;
    return !*rules;
}

static int largest_first(const void *left, const void *right)
{
    const struct flagged *a = left, *b = right;
    int order = ORDER(fmax(b->core_hours, 0), fmax(a->core_hours, 0));
    return order ? order : ORDER(a->order, b->order);
}

static void flagged_clear(struct flagged *flagged)
{
    free(flagged->object);
    free(flagged->id);
    free(flagged->user);
    free(flagged->rules);
    free(flagged->message);
}

static void keep_largest(struct audit *audit, size_t count)
{
    ARRAY_SORT(audit->flagged, largest_first);
    while (audit->flagged.count > count) {
        struct flagged *least = &audit->flagged.items[--audit->flagged.count];
        audit->to_beat = fmax(least->core_hours, 0);
        flagged_clear(least);
    }
}

static bool keep_object(struct flagged *flagged, struct js_run *run,
                        const struct js_summary *summary)
{
    size_t size;
    struct json json = {.out = memory_stream_open(&flagged->object, &size)};
    if (!json.out)
        return false;
    json_open(&json, NULL, '{');
    job_json_heading(&json, run, summary);
    json_number(&json, "wasted_core_hours", flagged->core_hours);
    json_number(&json, "wasted_gpu_hours", flagged->gpu_hours);
    job_json_figures(&json, run, summary, SIZE_MAX);
    json_close(&json, '}');
    return fclose(json.out) == 0;
}

static bool keep_row(struct flagged *flagged, const struct js_run *run,
                     const struct js_summary *summary, const char *message)
{
    char id[300], rules[512];
    const char *user = js_run_fact(run, "user");
    flagged->n_nodes = js_summary_quality(summary)->n_nodes;
    flagged->elapsed = js_summary_quality(summary)->elapsed;
    return (flagged->id = strdup(job_id(run, id, sizeof id))) &&
           (!user || (flagged->user = strdup(user))) &&
           (flagged->rules = strdup(job_rules(summary, rules, sizeof rules))) &&
           (flagged->message = strdup(message));
}

static bool take_run(void *context, struct js_run **run, struct js_summary **summary)
{
    struct audit *audit = context;
    struct flagged flagged = {NAN, NAN, .order = ++audit->n_runs};
    const struct js_finding *finding, *first = NULL;
    audit->n_without_data += !*summary || !js_summary_quality(*summary)->n_hosts_with_data;
    for (size_t i = 0; *summary && (finding = js_summary_finding(*summary, i)); i++) {
        if (!is_wanted(audit->rules, finding->rule))
            continue;
        first = first ? first : finding;
        flagged.core_hours = fmax(flagged.core_hours, finding->core_hours);
        flagged.gpu_hours = fmax(flagged.gpu_hours, finding->gpu_hours);
    }
    if (!first)
        return true;
    audit->n_flagged++;
    audit->wastes_gpus |= flagged.gpu_hours > 0;
    if (audit->flagged.count / 2 > audit->most_rows)
        keep_largest(audit, audit->most_rows);
    if (fmax(flagged.core_hours, 0) <= audit->to_beat)
        return true;
    if (!ARRAY_PUSH(audit->flagged, flagged))
        return false;
    struct flagged *kept = &audit->flagged.items[audit->flagged.count - 1];
    if (audit->format == FORMAT_JSON ? keep_object(kept, *run, *summary)
                                     : keep_row(kept, *run, *summary, first->message))
        return true;
    flagged_clear(kept);
    audit->flagged.count--;
    return false;
}

static void add_row(struct table *table, const struct flagged *flagged, bool with_gpus)
{
    struct cell cells[TABLE_MAX_COLUMNS], *cell = cells;
    *cell++ = cell_text(flagged->id);
    *cell++ = cell_text(flagged->user);
    *cell++ = cell_count(flagged->n_nodes);
    *cell++ = cell_duration(flagged->elapsed);
    *cell++ = cell_quantity(flagged->core_hours, "");
    if (with_gpus)
        *cell++ = cell_quantity(flagged->gpu_hours, "");
    *cell++ = cell_text(flagged->rules);
    *cell = cell_text(flagged->message);
    table_add(table, cells);
}

static void write_audit(FILE *out, const struct audit *audit)
{
    static const char *const columns[] = {
        "job", "user", "nodes", "elapsed", "wasted_core_hours", "findings", "message", NULL};
    static const char *const gpu_columns[] = {
        "job",      "user",    "nodes", "elapsed", "wasted_core_hours", "wasted_gpu_hours",
        "findings", "message", NULL};
    enum format format = audit->format;
    bool with_gpus = format == FORMAT_TEXT && audit->wastes_gpus;
    struct table table = table_start(out, format, with_gpus ? gpu_columns : columns);
    for (size_t i = 0; i < audit->flagged.count; i++) {
        if (format == FORMAT_JSON)
            fputs(audit->flagged.items[i].object, out);
        else
            add_row(&table, &audit->flagged.items[i], with_gpus);
    }
    if (format != FORMAT_TEXT || audit->n_flagged)
        table_finish(&table);
    if (format != FORMAT_TEXT)
        return;
    fprintf(out, "%sJobs with findings: %zu of %zu.%s\n", audit->n_flagged ? "\n" : "",
            audit->n_flagged, audit->n_runs,
            audit->n_flagged ? " jobstats show JOB gives the evidence and advice." : "");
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
    struct audit audit = {rules, overview->format, most_rows, .to_beat = -1};
    int result =
        overview_each_run(overview, list, js_run_summarize_briefly, take_run, &audit, error);
    keep_largest(&audit, most_rows);
    if (!result || audit.n_runs)
        write_audit(overview->out, &audit);
    keep_largest(&audit, 0);
    free(audit.flagged.items);
    return result;
}
