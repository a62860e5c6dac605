/* Asks Slurm itself. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/accounting/cells.h"
#include "reader/accounting/reading.h"
#include "record/record.h"

#define SACCT_COLUMNS                                                                           \
    "JobID,JobIDRaw,User,Account,JobName,State,Partition,ExitCode,Submit,Start,End,ElapsedRaw," \
    "Timelimit,NNodes,AllocCPUS,ReqCPUS,ReqMem,AllocTRES,ReqTRES,NodeList"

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

/* Runs it to its end, with its output and its messages going to two files. */
static int run_sacct(char *const *arguments, int output, int messages, struct js_error *error)
{
    char **variables = sacct_environment();
    posix_spawn_file_actions_t actions;
    if (!variables || posix_spawn_file_actions_init(&actions) != 0) {
        free(variables);
        return error_no_memory(error);
    }
    pid_t child;
    int code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!code)
        code = posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
    if (!code)
        code = posix_spawnp(&child, "sacct", &actions, NULL, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    free(variables);
    if (code) /* not ENOENT, which would mean that there is no such job */
        return error_set(error, ENOEXEC, "cannot run sacct: %s", strerror(code));
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!status)
        return lseek(output, 0, SEEK_SET) < 0 ? error_from_errno(error, "sacct") : 0;
    char said[400] = "";
    if (pread(messages, said, sizeof said - 1, 0) <= 0)
        snprintf(said, sizeof said, "it gave no reason");
    return error_set(error, EIO, "sacct failed: %.*s", (int)strcspn(said, "\n"), said);
}

static int capture_sacct(char *const *arguments, struct bytes *out, struct js_error *error)
{
    int output = memfd_create("sacct", MFD_CLOEXEC), messages = memfd_create("sacct", MFD_CLOEXEC);
    int result = output < 0 || messages < 0 ? error_from_errno(error, "cannot run sacct")
                                            : run_sacct(arguments, output, messages, error);
    if (!result && (result = reading_load(output, out)) < 0)
        error_format(error, -result, "cannot read sacct's output: %s", strerror(-result));
    if (output >= 0)
        close(output);
    if (messages >= 0)
        close(messages);
    return result;
}

static char *time_option(char *out, size_t size, const char *name, time_t seconds)
{
    struct tm fields;
    size_t length = (size_t)snprintf(out, size, "--%s=", name);
    strftime(out + length, size - length, "%FT%T", gmtime_r(&seconds, &fields));
    return out;
}

int accounting_call_sacct(const struct accounting_reader *reader, const char *job, int64_t since,
                          int64_t until, struct js_error *error)
{
    if (job && (!*job || job[cell_job_id_length(job)] || strchr(job, '[') || strlen(job) > 50))
        return 0; /* Slurm has no such job */
    /* Nobody can guess this delimiter, so no job's name can pass for further rows. */
    unsigned long long secret;
    if (getrandom(&secret, sizeof secret, 0) < 0)
        return error_from_errno(error, "getrandom");
    char delimiter[64], jobs[64], start[64], end[64];
    snprintf(delimiter, sizeof delimiter, "--delimiter=|%016llx|", secret);
    char *arguments[16] = {"sacct",        "--allusers", "--allocations",
                           "--duplicates", "--noheader", "--parsable2",
                           "--noconvert",  delimiter,    ("--format=" SACCT_COLUMNS)};
    size_t n = 0;
    while (arguments[n])
        n++;
    if (job) {
        snprintf(jobs, sizeof jobs, "--jobs=%s", job);
        arguments[n++] = jobs;
    } else {
        /* To sacct, 0 is the start of today. */
        arguments[n++] = time_option(start, sizeof start, "starttime",
                                     since > NS_PER_SECOND ? since / NS_PER_SECOND : 1);
        if (until)
            arguments[n++] = time_option(end, sizeof end, "endtime", until / NS_PER_SECOND + 1);
    }
    struct bytes output = {0};
    int result = capture_sacct(arguments, &output, error);
    struct accounting_reader own = *reader;
    own.columns = SACCT_COLUMNS;
    if (!result) {
        struct reading reading = {&own,        "sacct",
                                  output.data, output.data + output.size,
                                  output.data, .delimiter = strchr(delimiter, '=') + 1};
        result = reading_run(&reading, error);
    }
    free(output.data);
    return result;
}
