/* Finds the archive and the runs that a command line names. */
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/config_file.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"
#include "render/job/facts.h"
#include "serve/config.h"

static const char *option_or_variable(const struct invocation *invocation, const char *option,
                                      const char *variable)
{
    const char *value = cli_option(invocation, option);
    return !value ? config_variable(variable) : *value ? value : NULL;
}

static const char *config_path(const struct invocation *invocation)
{
    return config_file_path(cli_option(invocation, "config"));
}

const char *cli_config_file(const struct invocation *invocation)
{
    const char *path = config_path(invocation);
    return text_equal(path, CONFIG_DEFAULT_PATH) && access(path, R_OK) < 0 ? NULL : path;
}

typedef ARRAY(const char *) option_list;

static bool add_option(option_list *options, const char *name, const char *value)
{
    return !value || (ARRAY_PUSH(*options, name) && ARRAY_PUSH(*options, value));
}

static bool add_options(const struct invocation *invocation, struct arena *memory,
                        option_list *options)
{
    const char *folder = config_file_folder(cli_option(invocation, "config"), memory);
    bool good = folder && add_option(options, "config", config_path(invocation)) &&
                add_option(options, "config_dir", folder);
    for (size_t n = 0; good && cli_option_at(invocation, "accounting", n); n++)
        good = add_option(options, "accounting", cli_option_at(invocation, "accounting", n));
    return good &&
           add_option(options, "accounting_columns",
                      cli_option(invocation, "accounting-columns")) &&
           add_option(options, "accounting_dates", cli_option(invocation, "accounting-dates")) &&
           add_option(options, "accounting_zone", cli_option(invocation, "accounting-zone")) &&
           add_option(options, "cluster", cli_option(invocation, "cluster")) &&
           add_option(options, "index",
                      option_or_variable(invocation, "index", "JOBSTATS_INDEX")) &&
           add_option(options, "owners", invocation->owners) &&
           add_option(options, "threads", cli_option(invocation, "threads")) &&
           ARRAY_PUSH(*options, NULL);
}

static int try_open(const struct invocation *invocation, __typeof__(js_archive_open) *open,
                    const char *path, struct js_archive **archive, struct js_error *error)
{
    option_list options = {0};
    struct arena memory = {0};
    int result = add_options(invocation, &memory, &options)
                     ? open(path, options.items, archive, error)
                     : error_no_memory(error);
    free(options.items);
    arena_free(&memory);
    return result;
}

int cli_check_schemas(const struct invocation *invocation, struct js_error *error)
{
    struct js_archive *catalog = NULL;
    int result = try_open(invocation, js_archive_open, NULL, &catalog, error);
    js_archive_unref(catalog);
    return result;
}

static int open_with(const struct invocation *invocation, __typeof__(js_archive_open) *open,
                     const char *path, struct js_archive **archive)
{
    const char *threads = cli_option(invocation, "threads");
    uint64_t count;
    if (threads && (!text_to_u64(threads, &count) || !count))
        return cli_fail_usage(invocation, "--threads must be a positive number, not '%s'", threads);
    if (cli_choice(invocation, "accounting-dates", (const char *const[]){"dmy", "mdy", NULL}) < 0)
        return EXIT_USAGE;
    struct js_error error;
    int result = try_open(invocation, open, path, archive, &error);
    if (result == -EDESTADDRREQ)
        return cli_fail_usage(
            invocation,
            "no archive: give -a PATH, set JOBSTATS_ARCHIVE, or set path under [archive] in %s",
            config_path(invocation));
    return result < 0 ? cli_fail("%s", error.message) : 0;
}

int cli_open_path(const struct invocation *invocation, const char *path,
                  struct js_archive **archive)
{
    return open_with(invocation, js_archive_open, path, archive);
}

int cli_open_archive(const struct invocation *invocation, struct js_archive **archive)
{
    return open_with(invocation, js_archive_open_configured,
                     option_or_variable(invocation, "archive", "JOBSTATS_ARCHIVE"), archive);
}

int cli_open_for_viewers(const struct invocation *invocation, struct js_archive **archive)
{
    struct invocation strict = *invocation;
    struct serve_config config = {0};
    struct js_error error;
    int result = serve_config_read(&config, cli_option(invocation, "config"), &error);
    strict.owners = config.trust_accounting ? "any" : "proven";
    serve_config_free(&config);
    return result < 0 ? cli_status(result, &error) : cli_open_archive(&strict, archive);
}

int cli_find_run(struct js_archive *archive, const char *job, struct js_run **run)
{
    struct js_error error;
    return cli_status(job_find(archive, job, run, &cli_messages, &error), &error);
}

bool cli_is_host_period(const struct invocation *invocation, const char *option)
{
    for (size_t i = 0; i < invocation->n_arguments; i++)
        if (text_starts(invocation->arguments[i], "host:"))
            return text_equal(option, "since") || text_equal(option, "until");
    return false;
}

int cli_find_subject(const struct invocation *invocation, struct js_archive *archive,
                     const char *job, struct js_run **run)
{
    const char *since = cli_option(invocation, "since"), *until = cli_option(invocation, "until");
    if ((since || until) && !cli_is_host_period(invocation, "since"))
        return cli_fail_usage(invocation, "--%s is for host:NAME", since ? "since" : "until");
    struct js_error error;
    int result = job_find_between(archive, job, since, until, run, &cli_messages, &error);
    if (result == -EINVAL && (since || until))
        return cli_fail_usage(invocation, "%s", error.message);
    if (result == -ENODATA && text_starts(job, "host:") && !since && !until)
        return cli_fail("%s; give --since or --until", error.message);
    return cli_status(result, &error);
}

int cli_open_run(const struct invocation *invocation, const char *job, struct js_run **run)
{
    struct js_archive *archive = NULL;
    int status = cli_open_archive(invocation, &archive);
    if (!status)
        status = cli_find_subject(invocation, archive, job, run);
    js_archive_unref(archive);
    return status;
}
