#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "probes/gputrace/report.h"
#include "render/export/export.h"
#include "render/format/table.h"

struct product {
    const char *ending;
    gputrace_write_fn *write;
    enum gpu_kind kind;
};

static const struct product database = {".db", gputrace_write_database, 0};
static const struct product dispatches = {".csv", gputrace_write_dispatches, GPU_DISPATCH};
static const struct product chrome = {".json", gputrace_write_chrome, 0};

static void show_reading(void *context, const char *file, uint64_t lines)
{
    progress_show(context, "%" PRIu64 " lines read; now in %s", lines, file);
}

static void report_problems(const struct gpu_trace *trace)
{
    for (size_t i = 0; i < trace->problems.count; i++) {
        const struct gpu_problem *problem = &trace->problems.items[i];
        if (problem->file)
            cli_warn("%s: %" PRIu64 " %s; the first is in line %" PRIu64 ": %s", problem->file,
                     problem->count, problem->what, problem->first_line, problem->first_text);
        else
            cli_warn("%" PRIu64 " %s%s%s", problem->count, problem->what,
                     problem->first_text ? "; the first is " : "",
                     problem->first_text ? problem->first_text : "");
    }
}

static int read_inputs(const struct invocation *invocation, struct gputrace *job)
{
    struct js_error error;
    int result = 0;
    for (size_t i = 0; !result && i < invocation->n_arguments; i++)
        result = gpu_read_path(&job->trace, invocation->arguments[i], &error);
    if (!result)
        result = gpu_finish(&job->trace, &error);
    progress_erase(&job->progress);
    if (result < 0)
        return cli_fail("%s", error.message);
    report_problems(&job->trace);
    bool has_any = job->trace.facts.count || job->trace.marks.count;
    for (enum gpu_kind kind = 0; kind < GPU_N_KINDS; kind++)
        has_any |= job->trace.totals[kind].rows.count > 0;
    if (!has_any)
        return cli_fail("%s%s: no records of rocprof, rocprofv3 or nsys were found",
                        invocation->arguments[0],
                        invocation->n_arguments > 1 ? " and the rest" : "");
    if (job->trace.problems.count && cli_option(invocation, "strict"))
        return cli_fail("stopped by --strict");
    return 0;
}

static struct cell duration_cell(bool is_known, uint64_t nanoseconds)
{
    return is_known ? cell_nanoseconds(nanoseconds) : cell_text(NULL);
}

static void print_totals(const struct gpu_trace *trace, enum format format)
{
    static const char *const for_people[] = {"kind", "calls", "total", "share", "average",
                                             "min",  "max",   "name",  NULL};
    static const char *const for_programs[] = {
        "kind", "calls", "total_ns", "share", "average_ns", "min_ns", "max_ns", "name", NULL};
    static const struct {
        enum gpu_kind kind;
        const char *name;
    } kinds[] = {{GPU_DISPATCH, "dispatch"}, {GPU_OP, "op"},   {GPU_COPY, "copy"},
                 {GPU_HIP, "hip"},           {GPU_HSA, "hsa"}, {GPU_RANGE, "range"}};
    struct table table =
        table_start(stdout, format, format == FORMAT_TEXT ? for_people : for_programs);
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        const struct gpu_totals *totals = &trace->totals[kinds[k].kind];
        for (size_t i = 0; i < totals->rows.count; i++) {
            const struct gpu_total *row = &totals->rows.items[i];
            uint64_t timed = row->timed_calls;
            table_add(&table,
                      (struct cell[]){cell_text(kinds[k].name), cell_count(row->calls),
                                      duration_cell(timed, row->total),
                                      cell_quantity(timed && totals->total
                                                        ? (double)row->total / (double)totals->total
                                                        : NAN,
                                                    "ratio"),
                                      duration_cell(timed, timed ? row->total / timed : 0),
                                      duration_cell(row->least <= row->most, row->least),
                                      duration_cell(row->least <= row->most, row->most),
                                      cell_text(gpu_text(trace, row->name))});
        }
    }
    table_finish(&table);
}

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

static int write_product(struct gputrace *job, struct outputs *outputs, struct product product)
{
    const char *path = outputs->count ? arena_printf(&outputs->paths, "%.*s%s", (int)outputs->stem,
                                                     outputs->path, product.ending)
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
    int status = output_file_open(file, path);
    if (!status)
        status = product.write(job, file, product.kind);
    progress_erase(&job->progress);
    return status;
}

static int write_companions(struct gputrace *job, struct outputs *outputs)
{
    const struct gpu_trace *trace = &job->trace;
    bool has_ops = trace->totals[GPU_OP].rows.count;
    const struct product totals[] = {
        {".stats.csv", gputrace_write_totals, GPU_OP},
        {has_ops ? ".dispatch_stats.csv" : ".stats.csv", gputrace_write_totals, GPU_DISPATCH},
        {".copy_stats.csv", gputrace_write_totals, GPU_COPY},
        {".hip_stats.csv", gputrace_write_totals, GPU_HIP},
        {".hsa_stats.csv", gputrace_write_totals, GPU_HSA},
        {".roctx_stats.csv", gputrace_write_totals, GPU_RANGE},
    };
    int status = trace->dispatches.count ? write_product(job, outputs, dispatches) : 0;
    for (size_t i = 0; !status && i < COUNT_OF(totals); i++)
        if (trace->totals[totals[i].kind].rows.count)
            status = write_product(job, outputs, totals[i]);
    if (!status)
        status = write_product(job, outputs, chrome);
    return status ? status
                  : write_product(job, outputs,
                                  (struct product){".sysinfo.txt", gputrace_write_system, 0});
}

static int write_outputs(const struct invocation *invocation, struct gputrace *job,
                         const char *path, const struct product *product)
{
    if (product == &dispatches && !job->trace.dispatches.count)
        return cli_fail(
            "the input has no dispatches for %s; a name that ends in .db gives its other tables",
            path);
    struct outputs outputs = {.path = path, .stem = strlen(path) - strlen(product->ending)};
    int status =
        product == &dispatches ? 0 : gputrace_find_system(job, cli_option(invocation, "sysinfo"));
    if (!status)
        status = write_product(job, &outputs, *product);
    if (!status && product == &database)
        status = write_companions(job, &outputs);
    status = output_files_close(outputs.files, outputs.count, status);
    arena_free(&outputs.paths);
    return status;
}

static int gputrace(const struct invocation *invocation)
{
    const struct product *const products[] = {&database, &dispatches, &chrome}, *product = NULL;
    const char *path = cli_option(invocation, "output");
    for (size_t i = 0; path && i < COUNT_OF(products); i++)
        if (export_has_ending(path, products[i]->ending))
            product = products[i];
    if (path && !product)
        return cli_fail_usage(invocation,
                              "the output must end in .csv, .db or .json, and '%s' does not", path);
    struct gputrace job = {.trace = {.skips_arguments = !product || product == &dispatches,
                                     .progress = show_reading,
                                     .context = &job.progress},
                           .progress = progress_start(),
                           .with_database = product == &database};
    int status = read_inputs(invocation, &job);
    if (!status && product)
        status = write_outputs(invocation, &job, path, product);
    else if (!status)
        print_totals(&job.trace, invocation->format);
    gpu_free(&job.trace);
    free(job.system.data);
    return status;
}

static const struct option_spec options[] = {
    {"output", 'o', "FILE",
     "X.csv: the dispatches; X.json: a trace; X.db: SQLite and all the rest"},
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
