#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "render/tables/schema.h"

static int list_keys(const struct invocation *invocation, const struct js_archive *catalog,
                     struct js_run *run, const char *type)
{
    struct js_error error;
    return cli_status(schema_write_keys(stdout, invocation->format, catalog, run, type, &error),
                      &error);
}

static int describe_job(const struct invocation *invocation)
{
    struct js_run *run = NULL;
    int status = cli_open_run(invocation, invocation->arguments[0], &run);
    if (!status)
        status = list_keys(invocation, NULL, run, invocation->arguments[1]);
    js_run_unref(run);
    return status;
}

static bool is_known_type(const struct js_archive *archive, const char *word)
{
    for (size_t i = 0; js_archive_type(archive, i); i++)
        if (text_equal(js_archive_type(archive, i)->name, word))
            return true;
    return false;
}

/* A lone word that is no type is a job, unless there is no archive to look in. */
static bool names_a_type(const struct invocation *invocation, const struct js_archive *catalog,
                         const char *word)
{
    bool has_archive = cli_option(invocation, "archive") || getenv("JOBSTATS_ARCHIVE");
    return is_known_type(catalog, word) || (!has_archive && !strpbrk(word, "0123456789"));
}

static int describe(const struct invocation *invocation)
{
    const char *word = invocation->arguments[0];
    struct js_archive *catalog;
    int status = cli_open_path(invocation, NULL, &catalog);
    if (status)
        return status;
    bool metrics = cli_option(invocation, "metrics");
    bool names_a_metric = invocation->n_arguments == 1 &&
                          (metrics || !is_known_type(catalog, word)) &&
                          js_archive_find_metric(catalog, word, NULL) >= 0;
    if (metrics || names_a_metric) {
        schema_write_metrics(stdout, invocation->format, catalog, names_a_metric ? word : NULL);
    } else if (cli_option(invocation, "rules")) {
        schema_write_rules(stdout, invocation->format, catalog);
    } else if (invocation->n_arguments == 2 || (word && !names_a_type(invocation, catalog, word))) {
        status = describe_job(invocation);
    } else {
        status = list_keys(invocation, catalog, NULL, word);
        if (!status && !word && invocation->format == FORMAT_TEXT) {
            puts("\nMETRICS");
            schema_write_metrics(stdout, FORMAT_TEXT, catalog, NULL);
        }
    }
    js_archive_unref(catalog);
    return status;
}

const struct command schema_command = {
    .name = "schema",
    .arguments = "[JOB] [TYPE] | METRIC",
    .summary = "Explain types, keys and metrics: all that are known, or those of a job",
    .example = "jobstats schema 1835740 cpu",
    .page = "reference.md",
    .options =
        (const struct option_spec[]){{"metrics", 0, NULL, "only the metrics, with their formulas"},
                                     {"rules", 0, NULL, "only the rules that give findings"},
                                     {0}},
    .most_arguments = 2,
    .run = describe,
};
