#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/borrow.h"
#include "cli/output_file.h"
#include "cli/target_options.h"
#include "probes/profile/report.h"

enum {
    TEXT_FUNCTIONS = 20
};

static const struct output_kind {
    const char *option;
    int (*write)(FILE *out, const struct profile_report *report, struct js_error *error);
} outputs[] = {
    {"folded", profile_write_folded},
    {"flame-graph", profile_write_flame_graph},
    {"output", profile_write_table},
};

static int read_sampling(const struct invocation *invocation, struct profile_options *options)
{
    struct stat folder;
    uint64_t stack_size = 0;
    int event =
        cli_choice(invocation, "event", (const char *const[]){"auto", "cycles", "clock", NULL});
    int split =
        cli_choice(invocation, "by", (const char *const[]){"thread", "process", "rank", NULL});
    *options = (struct profile_options){.event = event,
                                        .debug_folder = cli_option(invocation, "debug-dir"),
                                        .split = cli_option(invocation, "by") ? split + 1 : 0,
                                        .lines = cli_option(invocation, "lines"),
                                        .no_python = cli_option(invocation, "no-python")};
    if (event < 0 || split < 0 ||
        cli_number(invocation, "frequency", 1, PROFILE_MAX_FREQUENCY, &options->frequency) ||
        cli_size(invocation, "stack-size", PROFILE_MIN_STACK, PROFILE_MAX_STACK, &stack_size))
        return EXIT_USAGE;
    options->stack_size = (unsigned)stack_size;
    if (options->debug_folder &&
        (stat(options->debug_folder, &folder) < 0 || !S_ISDIR(folder.st_mode)))
        return cli_fail("%s is not a folder", options->debug_folder);
    return 0;
}

static int read_groups(const struct invocation *invocation, struct groups *groups)
{
    struct js_error error;
    const char *text;
    for (size_t i = 0; (text = cli_option_at(invocation, "group", i)); i++)
        if (groups_add(groups, text, &error) < 0)
            return cli_fail_usage(invocation, "--group '%.200s': %s", text, error.message);
    return 0;
}

/* The table goes to standard output, unless something else does. */
static const char *path_of(const struct invocation *invocation, const struct output_kind *output)
{
    const char *path = cli_option(invocation, output->option);
    if (path || output->write != profile_write_table)
        return path;
    for (const struct output_kind *other = outputs; other < output; other++)
        if ((path = cli_option(invocation, other->option)) && text_equal(path, "-"))
            return NULL;
    return "-";
}

static void check_table_path(const char *path)
{
    if (path_has_ending(path, ".html") || path_has_ending(path, ".htm") ||
        path_has_ending(path, ".svg"))
        cli_warn("%s will hold the table; for a picture, use --flame-graph FILE", path);
}

/* Before the window, which may be long and cannot be had again. A pipe can be opened only once. */
static int check_outputs(const struct invocation *invocation)
{
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *path = path_of(invocation, &outputs[i]);
        struct output_file file;
        struct stat status;
        for (size_t earlier = 0; path && earlier < i; earlier++) {
            const char *other = path_of(invocation, &outputs[earlier]);
            if (other && text_equal(path, other) && !text_equal(path, "/dev/null"))
                return cli_fail_usage(invocation, "--%s and --%s name the same file",
                                      outputs[earlier].option, outputs[i].option);
        }
        if (path && outputs[i].write == profile_write_table)
            check_table_path(path);
        if (!path || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
            continue;
        if (output_file_open(&file, path))
            return EXIT_FAILURE;
        output_file_close(&file, EXIT_FAILURE);
    }
    return 0;
}

/* One that fails does not keep the others from being written. */
static int write_outputs(const struct invocation *invocation, const struct profile_report *report)
{
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *path = path_of(invocation, &outputs[i]);
        struct output_file file;
        struct js_error error;
        if (path &&
            (output_file_open(&file, path) ||
             output_file_close(
                 &file, cli_status(outputs[i].write(file.output.stream, report, &error), &error))))
            status = EXIT_FAILURE;
    }
    fflush(stdout); /* the command may run for a long time yet */
    return status;
}

