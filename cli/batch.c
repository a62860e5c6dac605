#include "cli/batch.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "base/memory_stream.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/program_names.h"
#include "cli/sibling.h"
#include "render/format/spell.h"

#define SECOND INT64_C(1000000000)

/* What every shard and the merge must agree on, however long they wait in the queue. */
struct fixed_period {
    int64_t since, until; /* epoch seconds */
    const char *ended_before;
};

/* Writes a space and the word, which a shell will take as it is. */
static void quote(FILE *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:,+";
    if (*word && !word[strspn(word, plain)]) {
        fprintf(out, " %s", word);
        return;
    }
    fputs(" '", out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
}

/* A site's wrapper may print other lines. The id may be followed by ;CLUSTER. */
static bool read_job_id(char *answer, uint64_t *job)
{
    for (char *line; (line = strsep(&answer, "\n"));)
        if (text_to_u64(strsep(&line, ";"), job))
            return true;
    return false;
}

static int run_sbatch(const char *const *words, uint64_t *job)
{
    struct spawn_result answer = {0};
    struct js_error error;
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, children cannot be waited for */
    int status = cli_status(
        spawn_run(words, (struct spawn_options){.shares_stderr = true}, &answer, &error), &error);
    if (!status && answer.status)
        status = cli_fail("sbatch refused the job");
    else if (!status && !read_job_id(answer.output.data, job))
        status = cli_fail("sbatch gave no job id");
    free(answer.output.data);
    return status;
}

/* A password, or a query that signs each request. */
static bool holds_secret(const char *location)
{
    const char *host = strstr(location, "://");
    return host && (host[3 + strcspn(host + 3, "@/")] == '@' || strchr(host, '?'));
}

/* The same command, with fixed times and then `tail`, which is not quoted. The caller frees it. */
static char *repeat_command(const struct invocation *invocation, const char *program,
                            const struct fixed_period *period, const char *tail)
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
    quote(out, program);
    fputs(" summarize", out);
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        const char *value;
        for (size_t n = 0; (value = cli_option_at(invocation, kept[i], n)); n++) {
            fprintf(out, " --%s", kept[i]);
            quote(out, holds_secret(value) ? "URL" : value);
        }
    }
    if (period->since)
        fprintf(out, " --since %" PRId64, period->since);
    fprintf(out, " --until %" PRId64, period->until);
    if (period->ended_before) {
        fputs(" --ended-before", out);
        quote(out, period->ended_before);
    }
    fprintf(out, " %s", tail);
    if (fclose(out) == 0)
        return command;
    free(command);
    return NULL;
}

static struct fixed_period fix_period(const struct invocation *invocation,
                                      const struct js_summarizing_info *info)
{
    return (struct fixed_period){info->since / SECOND, info->until / SECOND,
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
    int status = good ? run_sbatch(words.items, job) : cli_fail("out of memory");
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
               info->n_made, plural(info->n_made), info->n_shards, plural(info->n_shards), array,
               merge);
        return;
    }
    struct table table = table_start(stdout, format, columns);
    table_add(&table, (struct cell[]){cell_count(info->n_made), cell_count(info->n_shards),
                                      cell_count(array), cell_count(merge)});
    table_finish(&table);
}

int batch_submit_shards(const struct invocation *invocation, const struct js_summarizing_info *info,
                        time_t started)
{
    char program[PATH_MAX], ended_before[32], tail[96], option[64];
    struct fixed_period period = fix_period(invocation, info);
    snprintf(ended_before, sizeof ended_before, "%" PRId64, (int64_t)started);
    period.ended_before = period.ended_before ? period.ended_before : ended_before;
    sibling_path(JS_COMMAND_NAME, program);
    uint64_t array = 0, merge = 0;

    snprintf(tail, sizeof tail, "--shard \"$SLURM_ARRAY_TASK_ID\"/%zu%s", info->n_shards,
             cli_option(invocation, "force") ? " --force" : "");
    snprintf(option, sizeof option, "--array=1-%zu", info->n_shards);
    char *command = repeat_command(invocation, program, &period, tail);
    int status = submit(invocation,
                        (const char *const[]){option, "--job-name=jobstats-summarize",
                                              "--output=jobstats-summarize-%A_%a.out", NULL},
                        command, &array);
    free(command);
    if (status)
        return status;

    snprintf(tail, sizeof tail, "--merge %zu", info->n_shards);
    snprintf(option, sizeof option, "--dependency=afterany:%" PRIu64, array);
    command = repeat_command(invocation, program, &period, tail);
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

void batch_report_missing(const struct invocation *invocation, const struct js_summarizing *done)
{
    const struct js_summarizing_info *info = js_summarizing_get_info(done);
    struct fixed_period period = fix_period(invocation, info);
    for (size_t shard = 1; shard <= info->n_shards; shard++) {
        size_t count = js_summarizing_missing(done, shard);
        if (!count)
            continue;
        char tail[64];
        snprintf(tail, sizeof tail, "--shard %zu/%zu", shard, info->n_shards);
        char *command = repeat_command(invocation, JS_COMMAND_NAME, &period, tail);
        cli_warn(
            "shard %zu/%zu failed or has not run: %zu run%s no current summary. To rerun it:%s",
            shard, info->n_shards, count, count == 1 ? " has" : "s have", command ? command : tail);
        free(command);
    }
}

int batch_check_options(const struct invocation *invocation)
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
