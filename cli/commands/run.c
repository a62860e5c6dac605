#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/watched.h"
#include "render/job/report.h"

/* A spool of its own, so that runs can share an output folder with each other or with a daemon. */
static int make_spool(const char *output, char spool[PATH_MAX])
{
    const char *temporary = getenv("TMPDIR");
    const char *parent = output ? output : temporary && *temporary ? temporary : "/tmp";
    snprintf(spool, PATH_MAX, "%s/%sjobstats-run-XXXXXX", parent, output ? "." : "");
    if ((output && file_make_folders(output, 0777) < 0) || !mkdtemp(spool))
        return cli_fail("cannot write in %s: %m", parent);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void report(const struct invocation *invocation, const struct watched *watched)
{
    struct js_archive *archive;
    struct js_run *run = NULL;
    struct js_error error;
    if (js_archive_open(watched->spool, (const char *[]){"index", "none", NULL}, &archive, &error) <
        0) {
        cli_warn("%s", error.message);
        return;
    }
    if (cli_find_run(archive, watched->job, &run) == 0)
        run_report(stderr, invocation->format, run, true);
    js_run_unref(run);
    js_archive_unref(archive);
}

/* A name that another run took in the same second is passed over. */
static int keep_file(int from, const char *name, int to, mode_t mode)
{
    char *suffix, wanted[NAME_MAX + 1];
    for (uint64_t start = strtoull(name, &suffix, 10);; start++) {
        snprintf(wanted, sizeof wanted, "%" PRIu64 "%.20s", start, suffix);
        int claim = openat(to, wanted, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (claim < 0 && errno == EEXIST)
            continue;
        if (claim < 0)
            return -1;
        close(claim);
        fchmodat(from, name, mode, 0);
        return renameat(from, name, to, wanted);
    }
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool keep_host(const char *spool, const char *host, const char *output)
{
    char from_path[PATH_MAX + NAME_MAX + 1], to_path[PATH_MAX + NAME_MAX + 1];
    snprintf(from_path, sizeof from_path, "%s/%s", spool, host);
    snprintf(to_path, sizeof to_path, "%s/%s", output, host);
    mode_t mask = umask(0);
    umask(mask);
    mkdir(to_path, 0777);
    int from = open(from_path, O_PATH | O_CLOEXEC), to = open(to_path, O_PATH | O_CLOEXEC);
    struct dirent **files;
    int count = scandir(from_path, &files, is_shown, versionsort);
    bool kept = count >= 0;
    for (int i = 0; i < count; i++) {
        kept = kept && keep_file(from, files[i]->d_name, to, 0666 & ~mask) == 0;
        free(files[i]);
    }
    if (count >= 0)
        free(files);
    if (!kept)
        cli_warn("cannot move the records to %s: %m; they stay in %s", to_path, spool);
    close(from);
    close(to);
    return kept;
}

static bool keep_records(const char *spool, const char *output)
{
    struct dirent **hosts;
    int count = scandir(spool, &hosts, is_shown, NULL);
    bool kept = count >= 0;
    for (int i = 0; i < count; i++) {
        kept = keep_host(spool, hosts[i]->d_name, output) && kept;
        free(hosts[i]);
    }
    if (count >= 0)
        free(hosts);
    return kept;
}

static int read_options(const struct invocation *invocation, struct watched *watched)
{
    const char *job = cli_option(invocation, "job"), *interval = cli_option(invocation, "interval");
    char safe[256];
    double seconds;
    if (job && (!*job || text_equal(job, "-") || strpbrk(job, "/ @") ||
                !text_equal(job, text_printable(safe, sizeof safe, job))))
        return cli_fail_usage(invocation, "'%s' cannot be a job id", job);
    if (cli_duration(invocation, "interval", 0.001, 86400, &seconds))
        return EXIT_USAGE;
    watched->job = job ? job : watched->job;
    watched->interval = interval ? interval : "1";
    return 0;
}

static int run(const struct invocation *invocation)
{
    char spool[PATH_MAX], job[32];
    const char *output = cli_option(invocation, "output");
    snprintf(job, sizeof job, "run-%d", (int)getpid());
    struct watched watched = {.command = invocation->arguments, .job = job, .spool = spool};
    int status = read_options(invocation, &watched);
    if (status || (status = make_spool(output, spool)))
        return status;

    status = watched_run(&watched);
    if (!status)
        report(invocation, &watched);
    bool kept = status || !output || keep_records(spool, output);
    if (kept)
        nftw(spool, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    if (!status)
        status = watched_pass_status(&watched);
    return status ? status : !kept;
}

const struct command run_command = {
    .name = "run",
    .arguments = "-- COMMAND...",
    .summary = "Monitor one command here and now, and report on standard error",
    .example = "jobstats run -o records -- make -j8",
    .page = "your-jobs.md",
    .reads = READS_NOTHING,
    .options =
        (const struct option_spec[]){
            {"output", 'o', "DIR", "keep the records in this archive"},
            {"job", 0, "JOB", "the job id to record (default: run-PID)"},
            {"interval", 0, "DURATION", "between samples (default: 1)"},
            {0},
        },
    .fewest_arguments = 1,
    .most_arguments = SIZE_MAX,
    .options_come_first = true,
    .run = run,
};
