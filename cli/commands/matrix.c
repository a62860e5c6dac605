#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "cli/borrow.h"
#include "cli/progress.h"
#include "cli/results.h"
#include "probes/compare/matrix.h"
#include "probes/compare/origin.h"
#include "probes/compare/report.h"

static const char *const settings[] = {"command", "workload", "workloads", "collectors",
                                       "warmups", "repeats",  "timeout",   "build"};

/* Lists on the command line take the place of the file's. */
static void forget_overridden(const struct invocation *invocation, struct plan *plan)
{
    if (cli_option(invocation, "command") || invocation->n_arguments)
        names_free(&plan->commands);
    if (cli_option(invocation, "workload") || cli_option(invocation, "workloads"))
        names_free(&plan->workloads);
    if (cli_option(invocation, "build"))
        plan->builds.count = 0;
    if (cli_option(invocation, "collectors"))
        memset(plan->collects, 0, sizeof plan->collects);
}

static int refuse(const struct invocation *invocation, const char *option,
                  const struct js_error *error)
{
    if (error->code == ENOMEM)
        return cli_fail("out of memory");
    return option ? cli_fail_usage(invocation, "--%s: %s", option, error->message)
                  : cli_fail_usage(invocation, "%s", error->message);
}

static int read_plan(const struct invocation *invocation, struct plan *plan)
{
    struct js_error error;
    const char *file = cli_option(invocation, "file"), *value;
    if (file && plan_read(plan, file, &error) < 0)
        return cli_fail("%s", error.message);
    forget_overridden(invocation, plan);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        for (size_t n = 0; (value = cli_option_at(invocation, settings[i], n)); n++)
            if (plan_set(plan, settings[i], value, &error) < 0)
                return refuse(invocation, settings[i], &error);
    if (invocation->n_arguments && plan_add_command(plan, invocation->arguments, &error) < 0)
        return refuse(invocation, NULL, &error);
    if (plan->commands.list.count)
        return 0;
    return file ? cli_fail("%s: there is no line command = ...", file)
                : cli_fail_usage(invocation, "matrix needs a command, --file or --list");
}

static void show_progress(size_t done, size_t all)
{
    messages_progress(&cli_messages, "run %zu of %zu", done + 1, all);
}

static void name_failure(const struct measurement *measurement, const char *cause)
{
    char name[600];
    cli_fail("failed: %s: %s", results_name(measurement, name, sizeof name), cause);
}

static int describe_origin(const char *top, struct result_folder *stored, struct result *origin)
{
    struct js_error error;
    *origin = (struct result){.folder = "", .time = (double)clock_wall() / 1e9};
    if (top && git_describe(top, stored->path, &stored->arena, origin, &error) < 0)
        return cli_fail("%s", error.message);
    return machine_describe(&stored->arena, origin) ? 0 : cli_fail("out of memory");
}

static int store_and_show(const struct invocation *invocation, struct result_folder *stored,
                          struct matrix *matrix)
{
    size_t count = matrix->plan->commands.list.count;
    struct js_error error;
    const char *commit = matrix->results[0].commit, *now = commit;
    if (commit && git_resolve("HEAD", &stored->arena, &now, &error) < 0)
        cli_warn("%s", error.message);
    bool moved = !result_same_text(commit, now);
    if (moved)
        cli_warn("HEAD is not what it was before the runs, so their tree counts as dirty");
    int status = 0;
    for (size_t i = 0; i < count; i++) {
        struct result *result = &matrix->results[i];
        result->dirty |= moved;
        if (result->n_measurements && results_store(stored, result)) {
            result->id = "(not stored)";
            status = EXIT_FAILURE;
        }
    }
    status |= cli_status(results_show(stdout, invocation->format, cli_option(invocation, "verbose"),
                                      matrix->results, count, &error),
                         &error);
    if (matrix->n_failed) {
        (void)fflush(stdout);
        return cli_fail("%zu of %zu measurements failed, and were not stored", matrix->n_failed,
                        matrix->cells.count);
    }
    return status;
}

