#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/list_options.h"
#include "render/export/export.h"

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
    {"pickle", export_pickle, .endings = {".pickle", ".pkl"}},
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

static int export_one(struct export *export, struct js_archive *archive,
                      const struct export_format *format)
{
    int status = cli_find_run(archive, export->invocation->arguments[0], &export->run);
    if (!status)
        status = export_write_run(export, format->write,
                                  format->makes_folder && format->makes_folder(export->path));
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
        if (cli_option(invocation, filters[i].name))
            return cli_fail_usage(invocation, "--%s is for --nightly with no JOB", filters[i].name);
    return 0;
}

static int export_job(const struct invocation *invocation)
{
    static const char *const alignments[] = {"linear", "nearest", "none", NULL};
    const char *path = cli_option(invocation, "output");
    if (path && text_equal(path, "-"))
        path = NULL;
    const char *nightly = cli_option(invocation, "nightly");
    if (check_choice(invocation, nightly))
        return EXIT_USAGE;
    const struct export_format *format =
        nightly ? format_of_path(".pickle") : choose_format(invocation, path);
    int align = cli_choice(invocation, "align", alignments);
    if (!format || align < 0)
        return EXIT_USAGE;
    if (!path && !nightly && !format->is_text && isatty(STDOUT_FILENO))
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
        status = nightly ? export_nightly(&export, archive, nightly)
                         : export_one(&export, archive, format);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"output", 'o', "FILE", "where to write (default: standard output)"},
    {"format", 0, "npz|csv|json|msgpack|pickle|sqlite|trace|tacc",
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
