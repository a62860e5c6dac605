#include <stdlib.h>

#include "cli/list_options.h"
#include "cli/run_report.h"

enum {
    MOST_HOSTS_IN_TEXT = 3
};

static int add_row(struct table *table, const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    char *hosts = run_host_list(run, table->format == FORMAT_TEXT ? MOST_HOSTS_IN_TEXT : SIZE_MAX);
    if (!hosts)
        return cli_fail("out of memory");
    table_add(table, (struct cell[]){cell_text(info->job), cell_count(info->number),
                                     cell_text(js_run_fact(run, "user")), cell_time(info->start),
                                     cell_time(info->end), cell_duration(info->end - info->start),
                                     cell_count(info->n_hosts), cell_text(hosts)});
    free(hosts);
    return 0;
}

static int print_runs(struct js_list *list, enum format format)
{
    static const char *const columns[] = {"job",     "run",   "user",  "start", "end",
                                          "elapsed", "nodes", "hosts", NULL};
    struct table table = table_start(stdout, format, columns);
    struct js_error error;
    struct js_run *run;
    int result, status = 0;
    while (!status && (result = js_list_next(list, &run, &error)) != 0) {
        if (result < 0) {
            status = cli_fail("%s", error.message);
            break;
        }
        if (format == FORMAT_JSON) {
            struct json json = {.out = stdout};
            json_open(&json, NULL, '{');
            run_report_json_identity(&json, run);
            json_close(&json, '}');
        } else {
            status = add_row(&table, run);
        }
        js_run_unref(run);
    }
    table_finish(&table);
    return status;
}

static int list_runs(const struct invocation *invocation)
{
    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    struct js_list *list = NULL;
    status = cli_list_runs(invocation, archive, NULL, &list);
    if (!status)
        status = print_runs(list, invocation->format);
    js_list_free(list);
    js_archive_unref(archive);
    return status;
}

static const struct option_spec options[] = {LIST_FILTER_OPTIONS, LIST_ORDER_OPTIONS, {0}};

const struct command list_command = {
    .name = "list",
    .arguments = "",
    .summary = "List the jobs of an archive",
    .example = "jobstats list -a /var/spool/jobstats",
    .options = options,
    .run = list_runs,
};
