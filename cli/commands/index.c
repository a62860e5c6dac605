#include "cli/list_options.h"
#include "render/format/spell.h"

static void print_outcome(const struct js_indexing_info *info, enum format format)
{
    static const char *const columns[] = {"index", "files", "read", "gone", NULL};
    if (format == FORMAT_TEXT) {
        print_safely(stdout, info->path);
        printf(": %zu file%s, of which %zu read now; %zu gone\n", info->n_files,
               plural(info->n_files), info->n_read, info->n_gone);
        return;
    }
    struct table table = table_start(stdout, format, columns);
    table_add(&table, (struct cell[]){cell_text(info->path), cell_count(info->n_files),
                                      cell_count(info->n_read), cell_count(info->n_gone)});
    table_finish(&table);
}

/* Adding up the runs works out the summaries that they lack, and indexing again publishes those. */
static int summarize_runs(const struct invocation *invocation, struct js_archive *archive)
{
    const char *const ended[] = {"running", "no", "since",
                                 cli_option(invocation, "summarize-since"), NULL};
    struct js_usage *usage = NULL;
    struct js_indexing *indexing = NULL;
    struct js_error error;
    int status = cli_add_up_runs(invocation, archive, ended, "cluster", &usage);
    if (!status && js_archive_index(archive, false, &indexing, &error) < 0)
        status = cli_fail("%s", error.message);
    if (!status)
        status = cli_usage_status(usage);
    js_indexing_free(indexing);
    js_usage_free(usage);
    return status;
}

static int index_archive(const struct invocation *invocation)
{
    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    struct js_indexing *indexing = NULL;
    struct js_error error;
    if (js_archive_index(archive, cli_option(invocation, "rebuild"), &indexing, &error) < 0) {
        status = cli_fail("%s", error.message);
    } else {
        for (size_t i = 0; js_indexing_problem(indexing, i); i++)
            cli_warn_problem(js_indexing_problem(indexing, i));
        print_outcome(js_indexing_get_info(indexing), invocation->format);
        if (cli_option(invocation, "summarize-since"))
            status = summarize_runs(invocation, archive);
    }
    js_indexing_free(indexing);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {
    {"rebuild", 0, NULL, "read every file again"},
    {"summarize-since", 0, "TIME",
     "also keep in the index the metrics and findings of jobs since then"},
    {0},
};

const struct command index_command = {
    .name = "index",
    .arguments = "",
    .summary = "Bring the index up to date; the archive's owner makes one that all can use",
    .example = "jobstats index --summarize-since 2d",
    .page = "archive.md",
    .options = options,
    .run = index_archive,
};
