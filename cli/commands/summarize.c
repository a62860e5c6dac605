#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory_stream.h"
#include "base/text.h"
#include "cli/batch.h"
#include "cli/list_options.h"
#include "cli/program_names.h"
#include "cli/sibling.h"
#include "render/format/table.h"

#define SECOND INT64_C(1000000000)

/* What every shard and the merge must agree on, however long they wait in the queue. */
struct pinned {
    int64_t since, until; /* epoch seconds */
    const char *ended_before;
};

/* A password, or a query that signs each request. */
static bool holds_secret(const char *location)
{
    const char *host = strstr(location, "://");
    return host && (host[3 + strcspn(host + 3, "@/")] == '@' || strchr(host, '?'));
}

/* The same command, with fixed times and then `tail`, which is not quoted. The caller frees it. */
static char *repeat_command(const struct invocation *invocation, const char *program,
                            const struct pinned *pinned, const char *tail)
{
    static const char *const kept[] = {"archive",
                                       "accounting",
                                       "accounting-columns",
                                       "accounting-dates",
                                       "accounting-zone",
                                       "cluster",
                                       "index",
                                       "config",
                                       "threads"};
    char *command = NULL;
    size_t size;
    FILE *out = memory_stream_open(&command, &size);
    if (!out)
        return NULL;
    batch_quote(out, program);
    fputs(" summarize", out);
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        const char *value;
        for (size_t n = 0; (value = cli_option_at(invocation, kept[i], n)); n++) {
            fprintf(out, " --%s", kept[i]);
            batch_quote(out, holds_secret(value) ? "URL" : value);
        }
    }
    if (pinned->since)
        fprintf(out, " --since %" PRId64, pinned->since);
    fprintf(out, " --until %" PRId64, pinned->until);
    if (pinned->ended_before) {
        fputs(" --ended-before", out);
        batch_quote(out, pinned->ended_before);
    }
    fprintf(out, " %s", tail);
    if (fclose(out) == 0)
        return command;
    free(command);
    return NULL;
}

static struct pinned pin(const struct invocation *invocation,
                         const struct js_summarizing_info *info)
{
    return (struct pinned){info->since / SECOND, info->until / SECOND,
                           cli_option(invocation, "ended-before")};
}

/* `own` ends with NULL. The user's options come after them, and so win. */
static int submit(const struct invocation *invocation, const char *const *own, const char *command,
                  uint64_t *job)
{
    ARRAY(const char *) words = {0};
    bool good = command && ARRAY_PUSH(words, "sbatch") && ARRAY_PUSH(words, "--parsable") &&
                ARRAY_PUSH(words, "--export=ALL");
    for (; good && *own; own++)
        good = ARRAY_PUSH(words, *own);
    for (size_t n = 0; good && cli_option_at(invocation, "sbatch", n); n++)
        good = ARRAY_PUSH(words, cli_option_at(invocation, "sbatch", n));
    good = good && ARRAY_PUSH(words, "--wrap") && ARRAY_PUSH(words, command) &&
           ARRAY_PUSH(words, NULL);
    int status = good ? batch_submit(words.items, job) : cli_fail("out of memory");
    free(words.items);
    return status;
}

static void print_submitted(enum format format, const struct js_summarizing_info *info,
                            uint64_t array, uint64_t merge)
{
    static const char *const columns[] = {"runs", "shards", "array_job", "merge_job", NULL};
    if (format == FORMAT_TEXT) {
        printf("Submitted %zu run%s in %zu shard%s as job %" PRIu64 ". Job %" PRIu64
               " then merges them, and reports on any shard that failed.\n",
               info->n_made, info->n_made == 1 ? "" : "s", info->n_shards,
               info->n_shards == 1 ? "" : "s", array, merge);
        return;
    }
    struct table table = table_start(stdout, format, columns);
    table_add(&table, (struct cell[]){cell_count(info->n_made), cell_count(info->n_shards),
                                      cell_count(array), cell_count(merge)});
    table_finish(&table);
}

