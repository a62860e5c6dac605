#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/output_file.h"
#include "cli/progress.h"
#include "cli/target_options.h"
#include "probes/sched/record.h"
#include "probes/sched/report.h"

enum {
    NPZ,
    TRACE,
    REPORT,
    LAYOUT,
    N_OUTPUTS = LAYOUT + SCHED_LAYOUT_FILES
};

static const uint64_t DEFAULT_MAX_SIZE = UINT64_C(2) << 30;

struct sched {
    struct sched_log log;
    struct sched_replay replay;
    enum sched_table table;
    const char *paths[N_OUTPUTS];
    struct output_file files[N_OUTPUTS];
    const char *layout_folder;
    struct output layout[SCHED_LAYOUT_FILES];
    struct sched_columns *columns;
};

static int read_output_options(const struct invocation *invocation, struct sched *sched)
{
    int table =
        cli_choice(invocation, "table", (const char *const[]){"threads", "programs", "cpus", NULL});
    if (table < 0)
        return EXIT_USAGE;
    sched->table = cli_option(invocation, "table") ? (enum sched_table)table : ALL_TABLES;
    const char *path;
    for (size_t n = 0; (path = cli_option_at(invocation, "output", n)); n++) {
        size_t which = path_has_ending(path, ".npz") ? NPZ : TRACE;
        if (sched->paths[which] || (which == TRACE && !path_has_ending(path, ".json")))
            return cli_fail_usage(invocation, "-o takes one X.npz and one X.json, and not '%s'",
                                  path);
        sched->paths[which] = path;
    }
    sched->paths[REPORT] = cli_option(invocation, "report");
    sched->layout_folder = cli_option(invocation, "columns");
    for (size_t i = 0; sched->layout_folder && i < SCHED_LAYOUT_FILES; i++)
        if (!(sched->paths[LAYOUT + i] = arena_printf(&sched->log.memory, "%s/%s",
                                                      sched->layout_folder, sched_layout_files[i])))
            return cli_fail("out of memory");
    for (size_t i = 0; sched->paths[REPORT] && i < REPORT; i++)
        if (sched->paths[i] && text_equal(sched->paths[i], sched->paths[REPORT]))
            return cli_fail_usage(invocation, "--output and --report name the same file");
    return 0;
}

/* Before the window, so that a wrong path costs no recording. */
static int open_outputs(struct sched *sched)
{
    struct js_error error;
    int status = 0;
    sched_allow_many_files();
    if (sched->layout_folder && file_make_folders(sched->layout_folder, 0777) < 0)
        return cli_fail("cannot write in %s: %m", sched->layout_folder);
    for (size_t i = 0; !status && i < N_OUTPUTS; i++)
        status = sched->paths[i] ? output_file_open(&sched->files[i], sched->paths[i]) : 0;
    for (size_t i = 0; i < SCHED_LAYOUT_FILES; i++)
        sched->layout[i] = sched->files[LAYOUT + i].output;
    if (!status && (sched->paths[NPZ] || sched->layout_folder) &&
        sched_columns_open(&sched->columns, sched->paths[NPZ] ? &sched->files[NPZ].output : NULL,
                           sched->layout_folder ? sched->layout : NULL, &error) < 0)
        status = cli_fail("%s", error.message);
    return status;
}

static int report(const struct invocation *invocation, struct sched *sched)
{
    struct js_error error;
    progress_start();
    int result = sched_analyse(&sched->log, &sched->replay, sched->columns,
                               &sched->files[TRACE].output, &cli_messages, &error);
    if (!result && sched->paths[REPORT])
        sched_print(sched->files[REPORT].output.stream, &sched->replay, invocation->format,
                    sched->table);
    int status = output_files_close(sched->files, N_OUTPUTS, cli_status(result, &error));
    if (!status)
        sched_warn(&sched->replay, &cli_messages);
    if (!status && !sched->paths[REPORT])
        sched_print(stdout, &sched->replay, invocation->format, sched->table);
    fflush(stdout);
    return status;
}

