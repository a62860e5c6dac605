/* Finds the archive and the runs that a command line names. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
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

typedef ARRAY(const char *) option_list;

static bool add_option(option_list *options, const char *name, const char *value)
{
    return !value || (ARRAY_PUSH(*options, name) && ARRAY_PUSH(*options, value));
}

static bool add_options(const struct invocation *invocation, char *config, option_list *options)
{
    bool good = config && add_option(options, "config", config_path(invocation)) &&
                add_option(options, "config_dir", inifile_config_dir(config));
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
           add_option(options, "threads", cli_option(invocation, "threads")) &&
           ARRAY_PUSH(*options, NULL);
}

/* A small job's memory is touched once, and its page faults took a fifth of the time. This moves
 * the top of the heap to where one huge page can serve it. It is only a hint. */
static void use_a_huge_page(void)
{
    enum {
        HUGE_PAGE = 2 << 20,
        FROM_THE_TOP = 64 << 10 /* larger than any free chunk as yet */
    };
    static char *skipped;
    if (skipped || !(skipped = malloc(FROM_THE_TOP)))
        return;
    size_t gap = -((uintptr_t)skipped + FROM_THE_TOP) % HUGE_PAGE + FROM_THE_TOP;
    madvise(skipped + gap, HUGE_PAGE, MADV_HUGEPAGE);
    char *grown = realloc(skipped, gap);
    if (grown)
        skipped = grown;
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
    option_list options = {0};
    use_a_huge_page();
    struct js_error error;
    char *config = strdup(config_path(invocation));
    int result = add_options(invocation, config, &options)
                     ? open(path, options.items, archive, &error)
                     : error_no_memory(&error);
    free(options.items);
    free(config);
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
