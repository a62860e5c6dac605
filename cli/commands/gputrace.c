#include <limits.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/output_file.h"
#include "cli/progress.h"
#include "probes/gputrace/report.h"

struct file_type {
    const char *ending;
    gputrace_write_fn *write;
    enum gpu_kind kind;
};

static const struct file_type database = {".db", gputrace_write_database, 0};
static const struct file_type dispatches = {".csv", gputrace_write_dispatches, GPU_DISPATCH};
static const struct file_type chrome = {".json", gputrace_write_chrome, 0};

static bool is_input(const struct gpu_trace *trace, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && names_find(&trace->files, real) >= 0;
}

struct outputs {
    const char *path; /* as given; the others have its stem */
    size_t stem, count;
    struct output_file files[OUTPUT_MAX_OPEN];
    struct arena paths;
};

static int write_file(struct gputrace *job, struct outputs *outputs, struct file_type type)
{
    const char *path = outputs->count ? arena_printf(&outputs->paths, "%.*s%s", (int)outputs->stem,
                                                     outputs->path, type.ending)
                                      : outputs->path;
    if (!path)
        return cli_fail("out of memory");
    if (is_input(&job->trace, path)) {
        if (!outputs->count)
            return cli_fail("%s is also an input; choose another name", path);
        cli_warn("%s is an input, and is left as it is", path);
        return 0;
    }
    struct output_file *file = &outputs->files[outputs->count++];
    struct js_error error;
    int status = output_file_open(file, path);
    if (!status)
        status = cli_status(type.write(job, &file->output, type.kind, &error), &error);
    progress_erase();
    return status;
}

static int write_companions(struct gputrace *job, struct outputs *outputs)
{
    const struct gpu_trace *trace = &job->trace;
    bool has_ops = trace->totals[GPU_OP].rows.count;
    const struct file_type totals[] = {
        {".stats.csv", gputrace_write_totals, GPU_OP},
        {has_ops ? ".dispatch_stats.csv" : ".stats.csv", gputrace_write_totals, GPU_DISPATCH},
        {".copy_stats.csv", gputrace_write_totals, GPU_COPY},
        {".hip_stats.csv", gputrace_write_totals, GPU_HIP},
        {".hsa_stats.csv", gputrace_write_totals, GPU_HSA},
        {".roctx_stats.csv", gputrace_write_totals, GPU_RANGE},
    };
    int status = trace->dispatches.count ? write_file(job, outputs, dispatches) : 0;
    for (size_t i = 0; !status && i < COUNT_OF(totals); i++)
        if (trace->totals[totals[i].kind].rows.count)
            status = write_file(job, outputs, totals[i]);
    if (!status)
        status = write_file(job, outputs, chrome);
    return status ? status
                  : write_file(job, outputs,
                               (struct file_type){".sysinfo.txt", gputrace_write_system, 0});
}

static int write_outputs(const struct invocation *invocation, struct gputrace *job,
                         const char *path, const struct file_type *type)
{
    if (type == &dispatches && !job->trace.dispatches.count)
        return cli_fail(
            "the input has no dispatches for %s; a name that ends in .db gives its other tables",
            path);
    struct outputs outputs = {.path = path, .stem = strlen(path) - strlen(type->ending)};
    struct js_error error;
    const char *system = cli_option(invocation, "sysinfo");
    int status =
        type == &dispatches ? 0 : cli_status(gputrace_find_system(job, system, &error), &error);
    if (!status)
        status = write_file(job, &outputs, *type);
    if (!status && type == &database)
        status = write_companions(job, &outputs);
    status = output_files_close(outputs.files, outputs.count, status);
    arena_free(&outputs.paths);
    return status;
}

enum {
    TOTALS,
    GPUS,
    GAPS
};

/* The text has all three, unless one is named. */
static int print_tables(const struct invocation *invocation, const struct gputrace *job, int table)
{
    struct gpu_busy busy = {0};
    enum format format = invocation->format;
    bool all = format == FORMAT_TEXT && !cli_option(invocation, "table");
    int status = (all || table != TOTALS) && !gpu_busy_find(&job->trace, &busy)
                     ? cli_fail("out of memory")
                     : 0;
    if (!status && table != TOTALS && !busy.gpus.count)
        status = cli_fail("the input has no kernels or copies with their times");
    if (!status && table == TOTALS)
        gputrace_print_totals(stdout, format, job);
    for (int one = GPUS; !status && busy.gpus.count && one <= GAPS; one++) {
        if (all)
            puts(one == GPUS ? "\nHow busy each GPU was" : "\nThe longest gaps between kernels");
        if (one == GPUS && (all || table == one))
            gputrace_print_gpus(stdout, format, &busy);
        else if (all || table == one)
            gputrace_print_gaps(stdout, format, job, &busy);
    }
    gpu_busy_free(&busy);
    return status;
}

static int gputrace(const struct invocation *invocation)
{
    const struct file_type *const types[] = {&database, &dispatches, &chrome}, *type = NULL;
    const char *path = cli_option(invocation, "output");
    for (size_t i = 0; path && i < COUNT_OF(types); i++)
        if (path_has_ending(path, types[i]->ending))
            type = types[i];
    if (path && !type)
        return cli_fail_usage(invocation,
                              "the output must end in .csv, .db or .json, and '%s' does not", path);
    int table =
        cli_choice(invocation, "table", (const char *const[]){"totals", "gpus", "gaps", NULL});
    if (table < 0)
        return EXIT_USAGE;
    if (path && cli_option(invocation, "table"))
        return cli_fail_usage(invocation, "--table does not go with --output");
    struct gputrace job = {.full_names = cli_option(invocation, "full-names"),
                           .trace = {.skips_arguments = !type || type == &dispatches},
                           .messages = &cli_messages,
                           .with_database = type == &database};
    struct js_error error;
    progress_start();
    int status = cli_status(gputrace_read(&job, invocation->arguments, &error), &error);
    if (!status && job.trace.problems.count && cli_option(invocation, "strict"))
        status = cli_fail("stopped by --strict");
    if (!status && type)
        status = write_outputs(invocation, &job, path, type);
    else if (!status)
        status = print_tables(invocation, &job, table);
    gpu_free(&job.trace);
    free(job.system.data);
    return status;
}

static const struct option_spec options[] = {
    {"output", 'o', "FILE",
     "X.csv: the dispatches; X.json: a trace; X.db: SQLite and all the rest"},
    {"table", 0, "totals|gpus|gaps", "print only this table (default: in text all, else totals)"},
    FULL_NAMES_OPTION,
    {"sysinfo", 0, "FILE", "what rocminfo printed where the program ran (default: run it here)"},
    {"strict", 0, NULL, "fail on unknown lines, unmatched ranges and the like"},
    {0},
};

const struct command gputrace_command = {
    .name = "gputrace",
    .arguments = "PATH...",
    .summary = "Sum up or convert what rocprof, rocprofv3 or nsys recorded",
    .example = "jobstats gputrace rpl_data/ -o run.db",
    .page = "gputrace.md",
    .reads = READS_NOTHING,
    .options = options,
    .fewest_arguments = 1,
    .most_arguments = SIZE_MAX,
    .run = gputrace,
};