static int submit_shards(const struct invocation *invocation,
                         const struct js_summarizing_info *info, time_t started)
{
    char program[PATH_MAX], ended_before[32], tail[96], option[64];
    struct pinned pinned = pin(invocation, info);
    snprintf(ended_before, sizeof ended_before, "%" PRId64, (int64_t)started);
    pinned.ended_before = pinned.ended_before ? pinned.ended_before : ended_before;
    sibling_path(JS_COMMAND_NAME, program);
    uint64_t array = 0, merge = 0;

    snprintf(tail, sizeof tail, "--shard \"$SLURM_ARRAY_TASK_ID\"/%zu%s", info->n_shards,
             cli_option(invocation, "force") ? " --force" : "");
    snprintf(option, sizeof option, "--array=1-%zu", info->n_shards);
    char *command = repeat_command(invocation, program, &pinned, tail);
    int status = submit(invocation,
                        (const char *const[]){option, "--job-name=jobstats-summarize",
                                              "--output=jobstats-summarize-%A_%a.out", NULL},
                        command, &array);
    free(command);
    if (status)
        return status;

    snprintf(tail, sizeof tail, "--merge %zu", info->n_shards);
    snprintf(option, sizeof option, "--dependency=afterany:%" PRIu64, array);
    command = repeat_command(invocation, program, &pinned, tail);
    status = submit(invocation,
                    (const char *const[]){option, "--job-name=jobstats-merge",
                                          "--output=jobstats-merge-%j.out", NULL},
                    command, &merge);
    if (status && command)
        cli_warn("the shards are job %" PRIu64 "; once they have ended, run:%s", array, command);
    if (!status)
        print_submitted(invocation->format, info, array, merge);
    free(command);
    return status;
}

static void report_missing(const struct invocation *invocation, const struct js_summarizing *done)
{
    const struct js_summarizing_info *info = js_summarizing_get_info(done);
    struct pinned pinned = pin(invocation, info);
    for (size_t shard = 1; shard <= info->n_shards; shard++) {
        size_t count = js_summarizing_missing(done, shard);
        if (!count)
            continue;
        char tail[64];
        snprintf(tail, sizeof tail, "--shard %zu/%zu", shard, info->n_shards);
        char *command = repeat_command(invocation, JS_COMMAND_NAME, &pinned, tail);
        cli_warn(
            "shard %zu/%zu failed or has not run: %zu run%s no current summary. To rerun it:%s",
            shard, info->n_shards, count, count == 1 ? " has" : "s have", command ? command : tail);
        free(command);
    }
}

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
        printf("%zu run%s with samples", *counts, *counts == 1 ? "" : "s");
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

static int check_usage(const struct invocation *invocation)
{
    const char *slurm = cli_option(invocation, "slurm"), *value;
    uint64_t count;
    if (!!slurm + !!cli_option(invocation, "shard") + !!cli_option(invocation, "merge") > 1)
        return cli_fail_usage(invocation, "give only one of --shard, --merge and --slurm");
    if (!slurm)
        return cli_option(invocation, "sbatch")
                   ? cli_fail_usage(invocation, "--sbatch needs --slurm")
                   : 0;
    if (!text_to_u64(slurm, &count) || !count || count > JS_MAX_SHARDS)
        return cli_fail_usage(invocation, "--slurm must be from 1 to %d, not '%s'", JS_MAX_SHARDS,
                              slurm);
    for (size_t n = 0; (value = cli_option_at(invocation, "accounting", n)); n++)
        if (text_equal(value, "-") || text_starts(value, "/dev/fd/") ||
            text_equal(value, "/dev/stdin"))
            return cli_fail_usage(invocation, "a batch job cannot read accounting from a pipe");
    for (size_t n = 0; (value = cli_option_at(invocation, "sbatch", n)); n++)
        if (*value != '-')
            return cli_fail_usage(invocation,
                                  "--sbatch takes an option such as --time=30, not '%s'", value);
    static const char *const places[] = {"archive", "accounting"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        for (size_t n = 0; (value = cli_option_at(invocation, places[i], n)); n++)
            if (holds_secret(value))
                return cli_fail_usage(invocation,
                                      "Slurm would keep the password or query in the URL of --%s; "
                                      "use the credentials file, the config or the environment",
                                      places[i]);
    return 0;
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
        return submit_shards(invocation, &info, started);
    }
    report_missing(invocation, done);
    print_outcome(invocation->format, &info, dry_run);
    return info.n_failed || info.n_missing ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int summarize(const struct invocation *invocation)
{
    struct js_archive *archive = NULL;
    struct js_summarizing *done = NULL;
    time_t started = time(NULL);
    int status = check_usage(invocation);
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