static int measure(const struct invocation *invocation, struct result_folder *stored,
                   const char *top)
{
    struct js_error error;
    struct result origin;
    struct plan plan = plan_start();
    struct matrix matrix = {.plan = &plan, .failed = name_failure, .progress = show_progress};
    int status = read_plan(invocation, &plan);
    if (!status)
        status = describe_origin(top, stored, &origin);
    if (!status && matrix_prepare(&matrix, &origin, &error) < 0)
        status = refuse(invocation, NULL, &error);
    if (!status && matrix_build(&plan, stderr, &error) < 0)
        status = cli_fail("the build failed, so nothing was measured: %s", error.message);
    if (!status && !(status = results_prepare(stored))) {
        bool counts = plan.collects[COLLECT_COUNTERS] || plan.collects[COLLECT_PROFILE];
        int loan = counts ? counters_borrow(invocation, NULL) : -1;
        progress_start();
        int result = matrix_run(&matrix, &error);
        progress_erase();
        counters_return(loan);
        status = result < 0 ? cli_fail("%s", error.message)
                            : store_and_show(invocation, stored, &matrix);
    }
    if (matrix.interruption)
        raise(matrix.interruption);
    matrix_free(&matrix);
    plan_free(&plan);
    return status;
}

static int show_stored(const struct invocation *invocation, struct result_folder *stored)
{
    struct js_error error;
    const struct result *result;
    const char *name = cli_option(invocation, "show");
    bool measures = invocation->n_arguments || cli_option(invocation, "file");
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        measures |= cli_option(invocation, settings[i]) != NULL;
    if (measures)
        return cli_fail_usage(invocation, "--list and --show run nothing");
    int found = result_folder_read(stored, &error);
    if (!found && !name) {
        results_list(stdout, invocation->format, stored);
        return 0;
    }
    if (found < 0 || (found = result_folder_find(stored, name, &result, &error)) < 0)
        return cli_fail("%s", error.message);
    return found ? cli_status(results_show(stdout, invocation->format,
                                           cli_option(invocation, "verbose"), result, 1, &error),
                              &error)
                 : cli_fail("%s has no result %s", stored->path, name);
}

static int run(const struct invocation *invocation)
{
    struct result_folder stored;
    const char *top;
    int status = results_locate(invocation, &stored, &top);
    if (!status)
        status = cli_option(invocation, "list") || cli_option(invocation, "show")
                     ? show_stored(invocation, &stored)
                     : measure(invocation, &stored, top);
    result_folder_close(&stored);
    return status;
}

const struct command matrix_command = {
    .name = "matrix",
    .arguments = "[-- COMMAND...]",
    .summary = "Measure commands on workloads, and keep the results by git commit",
    .example = "jobstats matrix --workloads 100000,200000,400000 -c time,memory -- seq {}",
    .page = "compare.md",
    .reads = READS_NOTHING,
    .options =
        (const struct option_spec[]){
            {"file", 'f', "FILE", "an INI file with these options; those given here replace them"},
            {"build", 0, "TEXT", "a command to run first, such as make; repeatable"},
            {"command", 'b', "TEXT", "one more command, with quotes but no shell; repeatable"},
            {"workload", 'w', "TEXT",
             "a workload, which takes the place of {}, else comes last; repeatable"},
            {"workloads", 0, "A,B", "several workloads; numbers are sizes, and get a growth model"},
            {"collectors", 'c', "A,B", "any of time, counters, memory and profile (default: time)"},
            {"warmups", 0, "N", "runs that are not measured (default: 1)"},
            {"repeats", 'r', "N", "runs that are measured (default: 10)"},
            {"timeout", 0, "DURATION", "a run that takes longer is ended, and fails"},
            {"verbose", 'v', NULL, "give every metric in the text"},
            {"list", 0, NULL, "list the stored results"},
            {"show", 0, "RESULT", "show one of them again"},
            RESULTS_OPTION,
            {0},
        },
    .most_arguments = SIZE_MAX,
    .options_come_first = true,
    .run = run,
};
