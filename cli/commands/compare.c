#include <stdlib.h>

#include "base/text.h"
#include "cli/output_file.h"
#include "cli/results.h"
#include "probes/compare/report.h"

static int load_jobs(const struct invocation *invocation, struct compared *compared)
{
    struct js_archive *archive = NULL;
    struct js_error error;
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status =
            cli_status(compare_load_jobs(compared, archive, invocation->arguments, &error), &error);
    js_archive_unref(archive);
    return status;
}

static int load_results(const struct invocation *invocation, struct result_folder *stored,
                        struct compared *compared)
{
    char *const *names = invocation->arguments;
    struct js_error error;
    const char *top;
    int status = results_locate(invocation, stored, &top);
    if (status)
        return status;
    int result =
        compare_load_results(compared, stored, top, names, invocation->n_arguments, &error);
    if (result <= 0)
        return cli_status(result, &error);
    status = load_jobs(invocation, compared);
    if (status && stored->results.count)
        cli_fail("%s and %s were taken for jobs, since they are neither results nor commits",
                 names[0], names[1]);
    return status;
}

static int write_flame_graph(const char *path, const struct flame_graph *graph)
{
    struct output_file file;
    struct js_error error;
    int status = output_file_open(&file, path);
    if (status)
        return status;
    if (flame_write(file.output.stream, graph, &error) < 0)
        status = cli_fail("%s: %s", path, error.message);
    return output_file_close(&file, status);
}

static int compare_folded(const struct invocation *invocation)
{
    const char *path = cli_option(invocation, "flame-graph");
    struct profile_pair pair = {.full_names = cli_option(invocation, "full-names")};
    struct js_error error;
    int status = cli_status(profile_pair_read(&pair, invocation->arguments, &error), &error);
    if (!status)
        status = cli_status(profile_pair_write(stdout, invocation->format, &pair, &error), &error);
    if (!status && !(pair.before.total && pair.after.total))
        cli_warn("%s has no samples", invocation->arguments[pair.before.total != 0]);
    if (!status && path)
        status = write_flame_graph(path, &pair.graph);
    profile_pair_free(&pair);
    return status;
}

static int compare_profiles(const struct invocation *invocation, const struct compared *compared)
{
    const char *path = cli_option(invocation, "flame-graph");
    struct profile_pair pair = {.full_names = cli_option(invocation, "full-names")};
    struct js_error error;
    int status = cli_status(profile_pair_add_up(&pair, compared, &error), &error);
    bool any = pair.before.total || pair.after.total;
    if (!status && any && invocation->format == FORMAT_TEXT) {
        putchar('\n');
        status = cli_status(profile_pair_write(stdout, FORMAT_TEXT, &pair, &error), &error);
    }
    if (!status && path)
        status =
            any ? write_flame_graph(path, &pair.graph)
                : cli_fail("--flame-graph needs samples from the collector profile, on both sides");
    profile_pair_free(&pair);
    return status;
}

static int read_percent(const struct invocation *invocation, const char *name, double *share)
{
    const char *value = cli_option(invocation, name), *end;
    double percent;
    if (!value)
        return 0;
    if (!(end = text_scan_double(value, &percent)) || (*end && !text_equal(end, "%")) ||
        !(percent >= 0 && percent <= 1e6))
        return cli_fail_usage(invocation, "--%s must be a percentage, such as 5, not '%s'", name,
                              value);
    *share = percent / 100;
    return 0;
}

/* A mistyped name would let every slowdown pass. */
static int check_gate(const struct invocation *invocation, struct compared *compared)
{
    const struct comparison *comparison = &compared->comparison;
    char *rest = arena_strdup(&compared->arena, comparison->gate), nearest[256];
    while (rest && cli_option(invocation, "gate")) {
        const char *name = strsep(&rest, ",");
        struct suggestions suggestions = {.wanted = name + (*name == '-')};
        size_t i = 0;
        for (; i < comparison->differences.count; i++) {
            const char *metric = comparison->differences.items[i].after->name;
            if (text_equal(metric, suggestions.wanted))
                break;
            suggestions_offer(&suggestions, metric);
        }
        if (i == comparison->differences.count)
            return cli_fail_usage(invocation, "--gate: '%s' is not measured on both sides%s", name,
                                  suggestions_format(&suggestions, nearest, sizeof nearest));
    }
    return 0;
}

static int conclude(const struct invocation *invocation, struct compared *compared)
{
    struct comparison *comparison = &compared->comparison;
    comparison->gate = comparison->gate ? comparison->gate : DEFAULT_GATE;
    if (!compared->labels[0] || !compared->labels[1] || !comparison_make(comparison))
        return cli_fail("out of memory");
    compare_warn(compared);
    if (!comparison->differences.count)
        return cli_fail("the two sides have no measurement in common");
    int status = check_gate(invocation, compared);
    if (status)
        return status;
    compare_report(stdout, invocation->format, compared);
    status = compare_profiles(invocation, compared);
    if (invocation->format == FORMAT_TEXT && !comparison->n_slowdowns)
        puts(comparison->n_judged ? "\nNo significant slowdown." : "\nNo verdict on speed.");
    (void)fflush(stdout);
    if (comparison->n_slowdowns)
        return cli_fail("%zu significant slowdown%s", comparison->n_slowdowns,
                        plural(comparison->n_slowdowns));
    return status;
}

static int run(const struct invocation *invocation)
{
    char *const *names = invocation->arguments;
    bool two = invocation->n_arguments == 2;
    bool jobs = cli_option(invocation, "jobs") || cli_option(invocation, "archive");
    bool folded = cli_option(invocation, "folded") ||
                  (two && text_ends(names[0], ".folded") && text_ends(names[1], ".folded"));
    if ((jobs || folded) && !two)
        return cli_fail_usage(invocation, "name two %s", folded ? "files" : "jobs");
    if (folded)
        return compare_folded(invocation);

    struct result_folder stored = {0};
    struct compared compared = {
        .comparison = {.gate = cli_option(invocation, "gate"), .threshold = DEFAULT_THRESHOLD},
        .verbose = cli_option(invocation, "verbose"),
        .messages = &cli_messages};
    int status = read_percent(invocation, "threshold", &compared.comparison.threshold);
    if (!status)
        status = read_percent(invocation, "noise", &compared.comparison.noise);
    if (!status)
        status =
            jobs ? load_jobs(invocation, &compared) : load_results(invocation, &stored, &compared);
    if (!status)
        status = conclude(invocation, &compared);
    comparison_free(&compared.comparison);
    arena_free(&compared.arena);
    result_folder_close(&stored);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .arguments = "[[BEFORE] AFTER]",
    .summary = "Compare two commits, results of matrix, or jobs; exit 1 on a slowdown",
    .example = "jobstats compare --flame-graph change.html main HEAD",
    .page = "compare.md",
    .options =
        (const struct option_spec[]){
            {"flame-graph", 0, "FILE", "also write a differential flame graph, as one HTML page"},
            {"threshold", 0, "PERCENT", "a smaller change is no slowdown (default: 5)"},
            {"gate", 0, "A,B", "the metrics that can be a slowdown; -A if less is slower"},
            {"noise", 0, "PERCENT", "the standard deviation between runs, for single runs"},
            {"jobs", 0, NULL, "the arguments are jobs; JOB,JOB,... are repeats"},
            {"folded", 0, NULL, "the arguments are files of folded stacks"},
            {"verbose", 'v', NULL, "give every metric in the text, changed or not"},
            FULL_NAMES_OPTION,
            RESULTS_OPTION,
            {0},
        },
    .most_arguments = 2,
    .run = run,
};
