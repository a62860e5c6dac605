#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "cli/batch.h"
#include "cli/list_options.h"
#include "render/format/spell.h"

static void print_outcome(enum format format, const struct js_summarizing_info *info, bool dry_run)
{
    static const char *const columns[] = {"runs",    "made",   "current", "pruned",
                                          "running", "failed", "missing", NULL};
    const char *const phrases[] = {"",           dry_run ? "to be summarized" : "summarized now",
                                   "up to date", "kept from before samples were lost or pruned",
                                   "not ended",  "failed",
                                   "missing"};
    const size_t counts[] = {info->n_runs,    info->n_made,   info->n_current, info->n_pruned,
                             info->n_running, info->n_failed, info->n_missing};
    if (format == FORMAT_TEXT) {
        printf("%zu run%s with samples", *counts, plural(*counts));
        for (size_t i = 1, n_said = 0; i < COUNT_OF(counts); i++)
            if (counts[i])
                printf("%s %zu %s", n_said++ ? "," : ":", counts[i], phrases[i]);
        puts(".");
        return;
    }
    struct cell cells[COUNT_OF(counts)];
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        cells[i] = cell_count(counts[i]);
    struct table table = table_start(stdout, format, columns);
    table_add(&table, cells);
    table_finish(&table);
}

static int ask_library(const struct invocation *invocation, struct js_archive *archive,
                       struct js_summarizing **done)
{
    static const char *const names[][2] = {
        {"since", "since"},     {"until", "until"},  {"ended-before", "ended_before"},
        {"shard", "shard"},     {"merge", "merge"},  {"force", "force"},
        {"dry-run", "dry_run"}, {"slurm", "dry_run"}};
    const char *pairs[2 * COUNT_OF(names) + 1] = {0}, **next = pairs;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = cli_option(invocation, names[i][0]);
        if (!value)
            continue;
        *next++ = names[i][1];
        *next++ =
            text_equal(names[i][1], "force") || text_equal(names[i][1], "dry_run") ? "yes" : value;
    }
    struct js_error error;
    if (js_archive_summarize(archive, pairs, done, &error) == 0)
        return 0;
    return error.code == EINVAL ? cli_fail_usage(invocation, "%s", error.message)
                                : cli_fail("%s", error.message);
}

static int conclude(const struct invocation *invocation, const struct js_summarizing *done,
                    time_t started)
{
    struct js_summarizing_info info = *js_summarizing_get_info(done);
    const char *slurm = cli_option(invocation, "slurm");
    bool dry_run = cli_option(invocation, "dry-run");
    for (size_t i = 0; js_summarizing_problem(done, i); i++)
        cli_warn_problem(js_summarizing_problem(done, i));
    if (slurm && info.n_made && !dry_run) {
        info.n_shards = strtoul(slurm, NULL, 10);
        return batch_submit_shards(invocation, &info, started);
    }
    batch_report_missing(invocation, done);
    print_outcome(invocation->format, &info, dry_run);
    return info.n_failed || info.n_missing ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int summarize(const struct invocation *invocation)
{
    struct js_archive *archive = NULL;
    struct js_summarizing *done = NULL;
    time_t started = time(NULL);
    int status = batch_check_options(invocation);
    if (!status)
        status = cli_open_archive(invocation, &archive);
    if (!status)
        status = ask_library(invocation, archive, &done);
    if (!status)
        status = conclude(invocation, done, started);
    js_summarizing_free(done);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    LIST_PERIOD_OPTIONS,
    {"ended-before", 0, "TIME", "leave out jobs that ended later"},
    {"force", 0, NULL, "also replace summaries that are current"},
    {"dry-run", 0, NULL, "say what would be done, and change nothing"},
    {"shard", 0, "K/N", "do only the Kth of N parts of the work, from 1"},
    {"merge", 0, "N", "join what N shards stored, and report those that failed"},
    {"slurm", 0, "N", "submit N shards as a job array, and then the merge"},
    {"sbatch", 0, "OPTION", "for both of those jobs, such as --sbatch=--time=30; repeatable"},
    {0},
};

const struct command summarize_command = {
    .name = "summarize",
    .arguments = "",
    .summary =
        "Store a period's metrics and findings in the archive, where they outlast the samples",
    .example = "jobstats summarize --since 2d",
    .page = "archive.md",
    .options = options,
    .run = summarize,
};