static void set_title(struct profile_report *report, const struct target *target)
{
    if (target->options.job)
        snprintf(report->title, sizeof report->title, "job %s", target->options.job);
    else if (target->options.command)
        snprintf(report->title, sizeof report->title, "%s", basename(target->options.command[0]));
    else
        snprintf(report->title, sizeof report->title, "process %d", (int)target->pid);
}

static int profile_and_report(const struct invocation *invocation, struct target *target,
                              const struct profile_options *options, struct groups *groups,
                              size_t most_functions)
{
    struct profile profile;
    struct js_error error;
    struct profile_report report = {.profile = &profile,
                                    .groups = groups,
                                    .messages = &cli_messages,
                                    .format = invocation->format,
                                    .most_functions = most_functions,
                                    .full_names = cli_option(invocation, "full-names")};
    int status = 0;
    if (profile_target(target, options, &profile, &error) < 0) {
        status = cli_fail("%s", error.message);
    } else {
        if (groups_sum(groups, &profile.stacks, &error) < 0) {
            status = cli_fail("%s", error.message);
            groups_free(groups);
        }
        report.window = target->ended - target->began;
        set_title(&report, target);
        profile_report_warn(&report);
        if (!cli_option(invocation, "output"))
            target_warn_of_shared_output(target, "--output");
        status |= write_outputs(invocation, &report);
    }
    profile_free(&profile);
    return status;
}

static int run_with(const struct invocation *invocation, struct groups *groups)
{
    struct target_options aim;
    struct profile_options options;
    struct target target;
    struct js_error error;
    unsigned limit = invocation->format == FORMAT_TEXT ? TEXT_FUNCTIONS : UINT_MAX;
    int status;
    if ((status = target_options_read(invocation, &aim)) ||
        (status = read_sampling(invocation, &options)) ||
        (status = cli_number(invocation, "limit", 0, UINT_MAX, &limit)) ||
        (status = read_groups(invocation, groups)) || (status = check_outputs(invocation)))
        return status;
    int loan = options.event == PROFILE_CLOCK ? -1 : counters_borrow(invocation, aim.job);
    if (target_open(&target, &aim, &error) < 0) {
        counters_return(loan);
        return cli_fail("%s", error.message);
    }
    status = profile_and_report(invocation, &target, &options, groups, limit);
    counters_return(loan);
    int command_status = target_close(&target);
    return command_status ? command_status : status;
}

static int run(const struct invocation *invocation)
{
    struct groups groups = {0};
    int status = run_with(invocation, &groups);
    groups_free(&groups);
    return status;
}

const struct command profile_command = {
    .name = "profile",
    .arguments = TARGET_ARGUMENTS,
    .summary = "Sample the call stacks of a job, a process or a command",
    .example = "jobstats profile --job 4711 --after 60 --for 120 --flame-graph 4711.html",
    .page = "profile.md",
    .reads = READS_CONFIG,
    .options =
        (const struct option_spec[]){
            TARGET_OPTIONS,
            {"output", 'o', "FILE", "where to write the table (default: standard output)"},
            {"folded", 0, "FILE", "also write folded stacks"},
            {"flame-graph", 0, "FILE", "also write a flame graph, as one HTML page"},
            {"group", 'g', "NAME=PATTERN", "sum the time in frames that match (PCRE2); repeatable"},
            {"limit", 'n', "N", "only the first N functions (default: 20 in text, else all)"},
            {"lines", 0, NULL, "show inlined functions, and the time of each source line"},
            {"by", 0, "thread|process|rank", "also show each of these apart"},
            {"no-python", 0, NULL, "show the interpreter's frames, and not Python's own"},
            FULL_NAMES_OPTION,
            {"frequency", 'F', "HZ", "samples for each second of CPU time (default: 99)"},
            {"event", 0, "auto|cycles|clock",
             "what to count (default: auto, which is cycles if a counter is free)"},
            {"stack-size", 0, "SIZE", "how much of the stack a sample copies (default: 32K)"},
            {"debug-dir", 0, "DIR", "look here too for separate debug files"},
            {0},
        },
    .most_arguments = SIZE_MAX,
    .options_come_first = true,
    .run = run,
};
