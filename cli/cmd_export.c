#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/export.h"

struct export_format {
    const char *name;
    export_fn *write;
    const char *endings[5];
    bool is_text;
    bool keeps_own_times;                   /* unless --align is given */
    bool (*makes_folder)(const char *path); /* or NULL */
};

/* The first ending that fits a file's name chooses its format. */
static const struct export_format formats[] = {
    {"npz", export_npz, .endings = {".npz"}},
    {"csv", export_csv, {".csv"}, .is_text = true},
    {"trace", export_trace, {".trace", ".trace.json", ".perfetto.json"}, .is_text = true},
    {"json", export_json, {".json"}, .is_text = true},
    {"msgpack", export_msgpack, .endings = {".msgpack", ".mpk"}},
    {"sqlite", export_sqlite, .endings = {".sqlite", ".sqlite3", ".db"}},
    {"tacc",
     export_tacc,
     {".tacc", ".tar", ".tar.gz", ".tgz"},
     .keeps_own_times = true,
     .makes_folder = export_tacc_makes_folder},
};

static const struct export_format *format_of_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (const char *const *ending = formats[i].endings; *ending; ending++)
            if (export_has_ending(path, *ending))
                return &formats[i];
    return NULL;
}

/* NULL after a message. */
static const struct export_format *choose_format(const struct invocation *invocation,
                                                 const char *path)
{
    const char *names[COUNT_OF(formats) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i].name;
    if (cli_option(invocation, "format")) {
        int choice = cli_choice(invocation, "format", names);
        return choice < 0 ? NULL : &formats[choice];
    }
    const struct export_format *format = path ? format_of_path(path) : NULL;
    if (!format && path)
        cli_fail_usage(invocation, "the name %s does not say which format; give --format", path);
    else if (!format)
        cli_fail_usage(invocation, "give -o FILE, or --format to write to standard output");
    return format;
}

static int write_run(struct export *export, const struct export_format *format)
{
    const struct js_run_info *run = js_run_get_info(export->run);
    for (size_t i = 0; js_run_problem(export->run, i); i++)
        cli_warn_problem(js_run_problem(export->run, i));
    if (!run->n_hosts)
        return cli_fail("job %s has no samples to export", run->job);
    if (!(format->makes_folder && format->makes_folder(export->path)) &&
        output_file_open(&export->file, export->path) != 0)
        return EXIT_FAILURE;
    struct js_error error;
    int status = format->write(export, &error) < 0 ? cli_fail("%s", error.message) : EXIT_SUCCESS;
    status = output_file_close(&export->file, status);
    if (!status && export->n_inexact)
        cli_warn("the total is a bound or an estimate in %zu of %zu series", export->n_inexact,
                 export->n_series);
    return status;
}

static int export_job(const struct invocation *invocation)
{
    static const char *const alignments[] = {"linear", "nearest", "none", NULL};
    const char *path = cli_option(invocation, "output");
    if (path && text_equal(path, "-"))
        path = NULL;
    const struct export_format *format = choose_format(invocation, path);
    int align = cli_choice(invocation, "align", alignments);
    if (!format || align < 0)
        return EXIT_USAGE;
    if (!path && !format->is_text && isatty(STDOUT_FILENO))
        return cli_fail_usage(invocation, "%s is not text; give -o FILE", format->name);
    if (format->keeps_own_times && !cli_option(invocation, "align"))
        align = JS_ALIGN_NONE;

    struct export export = {.invocation = invocation,
                            .align = (enum js_align)align,
                            .align_name = alignments[align],
                            .path = path};
    struct js_archive *archive = NULL;
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status = cli_find_run(archive, invocation->arguments[0], &export.run);
    if (!status)
        status = write_run(&export, format);
    js_run_unref(export.run);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"output", 'o', "FILE", "where to write; by default, standard output"},
    {"format", 0, "KIND",
     "npz, csv, json, msgpack, sqlite, trace or tacc; by default, by FILE's ending"},
    {"align", 0, "HOW", "linear (default), nearest or none (default for tacc)"},
    {"type", 0, "TYPES", "only these types, such as cpu,mem"},
    {0},
};

const struct command export_command = {
    .name = "export",
    .arguments = "JOB",
    .summary = "Write all of a job's series to a file, for other tools",
    .example = "jobstats export 1835740 -o job.npz",
    .options = options,
    .fewest_arguments = 1,
    .most_arguments = 1,
    .run = export_job,
};
