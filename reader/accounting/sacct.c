/* Asks Slurm itself. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/spawn.h"
#include "base/text.h"
#include "reader/accounting/cells.h"
#include "reader/accounting/reading.h"
#include "reader/input/loader.h"
#include "record/record.h"

#define SACCT_COLUMNS                                                                           \
    "JobID,JobIDRaw,User,Account,JobName,State,Partition,ExitCode,Submit,Start,End,ElapsedRaw," \
    "Timelimit,NNodes,AllocCPUS,ReqCPUS,ReqMem,AllocTRES,ReqTRES,NodeList,Cluster,"             \
    "NTasks,TotalCPU,MaxRSS"
#define UNKNOWN_USER "Invalid user id: "

enum {
    MOST_ARGUMENTS = 20
};

/* The caller's environment, but for what would change sacct's output. The caller frees it. */
static char **sacct_environment(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **variables = calloc(count + 3, sizeof *variables);
    if (!variables)
        return NULL;
    variables[kept++] = "SLURM_TIME_FORMAT=%s";
    variables[kept++] = "TZ=UTC";
    for (size_t i = 0; i < count; i++)
        if (!text_starts(environ[i], "SLURM_TIME_FORMAT=") && !text_starts(environ[i], "TZ=") &&
            !text_starts(environ[i], "SACCT_"))
            variables[kept++] = environ[i];
    return variables;
}

static char *time_option(struct arena *memory, const char *name, time_t seconds)
{
    struct tm fields;
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &fields));
    return arena_printf(memory, "--%s=%s", name, text);
}

static int run_sacct(const struct sacct_query *query, const char *delimiter, struct arena *memory,
                     struct spawn_result *answer, struct js_error *error)
{
    const char *arguments[MOST_ARGUMENTS] = {"sacct",       "--duplicates",
                                             "--noheader",  "--parsable2",
                                             "--noconvert", ("--format=" SACCT_COLUMNS)};
    size_t n = 0;
    while (arguments[n])
        n++;
    arguments[n++] = arena_printf(memory, "--delimiter=%s", delimiter);
    arguments[n++] = query->users ? arena_printf(memory, "--user=%s", query->users) : "--allusers";
    if (query->without_steps)
        arguments[n++] = "--allocations";
    if (query->cluster)
        arguments[n++] = arena_printf(memory, "--clusters=%s", query->cluster);
    if (query->job)
        arguments[n++] = arena_printf(memory, "--jobs=%s", query->job);
    /* Without a job, sacct takes no start, or 0, for the start of today. */
    if (!query->job || query->since)
        arguments[n++] = time_option(
            memory, "starttime", query->since > NS_PER_SECOND ? query->since / NS_PER_SECOND : 1);
    if (query->until)
        arguments[n++] = time_option(memory, "endtime", query->until / NS_PER_SECOND + 1);
    while (n--)
        if (!arguments[n])
            return error_no_memory(error);
    char **variables = sacct_environment();
    struct spawn_options options = {variables, .is_supervised = true, .timeout = query->timeout,
                                    .largest_output = LARGEST_CONTENTS};
    int result = variables ? spawn_run(arguments, options, answer, error) : error_no_memory(error);
    free(variables);
    return result;
}

/* Takes the user of whom sacct complains out of the list. False if it names none of them. */
static bool drop_unknown_user(char *users, const char *messages)
{
    const char *name = strstr(messages, UNKNOWN_USER);
    if (!users || !name)
        return false;
    name += strlen(UNKNOWN_USER);
    size_t length = strcspn(name, "\n");
    for (char *at = users; *at; at += strcspn(at, ","), at += *at == ',')
        if (length && strcspn(at, ",") == length && strncmp(at, name, length) == 0) {
            if (at[length])
                memmove(at, at + length + 1, strlen(at + length));
            else
                at[at > users ? -1 : 0] = '\0';
            return true;
        }
    return false;
}

/* 1 if there is an answer to read. */
static int ask(const struct sacct_query *query, const char *delimiter, struct arena *memory,
               struct spawn_result *answer, struct js_error *error)
{
    struct sacct_query own = *query;
    char *users = NULL;
    if (query->users && !(own.users = users = arena_strdup(memory, query->users)))
        return error_no_memory(error);
    do {
        if (users && !users[strspn(users, ",")])
            return 0;
        int result = run_sacct(&own, delimiter, memory, answer, error);
        if (result < 0)
            return result;
    } while (drop_unknown_user(users, answer->messages));
    const char *said = *answer->messages ? answer->messages : "it gave no reason";
    return answer->status
               ? error_set(error, EIO, "sacct failed: %.*s", (int)strcspn(said, "\n"), said)
               : 1;
}

int accounting_call_sacct(const struct accounting_reader *reader, const struct sacct_query *query,
                          struct js_error *error)
{
    const char *job = query->job;
    if (job && (!*job || job[cell_job_id_length(job)] || strchr(job, '[') || strlen(job) > 50))
        return 0; /* Slurm has no such job */
    /* Nobody can guess this delimiter, so no job's name can pass for further rows. */
    unsigned long long secret;
    if (getrandom(&secret, sizeof secret, 0) < 0)
        return error_from_errno(error, "getrandom");
    char delimiter[32];
    snprintf(delimiter, sizeof delimiter, "|%016llx|", secret);
    struct arena memory = {0};
    struct spawn_result answer = {0};
    int result = ask(query, delimiter, &memory, &answer, error);
    if (result > 0) {
        struct accounting_reader own = *reader;
        own.columns = SACCT_COLUMNS;
        const char *text = answer.output.data;
        struct accounting_reading reading = {
            &own, "sacct", text, text + answer.output.size, text, .delimiter = delimiter};
        result = reading_run(&reading, error);
    }
    free(answer.output.data);
    arena_free(&memory);
    return result;
}
