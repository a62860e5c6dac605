/* Many jobs' pickles, laid out as TACC Stats' nightly_jobs: FOLDER/YYYY-MM-DD/JOB. */
#include <ctype.h>
#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "cli/export_files.h"
#include "cli/list_options.h"
#include "render/format/spell.h"

struct day {
    char text[32];
};

static struct day last_day(const struct js_run_info *run)
{
    struct day day = {""};
    struct tm local;
    time_t end = (time_t)(run->end / 1000000000);
    if (localtime_r(&end, &local))
        strftime(day.text, sizeof day.text, "%F", &local);
    return day;
}

/* Of a job's runs that end on one day, the last has the plain name, and the others are JOB@N.
 * Ids come from files, so whatever could lead out of the folder is spelt %XX. */
static void write_name(FILE *out, const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run),
                             *next = js_run_sibling(run, info->number);
    for (const char *at = info->job; *at; at++) {
        if (isalnum((unsigned char)*at) || (at > info->job && strchr("._+-[]", *at)))
            fputc(*at, out);
        else
            fprintf(out, "%%%02X", (unsigned char)*at);
    }
    if (next && text_equal(last_day(next).text, last_day(info).text))
        fprintf(out, "@%zu", info->number);
}

static int make_folder_of(char *path)
{
    char *slash = strrchr(path, '/');
    *slash = '\0';
    int status = file_make_folders(path, 0777) < 0 ? cli_fail("cannot make %s: %m", path) : 0;
    *slash = '/';
    return status;
}

static int write_run(struct export export, const char *folder, struct js_run *run)
{
    char *path = NULL;
    size_t size;
    FILE *name = memory_stream_open(&path, &size);
    if (!name)
        return cli_fail("out of memory");
    fprintf(name, "%s/%s/", folder, last_day(js_run_get_info(run)).text);
    write_name(name, run);
    int status = fclose(name) ? cli_fail("out of memory") : make_folder_of(path);
    export.run = run;
    if (!status)
        status = export_to_path(&export, export_pickle, path);
    if (!status) {
        print_safely(stdout, path);
        putchar('\n');
    }
    free(path);
    return status;
}

static int write_named(char *const *jobs, const struct export *export, struct js_archive *archive,
                       const char *folder)
{
    int status = EXIT_SUCCESS;
    for (char *const *job = jobs; *job; job++) {
        struct js_run *run = NULL;
        if (cli_find_run(archive, *job, &run) || write_run(*export, folder, run))
            status = EXIT_FAILURE;
        js_run_unref(run);
    }
    return status;
}

int export_nightly(const struct invocation *invocation, const struct export *export,
                   struct js_archive *archive, const char *folder)
{
    if (invocation->n_arguments)
        return write_named(invocation->arguments, export, archive, folder);
    bool has_days = cli_option(invocation, "since") || cli_option(invocation, "until");
    const char *running = cli_option(invocation, "running") ? "yes" : "no";
    const char *overrides[] = {"running", running, has_days ? NULL : "since", "yesterday", NULL};
    struct js_list *list = NULL;
    int status = cli_list_runs(invocation, archive, overrides, &list);
    if (status)
        return status;
    struct js_run *run;
    struct js_error error;
    int result;
    size_t n_runs = 0;
    while ((result = js_list_next(list, &run, &error)) > 0) {
        n_runs += js_run_get_info(run)->n_hosts > 0;
        if (js_run_get_info(run)->n_hosts && write_run(*export, folder, run))
            status = EXIT_FAILURE;
        js_run_unref(run);
    }
    js_list_free(list);
    if (!result && !n_runs)
        cli_warn("no job with samples was chosen%s",
                 has_days ? "" : " among those that ended since yesterday; see --since");
    return result < 0 ? cli_fail("%s", error.message) : status;
}
