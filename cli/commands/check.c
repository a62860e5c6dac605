#include <stdlib.h>

#include "cli/cli.h"
#include "render/format/spell.h"

static void print_problem(struct table *table, const struct js_problem *problem)
{
    const char *kind = js_problem_kind_name(problem->kind);
    if (table->format != FORMAT_TEXT) {
        table_add(table, (struct cell[]){cell_text(kind), cell_text(problem->file),
                                         cell_text(problem->place), cell_text(problem->cause)});
        return;
    }
    print_safely(stdout, problem->file);
    printf(": %s%s", problem->place, *problem->place ? ": " : "");
    print_safely(stdout, problem->cause);
    printf(" [%s]\n", kind);
}

static int check_archive(struct js_archive *archive, struct table *table,
                         struct js_check_info *totals)
{
    struct js_check *check;
    struct js_error error;
    int result = js_archive_check(archive, &check, &error);
    js_archive_unref(archive);
    if (result < 0)
        return cli_fail("%s", error.message);
    const struct js_check_info *info = js_check_get_info(check);
    for (size_t i = 0; i < info->n_problems; i++)
        print_problem(table, js_check_problem(check, i));
    totals->n_files += info->n_files;
    totals->n_samples += info->n_samples;
    totals->n_damaged_files += info->n_damaged_files;
    js_check_free(check);
    return 0;
}

static int check_files(const struct invocation *invocation)
{
    static const char *const columns[] = {"kind", "file", "place", "cause", NULL};
    struct table table = table_start(stdout, invocation->format, columns);
    struct js_check_info totals = {0};
    int status = 0;
    for (size_t i = 0; !i || i < invocation->n_arguments; i++) {
        struct js_archive *archive;
        int failure = invocation->n_arguments
                          ? cli_open_path(invocation, invocation->arguments[i], &archive)
                          : cli_open_archive(invocation, &archive);
        if (failure || (failure = check_archive(archive, &table, &totals)))
            status = failure;
    }
    if (invocation->format != FORMAT_TEXT)
        table_finish(&table);
    else if (totals.n_files || !status)
        printf("%zu file%s with %zu sample%s: %s\n", totals.n_files, plural(totals.n_files),
               totals.n_samples, plural(totals.n_samples),
               totals.n_damaged_files ? "some data is lost" : "all sound");
    return status ? status : totals.n_damaged_files ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command check_command = {
    .name = "check",
    .arguments = "[PATH...]",
    .summary = "Report damage, gaps and strays; exit 1 if a file is damaged",
    .example = "jobstats check /var/spool/jobstats",
    .page = "troubleshooting.md",
    .most_arguments = SIZE_MAX,
    .run = check_files,
};
