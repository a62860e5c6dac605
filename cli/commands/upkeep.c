/* What an archive needs each night, as one command for a timer. */
#include <limits.h>
#include <stdlib.h>

#include "base/config_file.h"
#include "base/text.h"
#include "cli/cli.h"
#include "render/format/spell.h"

/* From [archive]; "" if not set. */
struct retention {
    char path[PATH_MAX], keep[64];
};

struct totals {
    size_t n_summarized, n_removed, n_indexed;
    uint64_t bytes_removed;
};

static int take_setting(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct retention *retention = context;
    if (!text_equal(entry->section, "archive"))
        return 0;
    if (text_equal(entry->name, "path"))
        snprintf(retention->path, sizeof retention->path, "%s", entry->value);
    if (!text_equal(entry->name, "keep"))
        return 0;
    if (strlen(entry->value) >= sizeof retention->keep)
        return error_set(error, EINVAL, "it is not an age such as 90d, 26w or 2y");
    snprintf(retention->keep, sizeof retention->keep, "%s",
             text_equal(entry->value, "forever") ? "" : entry->value);
    return 0;
}

/* `keep` must not remove anything from another archive than the config's. */
static bool is_configured_archive(const struct invocation *invocation, const char *configured)
{
    const char *given = cli_option(invocation, "archive");
    if (!given || !*given)
        given = config_variable("JOBSTATS_ARCHIVE");
    if (!given || text_equal(given, configured))
        return true;
    char one[PATH_MAX], other[PATH_MAX];
    return realpath(given, one) && realpath(configured, other) && text_equal(one, other);
}

static int summarize(const struct invocation *invocation, struct js_archive *archive,
                     struct totals *totals)
{
    const char *since = cli_option(invocation, "since");
    struct js_summarizing *done = NULL;
    struct js_error error;
    if (js_archive_summarize(archive, (const char *const[]){"since", since ? since : "3d", NULL},
                             &done, &error) < 0)
        return error.code == EINVAL ? cli_fail_usage(invocation, "%s", error.message)
                                    : cli_fail("%s", error.message);
    for (size_t i = 0; js_summarizing_problem(done, i); i++)
        cli_warn_problem(js_summarizing_problem(done, i));
    struct js_summarizing_info info = *js_summarizing_get_info(done);
    js_summarizing_free(done);
    totals->n_summarized += info.n_made;
    return info.n_failed ? cli_fail("summarizing is incomplete, for the reasons above") : 0;
}

static int prune(const char *config, const char *keep, struct js_archive *archive,
                 struct totals *totals)
{
    struct js_pruning *done = NULL;
    struct js_error error;
    if (js_archive_prune(archive, (const char *const[]){"older_than", keep, NULL}, &done, &error) <
        0)
        return error.code == EINVAL ? cli_fail("%s: keep: %s", config, error.message)
                                    : cli_fail("%s", error.message);
    for (size_t i = 0; js_pruning_problem(done, i); i++)
        cli_warn_problem(js_pruning_problem(done, i));
    struct js_pruning_info info = *js_pruning_get_info(done);
    js_pruning_free(done);
    totals->n_summarized += info.n_summarized;
    totals->n_removed = info.n_removed;
    totals->bytes_removed = info.bytes_removed;
    return info.n_failed ? cli_fail("pruning is incomplete, for the reasons above") : 0;
}

static int update_index(struct js_archive *archive, struct totals *totals)
{
    struct js_indexing *done = NULL;
    struct js_error error;
    if (js_archive_index(archive, false, &done, &error) < 0)
        return cli_fail("%s", error.message);
    for (size_t i = 0; js_indexing_problem(done, i); i++)
        cli_warn_problem(js_indexing_problem(done, i));
    totals->n_indexed = js_indexing_get_info(done)->n_files;
    js_indexing_free(done);
    return 0;
}

static void print_totals(const struct totals *totals, enum format format)
{
    static const char *const columns[] = {"summarized", "removed", "bytes_removed", "indexed",
                                          NULL};
    if (format == FORMAT_TEXT) {
        printf("summarized %zu run%s; removed %zu file%s, %s; the index has %zu file%s\n",
               totals->n_summarized, plural(totals->n_summarized), totals->n_removed,
               plural(totals->n_removed), spell_quantity((double)totals->bytes_removed, "B").text,
               totals->n_indexed, plural(totals->n_indexed));
        return;
    }
    struct table table = table_start(stdout, format, columns);
    table_add(&table,
              (struct cell[]){cell_count(totals->n_summarized), cell_count(totals->n_removed),
                              cell_count(totals->bytes_removed), cell_count(totals->n_indexed)});
    table_finish(&table);
}

/* A step that fails does not stop the next: pruning checks its summaries itself. */
static int upkeep(const struct invocation *invocation)
{
    const char *config = cli_config_file(invocation);
    struct retention retention = {0};
    struct js_error error;
    if (config && config_file_read(config, take_setting, &retention, &error) < 0)
        return cli_fail("%s", error.message);
    if (*retention.keep && !is_configured_archive(invocation, retention.path)) {
        cli_warn("nothing is pruned, since keep is only for the path that %s names", config);
        *retention.keep = '\0';
    }
    struct js_archive *archive;
    int status = cli_open_archive(invocation, &archive);
    if (status)
        return status;
    struct totals totals = {0};
    status = summarize(invocation, archive, &totals);
    if (status != EXIT_USAGE) {
        status |= *retention.keep ? prune(config, retention.keep, archive, &totals) : 0;
        status |= update_index(archive, &totals);
        print_totals(&totals, invocation->format);
    }
    js_archive_unref(archive);
    return status;
}

const struct command upkeep_command = {
    .name = "upkeep",
    .arguments = "",
    .summary = "Summarize the last days, prune to the config's keep if it is set, and index",
    .example = "jobstats upkeep --since 7d",
    .page = "deploying.md",
    .options =
        (const struct option_spec[]){
            {"since", 'S', "TIME", "summarize the jobs that ran since then (default: 3d)"},
            {0},
        },
    .run = upkeep,
};
