#include <errno.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "render/format/spell.h"

static void print_files(const struct js_pruning *pruning, enum format format)
{
    static const char *const columns[] = {"file", "bytes", "last_sample", NULL};
    struct table table = table_start(stdout, format, columns);
    const struct js_pruned_file *file;
    for (size_t i = 0; (file = js_pruning_file(pruning, i)); i++)
        table_add(&table, (struct cell[]){cell_text(file->name), cell_count(file->size),
                                          cell_time(file->last)});
    if (format == FORMAT_TEXT && !js_pruning_file(pruning, 0))
        table_abandon(&table);
    else
        table_finish(&table);
}

static void print_totals(const struct js_pruning_info *info, bool dry_run)
{
    printf("%s %zu summar%s and %s %zu file%s, %s; that leaves %zu, %s\n",
           dry_run ? "would store" : "stored", info->n_summarized,
           info->n_summarized == 1 ? "y" : "ies", dry_run ? "remove" : "removed", info->n_removed,
           plural(info->n_removed), spell_quantity((double)info->bytes_removed, "B").text,
           info->n_left, spell_quantity((double)info->bytes_left, "B").text);
    if (info->n_held)
        printf("%zu older file%s kept for jobs that ended later, still run, or have no summary\n",
               info->n_held, plural(info->n_held));
}

static int report(const struct invocation *invocation, const struct js_pruning *pruning)
{
    const struct js_pruning_info *info = js_pruning_get_info(pruning);
    bool dry_run = cli_option(invocation, "dry-run");
    for (size_t i = 0; js_pruning_problem(pruning, i); i++)
        cli_warn_problem(js_pruning_problem(pruning, i));
    if (dry_run || invocation->format != FORMAT_TEXT)
        print_files(pruning, invocation->format);
    if (invocation->format == FORMAT_TEXT)
        print_totals(info, dry_run);
    if (info->n_failed)
        return cli_fail("pruning is incomplete, for the reasons above");
    return info->is_over_size ? cli_fail("the files that must stay are over --max-size") : 0;
}

static int prune(const struct invocation *invocation)
{
    static const char *const names[][2] = {
        {"older-than", "older_than"}, {"before", "before"}, {"max-size", "max_size"}};
    const char *options[2 * COUNT_OF(names) + 3] = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (cli_option(invocation, names[i][0])) {
            options[count++] = names[i][1];
            options[count++] = cli_option(invocation, names[i][0]);
        }
    }
    if (!count)
        return cli_fail_usage(invocation, "say what to keep: --older-than, --before or --max-size");
    options[count++] = "dry_run";
    options[count] = cli_option(invocation, "dry-run") ? "yes" : "no";

    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    struct js_pruning *pruning = NULL;
    struct js_error error;
    int result = js_archive_prune(archive, options, &pruning, &error);
    status = result == -EINVAL ? cli_fail_usage(invocation, "%s", error.message)
             : result < 0      ? cli_fail("%s", error.message)
                               : report(invocation, pruning);
    js_pruning_free(pruning);
    js_archive_unref(archive);
    return status;
}

const struct command prune_command = {
    .name = "prune",
    .arguments = "",
    .summary = "Remove old samples from the archive, and keep their jobs' summaries",
    .example = "jobstats prune --older-than 1y --dry-run",
    .page = "archive.md",
    .options =
        (const struct option_spec[]){
            {"older-than", 0, "AGE", "remove what is older, such as 90d, 26w or 2y"},
            {"before", 0, "TIME", "remove what ended before this time"},
            {"max-size", 0, "SIZE", "remove the oldest until the rest fits, such as 500G"},
            {"dry-run", 0, NULL, "say what would be done, and change nothing"},
            {0},
        },
    .run = prune,
};
