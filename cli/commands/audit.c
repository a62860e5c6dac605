#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/survey.h"
#include "render/job/report.h"

struct flagged {
    struct js_run *run;
    struct js_summary *summary;
    const struct js_finding *finding; /* the largest of those that were asked for */
    size_t order;
};

struct audit {
    const struct invocation *invocation;
    ARRAY(struct flagged) flagged;
    size_t n_runs, n_without_data;
};

static bool is_wanted(const struct invocation *invocation, const char *rule)
{
    const char *wanted = cli_option(invocation, "rule");
    for (size_t n = 0; wanted && cli_option_at(invocation, "rule", n); n++)
        if (text_equal(cli_option_at(invocation, "rule", n), rule))
            return true;
    return !wanted;
}

static int take_run(void *context, struct js_run **run, struct js_summary **summary)
{
    struct audit *audit = context;
    const struct js_finding *finding = NULL;
    audit->n_runs++;
    audit->n_without_data += !*summary || !js_summary_quality(*summary)->n_hosts_with_data;
    for (size_t i = 0; *summary && (finding = js_summary_finding(*summary, i)); i++)
        if (is_wanted(audit->invocation, finding->rule))
            break;
    if (!finding)
        return 0;
    if (!ARRAY_PUSH(audit->flagged, (struct flagged){*run, *summary, finding, audit->n_runs}))
        return cli_fail("out of memory");
    *run = NULL;
    *summary = NULL;
    return 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct flagged *a = left, *b = right;
    int order = ORDER(fmax(b->finding->core_hours, 0), fmax(a->finding->core_hours, 0));
    return order ? order : ORDER(a->order, b->order);
}

static void print_object(const struct flagged *flagged)
{
    struct json json = {.out = stdout};
    json_open(&json, NULL, '{');
    run_report_json_identity(&json, flagged->run);
    json_number(&json, "wasted_core_hours", flagged->finding->core_hours);
    run_report_json_figures(&json, flagged->run, flagged->summary, SIZE_MAX);
    json_close(&json, '}');
}

static void add_row(struct table *table, const struct flagged *flagged)
{
    char id[300], rules[512];
    const struct js_run *run = flagged->run;
    const struct js_quality *quality = js_summary_quality(flagged->summary);
    table_add(table, (struct cell[]){cell_text(survey_job_id(run, id, sizeof id)),
                                     cell_text(js_run_fact(run, "user")),
                                     cell_count(quality->n_nodes), cell_duration(quality->elapsed),
                                     cell_quantity(flagged->finding->core_hours, ""),
                                     cell_text(survey_rules(flagged->summary, rules, sizeof rules)),
                                     cell_text(flagged->finding->message)});
}

static void print_audit(const struct audit *audit, size_t limit)
{
    static const char *const columns[] = {
        "job", "user", "nodes", "elapsed", "wasted_core_hours", "findings", "message", NULL};
    enum format format = audit->invocation->format;
    struct table table = table_start(stdout, format, columns);
    for (size_t i = 0; i < audit->flagged.count && i < limit; i++) {
        if (format == FORMAT_JSON)
            print_object(&audit->flagged.items[i]);
        else
            add_row(&table, &audit->flagged.items[i]);
    }
    if (format != FORMAT_TEXT || audit->flagged.count)
        table_finish(&table);
    if (format != FORMAT_TEXT)
        return;
    printf("%sJobs with findings: %zu of %zu", audit->flagged.count ? "\n" : "",
           audit->flagged.count, audit->n_runs);
    if (audit->n_without_data)
        printf(" (%zu of all have no samples to judge by)", audit->n_without_data);
    puts(audit->flagged.count ? ". jobstats show JOB gives the evidence and advice." : ".");
}

static int check_rules(const struct invocation *invocation, const struct js_archive *archive)
{
    const char *wanted;
    for (size_t n = 0; (wanted = cli_option_at(invocation, "rule", n)); n++) {
        struct suggestions suggestions = {.wanted = wanted};
        const struct js_rule *rule;
        char nearest[512];
        for (size_t i = 0; (rule = js_archive_rule(archive, i)) && !text_equal(rule->name, wanted);
             i++)
            suggestions_offer(&suggestions, rule->name);
        if (!rule)
            return cli_fail_usage(invocation, "there is no rule '%s'%s", wanted,
                                  suggestions_format(&suggestions, nearest, sizeof nearest));
    }
    return 0;
}

static int audit_runs(const struct invocation *invocation)
{
    const char *most = cli_option(invocation, "limit");
    uint64_t limit = SIZE_MAX;
    if (most && !text_to_u64(most, &limit))
        return cli_fail_usage(invocation, "--limit must be a number, not '%s'", most);
    struct js_archive *archive = NULL;
    struct audit audit = {.invocation = invocation};
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status = check_rules(invocation, archive);
    if (!status)
        status = survey_runs(
            invocation, archive,
            &(struct survey){(const char *const[]){"limit", NULL, "summaries", "brief", NULL},
                             false, take_run, &audit});
    ARRAY_SORT(audit.flagged, largest_first);
    if (!status || audit.n_runs)
        print_audit(&audit, limit);
    for (size_t i = 0; i < audit.flagged.count; i++) {
        js_summary_free(audit.flagged.items[i].summary);
        js_run_unref(audit.flagged.items[i].run);
    }
    free(audit.flagged.items);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    LIST_FILTER_OPTIONS,
    {"rule", 0, "RULE", "only jobs with this finding; repeatable"},
    {"limit", 'n', "N", "only the first N jobs"},
    {0},
};

const struct command audit_command = {
    .name = "audit",
    .arguments = "",
    .summary = "List the jobs that have findings, largest waste first",
    .example = "jobstats audit --since yesterday -n 20",
    .page = "finding-jobs.md",
    .options = options,
    .run = audit_runs,
};
