/* Finds the archive and the runs that a command line names. */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/inifile.h"
#include "base/text.h"
#include "cli/cli.h"

#define DEFAULT_CONFIG JS_CONFIG_DIR "/jobstats.conf"

static const char *option_or_variable(const struct invocation *invocation, const char *option,
                                      const char *variable)
{
    const char *value = cli_option(invocation, option);
    value = value ? value : getenv(variable);
    return value && *value ? value : NULL;
}

static const char *config_path(const struct invocation *invocation)
{
    const char *path = option_or_variable(invocation, "config", "JOBSTATS_CONFIG");
    return path ? path : DEFAULT_CONFIG;
}

/* The other sections are the daemon's. */
static int take_setting(void *context, const struct ini_entry *entry, struct js_error *error)
{
    if (!text_equal(entry->section, "archive"))
        return 0;
    if (!text_equal(entry->name, "path"))
        return error_set(error, EINVAL, "unknown key; [archive] has only path");
    snprintf(context, PATH_MAX, "%s", entry->value);
    return 0;
}

int cli_open_path(const struct invocation *invocation, const char *path,
                  struct js_archive **archive)
{
    char config[PATH_MAX];
    snprintf(config, sizeof config, "%s", config_path(invocation));
    const char *threads = cli_option(invocation, "threads");
    uint64_t count;
    if (threads && (!text_to_u64(threads, &count) || !count))
        return cli_fail_usage(invocation, "--threads must be a positive number, not '%s'", threads);
    const char *options[] = {"config_dir", dirname(config), threads ? "threads" : NULL, threads,
                             NULL};
    struct js_error error;
    return js_archive_open(path, options, archive, &error) < 0 ? cli_fail("%s", error.message) : 0;
}

int cli_open_archive(const struct invocation *invocation, struct js_archive **archive)
{
    const char *path = option_or_variable(invocation, "archive", "JOBSTATS_ARCHIVE");
    if (path)
        return cli_open_path(invocation, path, archive);
    const char *config = config_path(invocation);
    char configured[PATH_MAX] = "";
    struct js_error error;
    int result = inifile_read(config, take_setting, configured, &error);
    if (result < 0 && (result != -ENOENT || !text_equal(config, DEFAULT_CONFIG)))
        return cli_fail("%s", error.message);
    if (!*configured)
        return cli_fail_usage(
            invocation,
            "no archive: give -a PATH, set JOBSTATS_ARCHIVE, or set path under [archive] in %s",
            config);
    return cli_open_path(invocation, configured, archive);
}

int cli_find_run(struct js_archive *archive, const char *job, struct js_run **run)
{
    struct js_error error;
    if (js_archive_find(archive, job, run, &error) < 0)
        return cli_fail("%s", error.message);
    const struct js_run_info *info = js_run_get_info(*run);
    if (info->n_runs > 1 && text_equal(job, info->job))
        cli_warn("job %s has %zu runs, %s@1 to %s@%zu; this is the latest", job, info->n_runs, job,
                 job, info->n_runs);
    return 0;
}
