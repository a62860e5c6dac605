#include "cli/page_files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory_stream.h"
#include "base/text.h"
#include "cli/list_options.h"
#include "cli/output_file.h"

struct site {
    const char *folder;
    const struct job_page_options *options;
    struct json rows; /* in memory, until the front page is written */
    size_t n_runs, n_failures;
};

static void print_path(const struct invocation *invocation, const char *path)
{
    struct table table =
        table_start(stdout, invocation->format, (const char *const[]){"file", NULL});
    table.has_started = invocation->format == FORMAT_TEXT;
    table_add(&table, (struct cell[]){cell_text(path)});
    table_finish(&table);
}

/* Gives the summary if the page was written. */
static struct js_summary *write_page(const char *path, struct js_run *run,
                                     const struct job_page_options *options)
{
    const char *job = js_run_get_info(run)->job;
    struct js_summary *summary = NULL;
    struct js_error error;
    struct output_file file = {0};
    int status = js_run_summarize(run, &summary, &error) < 0
                     ? cli_fail("job %s: %s", job, error.message)
                     : output_file_open(&file, path);
    if (!status) {
        for (size_t i = 0; js_summary_problem(summary, i); i++)
            cli_warn_problem(js_summary_problem(summary, i));
        if (job_page_write(file.output.stream, run, summary, options, &error) < 0)
            status = cli_fail("job %s: %s", job, error.message);
        status = output_file_close(&file, status);
    }
    if (!status)
        return summary;
    js_summary_free(summary);
    return NULL;
}

static char *path_in(const char *folder, const char *name)
{
    char *path;
    if (asprintf(&path, "%s%s%s", folder, !*folder || text_ends(folder, "/") ? "" : "/", name) >= 0)
        return path;
    cli_fail("out of memory");
    return NULL;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int page_files_write_job(const struct invocation *invocation, struct js_archive *archive,
                         const struct job_page_options *options)
{
    const char *output = cli_option(invocation, "output");
    struct js_run *run;
    int status = cli_find_subject(invocation, archive, invocation->arguments[0], &run);
    if (status)
        return status;
    char *path = output && !is_folder(output)
                     ? path_in("", output)
                     : path_in(output ? output : "", page_name(js_run_get_info(run)).text);
    struct js_summary *summary = path ? write_page(path, run, options) : NULL;
    if (summary && !text_equal(path, "-"))
        print_path(invocation, path);
    status = summary ? EXIT_SUCCESS : EXIT_FAILURE;
    js_summary_free(summary);
    js_run_unref(run);
    free(path);
    return status;
}

/* A job that fails still has its row, and does not stop the others. Releases the run. */
static void add_to_site(struct site *site, struct js_run *run)
{
    char *path = path_in(site->folder, page_name(js_run_get_info(run)).text);
    struct js_summary *summary = NULL;
    if (js_run_get_info(run)->pruned) /* it gets a row, but no page */
        js_run_summarize_briefly(run, &summary, NULL);
    else if (path)
        summary = write_page(path, run, site->options);
    site->n_runs++;
    site->n_failures += !summary;
    site_write_row(&site->rows, run, summary);
    js_summary_free(summary);
    js_run_unref(run);
    free(path);
    if (site->n_runs % 100 == 0 && isatty(STDERR_FILENO))
        fprintf(stderr, "%zu jobs\r", site->n_runs);
}

static int add_runs(struct site *site, const struct invocation *invocation,
                    struct js_archive *archive, struct js_list *list)
{
    struct js_run *run;
    struct js_error error;
    for (size_t i = 0; i < invocation->n_arguments; i++) {
        if (cli_find_subject(invocation, archive, invocation->arguments[i], &run) == 0)
            add_to_site(site, run);
        else
            site->n_failures++;
    }
    int result = 0;
    while (list && (result = js_list_next(list, &run, &error)) > 0)
        add_to_site(site, run);
    return result < 0 ? cli_fail("%s", error.message) : 0;
}

static int write_index(const struct invocation *invocation, const struct js_archive *archive,
                       const char *folder, const char *rows)
{
    static const struct option_spec filters[] = {LIST_FILTER_OPTIONS, LIST_ORDER_OPTIONS};
    const char *given[2 * COUNT_OF(filters) + 1] = {0}, **next = given;
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (cli_option(invocation, filters[i].name)) {
            *next++ = filters[i].name;
            *next++ = cli_option(invocation, filters[i].name);
        }
    }
    struct output_file file = {0};
    char *path = path_in(folder, "index.html");
    int status = path ? output_file_open(&file, path) : EXIT_FAILURE;
    if (!status) {
        site_write_index(file.output.stream, archive, given, rows);
        status = output_file_close(&file, 0);
    }
    if (!status)
        print_path(invocation, path);
    free(path);
    return status;
}

static int write_site(const struct invocation *invocation, struct js_archive *archive,
                      struct js_list *list, struct site *site)
{
    if (mkdir(site->folder, 0777) != 0 && !(errno == EEXIST && is_folder(site->folder)))
        return cli_fail("cannot make the folder %s: %m", site->folder);
    if (access(site->folder, W_OK) != 0)
        return cli_fail("%s: %m", site->folder);
    char *rows = NULL;
    size_t size;
    site->rows = (struct json){.out = memory_stream_open(&rows, &size), .depth = 1};
    if (!site->rows.out)
        return cli_fail("out of memory");
    int status = add_runs(site, invocation, archive, list);
    if (fclose(site->rows.out) != 0)
        status = cli_fail("out of memory");
    if (!status)
        status = write_index(invocation, archive, site->folder, rows);
    free(rows);
    if (!status && site->n_failures)
        return cli_fail("jobs that have no page: %zu", site->n_failures);
    if (!status && !site->n_runs)
        cli_warn("no job matches, so the table is empty");
    return status;
}

int page_files_write_site(const struct invocation *invocation, struct js_archive *archive,
                          const struct job_page_options *options)
{
    struct site site = {.folder = cli_option(invocation, "output"), .options = options};
    struct js_list *list = NULL;
    int status = invocation->n_arguments ? 0 : cli_list_runs(invocation, archive, NULL, &list);
    if (!status)
        status = write_site(invocation, archive, list, &site);
    js_list_free(list);
    return status;
}