static int read_dump(const struct invocation *invocation, struct sched *sched)
{
    static const char *const live_only[] = {"job", "after", "for", "buffer-size", "max-size"};
    for (size_t i = 0; i < COUNT_OF(live_only); i++)
        if (cli_option(invocation, live_only[i]))
            return cli_fail_usage(invocation, "--%s does not go with --dump", live_only[i]);
    if (invocation->n_arguments)
        return cli_fail_usage(invocation, "a command does not go with --dump");
    struct js_error error;
    unsigned pid = 0;
    int status = cli_number(invocation, "pid", 1, INT_MAX, &pid);
    if (status || (status = open_outputs(sched)))
        return status;
    if (pid && !ARRAY_PUSH(sched->log.members, (struct sched_member){(int32_t)pid, 0, -1}))
        return cli_fail("out of memory");
    sched->log.salvages = cli_option(invocation, "salvage");
    if (sched_open_dump(&sched->log, cli_option(invocation, "dump"),
                        cli_option(invocation, "events"), &error) < 0)
        return cli_fail("%s", error.message);
    return report(invocation, sched);
}

static int read_sizes(const struct invocation *invocation, struct sched_sizes *sizes)
{
    uint64_t buffer = 0, files = DEFAULT_MAX_SIZE;
    if (cli_size(invocation, "buffer-size", 4 << 10, 1 << 30, &buffer) ||
        cli_size(invocation, "max-size", 1 << 20, UINT64_C(1) << 50, &files))
        return EXIT_USAGE;
    *sizes = (struct sched_sizes){buffer ? (size_t)sysconf(_SC_PAGESIZE) : 0, files};
    while (sizes->buffer < buffer)
        sizes->buffer *= 2;
    return 0;
}

static int record(const struct invocation *invocation, struct sched *sched)
{
    struct target_options options;
    struct sched_sizes sizes;
    struct target target;
    struct js_error error;
    if (cli_option(invocation, "events") || cli_option(invocation, "salvage"))
        return cli_fail_usage(invocation, "--%s goes only with --dump",
                              cli_option(invocation, "events") ? "events" : "salvage");
    int status = target_options_read(invocation, &options);
    if (status || (status = read_sizes(invocation, &sizes)))
        return status;
    if (target_open(&target, &options, &error) < 0)
        return cli_fail("%s", error.message);
    status = open_outputs(sched);
    if (!status)
        status = cli_status(sched_record(&sched->log, &target, sizes, &error), &error);
    if (!status && !sched->paths[REPORT])
        target_warn_of_shared_output(&target, "--report");
    if (!status)
        status = report(invocation, sched);
    int command_status = target_close(&target);
    return status && !target.exec_failure ? status : command_status;
}

static int sched(const struct invocation *invocation)
{
    struct js_error error;
    struct sched job = {0};
    int status = sched_log_start(&job.log, &error) < 0 ? cli_fail("%s", error.message)
                                                       : read_output_options(invocation, &job);
    if (!status)
        status = (cli_option(invocation, "dump") ? read_dump : record)(invocation, &job);
    output_files_close(job.files, N_OUTPUTS, EXIT_FAILURE); /* those that a failure left open */
    sched_columns_free(job.columns);
    sched_replay_free(&job.replay);
    sched_log_free(&job.log);
    return status;
}

static const struct option_spec options[] = {
    TARGET_OPTIONS,
    {"output", 'o', "FILE",
     "X.npz: the events as columns; X.json: a trace for Perfetto; repeatable"},
    {"columns", 0, "DIR", "write the events as RecordSchedLog does, a file for each column"},
    {"report", 0, "FILE", "where to write the tables (default: standard output)"},
    {"table", 0, "threads|programs|cpus", "print only this table, and all of it"},
    {"buffer-size", 0, "SIZE", "the kernel's buffer for each CPU (default: up to 4M)"},
    {"max-size", 0, "SIZE", "end the window when the events in $TMPDIR reach this (default: 2G)"},
    {"dump", 0, "DIR", "read RecordSchedLog's per-CPU files; --pid then picks the job"},
    {"events", 0, "FILE", "the dump's copy of /proc/sched_log_traced_events"},
    {"salvage", 0, NULL, "read the dump's damaged files as far as they are sound"},
    {0},
};

const struct command sched_command = {
    .name = "sched",
    .arguments = TARGET_ARGUMENTS " | --dump DIR",
    .summary = "Trace the scheduler: which threads wait for a CPU, and who has it",
    .example = "jobstats sched --job 4711 --for 10 -o sched.json",
    .page = "sched.md",
    .reads = READS_CONFIG,
    .options = options,
    .most_arguments = SIZE_MAX,
    .options_come_first = true,
    .run = sched,
};
