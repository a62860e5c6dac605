#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/export_files.h"
#include "cli/list_options.h"

/* NULL after a message. */
static const struct export_format *choose_format(const struct invocation *invocation,
                                                 const char *path)
{
    const char *names[COUNT_OF(export_formats) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(export_formats); i++)
        names[i] = export_formats[i].name;
    if (cli_option(invocation, "format")) {
        int choice = cli_choice(invocation, "format", names);
        return choice < 0 ? NULL : &export_formats[choice];
    }
    const struct export_format *format = path ? export_format_of(path) : NULL;
    if (!format && path)
        cli_fail_usage(invocation, "the name %s does not say which format; give --format", path);
    else if (!format)
        cli_fail_usage(invocation, "give -o FILE, or --format to write to standard output");
    return format;
}

static int export_one(const struct invocation *invocation, struct export *export,
                      struct js_archive *archive, export_fn *write, const char *path)
{
    int status = cli_find_subject(invocation, archive, invocation->arguments[0], &export->run);
    if (!status)
        status = export_to_path(export, write, path);
    if (!status && export->n_inexact)
        cli_warn("the total is a bound or an estimate in %zu of %zu series", export->n_inexact,
                 export->n_series);
    js_run_unref(export->run);
    return status;
}

/* One job goes to one file; with --nightly, jobs are either named or chosen by filters. */
static int check_choice(const struct invocation *invocation, const char *nightly)
{
    static const struct option_spec filters[] = {LIST_FILTER_OPTIONS};
    const char *format = cli_option(invocation, "format");
    if (!nightly && invocation->n_arguments != 1)
        return cli_fail_usage(invocation, "export needs one JOB, or --nightly");
    if (nightly && (!*nightly || cli_option(invocation, "output") ||
                    (format && !text_equal(format, "pickle"))))
        return cli_fail_usage(
            invocation, "--nightly needs a folder, and takes no -o or other format than pickle");
    for (size_t i = 0; invocation->n_arguments && i < COUNT_OF(filters); i++)
        if (cli_option(invocation, filters[i].name) &&
            (nightly || !cli_is_host_period(invocation, filters[i].name)))
            return cli_fail_usage(invocation, "--%s is for --nightly with no JOB", filters[i].name);
    return 0;
}

static int export_job(const struct invocation *invocation)
{
    const char *path = cli_option(invocation, "output");
    if (path && text_equal(path, "-"))
        path = NULL;
    const char *nightly = cli_option(invocation, "nightly");
    if (check_choice(invocation, nightly))
        return EXIT_USAGE;
    const struct export_format *format =
        nightly ? export_format_of(".pickle") : choose_format(invocation, path);
    int align = cli_choice(invocation, "align", export_alignments);
    if (!format || align < 0)
        return EXIT_USAGE;
    if (!path && !nightly && !format->is_text && isatty(STDOUT_FILENO))
        return cli_fail_usage(invocation, "%s is not text; give -o FILE", format->name);
    if (format->keeps_own_times && !cli_option(invocation, "align"))
        align = JS_ALIGN_NONE;

    const char **types = cli_option_values(invocation, "type");
    struct export export = {
        .align = (enum js_align)align, .types = types, .messages = &cli_messages};
    struct js_archive *archive = NULL;
    int status = types ? cli_open_archive(invocation, &archive) : cli_fail("out of memory");
    if (!status)
        status = nightly ? export_nightly(invocation, &export, archive, nightly)
                         : export_one(invocation, &export, archive, format->write, path);
    free(types);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"output", 'o', "FILE", "where to write (default: standard output)"},
    {"format", 0, "npz|csv|json|msgpack|pickle|sqlite|trace|tacc|js1",
     "what to write (default: by FILE's ending)"},
    {"align", 0, "linear|nearest|none",
     "how hosts get their times (default: linear, but none for tacc)"},
    {"type", 0, "A,B", "only these types, such as cpu,mem"},
    {"nightly", 0, "DIR",
     "pickle many jobs into DIR/YYYY-MM-DD/JOB (default: those since yesterday)"},
    LIST_FILTER_OPTIONS,
    {0},
};

const struct command export_command = {
    .name = "export",
    .arguments = "JOB | --nightly DIR [JOB...]",
    .summary = "Write all of a job's series to a file, for other tools",
    .example = "jobstats export 1835740 -o job.npz",
    .page = "export.md",
    .options = options,
    .most_arguments = SIZE_MAX,
    .run = export_job,
};
