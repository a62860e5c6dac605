/* Finds the archive and the runs that a command line names. */
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/array.h"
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

const char *cli_config_file(const struct invocation *invocation)
{
    const char *path = config_path(invocation);
    return text_equal(path, DEFAULT_CONFIG) && access(path, R_OK) < 0 ? NULL : path;
}

/* What [archive] in the config file says, and then the options for the library. */
struct settings {
    const char *path;
    ARRAY(const char *) options;
    struct arena memory;
};

static bool add_option(struct settings *settings, const char *name, const char *value)
{
    return !value || (ARRAY_PUSH(settings->options, name) && ARRAY_PUSH(settings->options, value));
}

/* The other sections are the daemon's. */
static int take_setting(void *context, const struct ini_entry *entry, struct js_error *error)
{
    static const char *const keys[] = {"accounting", "accounting_columns", "accounting_dates",
                                       "index"};
    struct settings *settings = context;
    if (!text_equal(entry->section, "archive"))
        return 0;
    const char *value = arena_strdup(&settings->memory, entry->value);
    if (!value)
        return error_no_memory(error);
    if (text_equal(entry->name, "path")) {
        settings->path = *value ? value : NULL;
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (text_equal(entry->name, keys[i]))
            return !*value || add_option(settings, keys[i], value) ? 0 : error_no_memory(error);
    return error_set(error, EINVAL,
                     "unknown key; [archive] has path, accounting, accounting_columns, "
                     "accounting_dates and index");
}

static bool add_given_options(const struct invocation *invocation, struct settings *settings)
{
    char *config = arena_strdup(&settings->memory, config_path(invocation));
    bool good = config && add_option(settings, "config_dir", dirname(config));
    for (size_t n = 0; good && cli_option_at(invocation, "accounting", n); n++)
        good = add_option(settings, "accounting", cli_option_at(invocation, "accounting", n));
    return good &&
           add_option(settings, "accounting_columns",
                      cli_option(invocation, "accounting-columns")) &&
           add_option(settings, "accounting_dates", cli_option(invocation, "accounting-dates")) &&
           add_option(settings, "index",
                      option_or_variable(invocation, "index", "JOBSTATS_INDEX")) &&
           add_option(settings, "threads", cli_option(invocation, "threads")) &&
           ARRAY_PUSH(settings->options, NULL);
}

static int open_with(const struct invocation *invocation, struct settings *settings,
                     struct js_archive **archive)
{
    const char *threads = cli_option(invocation, "threads");
    uint64_t count;
    if (threads && (!text_to_u64(threads, &count) || !count))
        return cli_fail_usage(invocation, "--threads must be a positive number, not '%s'", threads);
    if (cli_choice(invocation, "accounting-dates", (const char *const[]){"dmy", "mdy", NULL}) < 0)
        return EXIT_USAGE;
    if (!add_given_options(invocation, settings))
        return cli_fail("out of memory");
    struct js_error error;
    return js_archive_open(settings->path, settings->options.items, archive, &error) < 0
               ? cli_fail("%s", error.message)
               : 0;
}

static void settings_free(struct settings *settings)
{
    free(settings->options.items);
    arena_free(&settings->memory);
}

int cli_open_path(const struct invocation *invocation, const char *path,
                  struct js_archive **archive)
{
    struct settings settings = {.path = path};
    int status = open_with(invocation, &settings, archive);
    settings_free(&settings);
    return status;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat one, other;
    return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

int cli_open_archive(const struct invocation *invocation, struct js_archive **archive)
{
    const char *path = option_or_variable(invocation, "archive", "JOBSTATS_ARCHIVE");
    const char *config = config_path(invocation);
    struct settings settings = {0};
    struct js_error error;
    int result = inifile_read(config, take_setting, &settings, &error), status;
    bool can_do_without =
        text_equal(config, DEFAULT_CONFIG) ? result == -ENOENT || path : result == -ENOENT && path;
    /* The configured accounting and index are of the configured archive, and of no other. */
    if (result < 0 || (path && settings.path && !is_same_file(path, settings.path)))
        settings.options.count = 0;
    settings.path = path ? path : settings.path;
    if (result < 0 && !can_do_without)
        status = cli_fail("%s", error.message);
    else if (!settings.path && !settings.options.count && !cli_option(invocation, "accounting"))
        status = cli_fail_usage(
            invocation,
            "no archive: give -a PATH, set JOBSTATS_ARCHIVE, or set path under [archive] in %s",
            config);
    else
        status = open_with(invocation, &settings, archive);
    settings_free(&settings);
    return status;
}

int cli_find_run(struct js_archive *archive, const char *job, struct js_run **run)
{
    struct js_error error;
    if (js_archive_find(archive, job, run, &error) < 0)
        return cli_fail("%s", error.message);
    const struct js_run_info *info = js_run_get_info(*run);
    if (info->n_runs > 1 && !strchr(job, '@'))
        cli_warn("job %s has %zu runs, %s@1 to %s@%zu; this is the latest", job, info->n_runs,
                 info->job, info->job, info->n_runs);
    return 0;
}

int cli_open_run(const struct invocation *invocation, const char *job, struct js_run **run)
{
    struct js_archive *archive = NULL;
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status = cli_find_run(archive, job, run);
    js_archive_unref(archive);
    return status;
}

bool cli_count_fact(const struct js_run *run, const char *name, uint64_t *count)
{
    const char *text = js_run_fact(run, name);
    return text && text_to_u64(text, count);
}
