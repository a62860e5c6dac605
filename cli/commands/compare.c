#include <stdlib.h>

#include "base/text.h"
#include "probes/compare/origin.h"
#include "probes/compare/report.h"

/* What an argument names. With neither it can only be a job. */
struct named {
    const char *text;
    const struct result *result;
    const char *commit;
};

static int look_up(struct shelf *shelf, bool in_repository, const char *text, struct named *named)
{
    struct js_error error;
    *named = (struct named){.text = text};
    int found = text ? shelf_find(shelf, text, &named->result, &error) : 1;
    if (found)
        return found < 0 ? cli_fail("%s", error.message) : 0;
    named->result = NULL;
    if (in_repository && git_resolve(text, &shelf->arena, &named->commit, &error) < 0)
        return cli_fail("%s", error.message);
    /* A job's id may happen to be the start of a commit's. */
    if (named->commit && !text[strspn(text, "0123456789")] &&
        !shelf_has_commit(shelf, named->commit))
        named->commit = NULL;
    return 0;
}

static bool is_unknown(const struct named *named)
{
    return named->text && !named->result && !named->commit;
}

static int take_side(struct shelf *shelf, const struct named *named, const struct side *after,
                     struct side *side)
{
    struct js_error error;
    if (is_unknown(named))
        return cli_fail("%s is neither a result in %s nor a commit; for jobs, name two",
                        named->text, shelf->folder);
    int result = named->result   ? shelf_take_result(named->result, side, &error)
                 : named->commit ? shelf_take_commit(shelf, named->commit, after, side, &error)
                 : after         ? shelf_take_baseline(shelf, after, side, &error)
                                 : shelf_take_latest(shelf, side, &error);
    return result < 0 ? cli_fail("%s", error.message) : 0;
}

static const char *label_of(const struct side *side, struct arena *arena)
{
    const struct result *result = side_result(side);
    bool several = side->measurements.items[side->measurements.count - 1]->result != result;
    return arena_printf(arena, "%s%.12s%s%sresult %s%s%s", result->commit ? "commit " : "",
                        result->commit ? result->commit : "", result->dirty ? " (dirty)" : "",
                        result->commit ? ", " : "", result->id, several ? " and others" : ": ",
                        several ? "" : result->command);
}

static int load_results(const struct invocation *invocation, struct shelf *shelf,
                        struct compared *compared)
{
    struct comparison *comparison = &compared->comparison;
    size_t count = invocation->n_arguments;
    struct js_error error;
    struct named before, after;
    const char *top;
    int status = results_locate(invocation, shelf, &top);
    if (!status && shelf_read(shelf, &error) < 0)
        return cli_fail("%s", error.message);
    if (status ||
        (status = look_up(shelf, top, count == 2 ? invocation->arguments[0] : NULL, &before)) ||
        (status = look_up(shelf, top, count ? invocation->arguments[count - 1] : NULL, &after)))
        return status;
    if (is_unknown(&before) && is_unknown(&after)) {
        status = compare_load_jobs(invocation, compared);
        if (status && shelf->results.count)
            cli_fail("%s and %s were taken for jobs, since they are neither results nor commits",
                     before.text, after.text);
        return status;
    }
    if (!count && top && git_resolve("HEAD", &shelf->arena, &after.commit, &error) < 0)
        return cli_fail("%s", error.message);
    if ((status = take_side(shelf, &after, NULL, &comparison->after)) ||
        (status = take_side(shelf, &before, &comparison->after, &comparison->before)))
        return status;
    comparison->by_workload = before.result && after.result;
    compared->labels[0] = label_of(&comparison->before, &compared->arena);
    compared->labels[1] = label_of(&comparison->after, &compared->arena);
    return 0;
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
    compare_report(invocation->format, compared);
    status = compare_profiles(invocation, compared);
    if (invocation->format == FORMAT_TEXT && !comparison->n_slowdowns)
        puts(comparison->n_judged ? "\nNo significant slowdown." : "\nNo verdict on speed.");
    (void)fflush(stdout);
    if (comparison->n_slowdowns)
        return cli_fail("%zu significant slowdown%s", comparison->n_slowdowns,
                        comparison->n_slowdowns == 1 ? "" : "s");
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

    struct shelf shelf = {0};
    struct compared compared = {
        .comparison = {.gate = cli_option(invocation, "gate"), .threshold = 0.05}};
    int status = read_percent(invocation, "threshold", &compared.comparison.threshold);
    if (!status)
        status = read_percent(invocation, "noise", &compared.comparison.noise);
    if (!status)
        status = jobs ? compare_load_jobs(invocation, &compared)
                      : load_results(invocation, &shelf, &compared);
    if (!status)
        status = conclude(invocation, &compared);
    comparison_free(&compared.comparison);
    arena_free(&compared.arena);
    shelf_close(&shelf);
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
            RESULTS_OPTION,
            {0},
        },
    .most_arguments = 2,
    .run = run,
};
