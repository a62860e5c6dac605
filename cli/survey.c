#include "cli/survey.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/progress.h"

int survey_runs(const struct invocation *invocation, struct js_archive *archive,
                const struct survey *survey)
{
    struct js_list *list = NULL;
    int status = cli_list_runs(invocation, archive, survey->overrides, &list), unread = 0;
    struct progress progress = progress_start();
    size_t count = 0;
    while (!status) {
        struct js_error error;
        struct js_run *run = NULL;
        struct js_summary *summary = NULL;
        int result = js_list_next(list, &run, &error);
        if (result <= 0) {
            progress_erase(&progress);
            status = result < 0 ? cli_fail("%s", error.message) : 0;
            break;
        }
        if ((survey->is_recent ? js_run_summarize_recent : js_run_summarize_briefly)(run, &summary,
                                                                                     &error) < 0) {
            progress_erase(&progress);
            if (error.code == EREMOTEIO) {
                js_run_unref(run);
                status = cli_fail("%s", error.message);
                break;
            }
            cli_warn("job %s could not be read: %s", js_run_get_info(run)->job, error.message);
            unread = EXIT_FAILURE;
        }
        status = survey->take(survey->context, &run, &summary);
        js_summary_free(summary);
        js_run_unref(run);
        progress_show(&progress, "%zu jobs read", ++count);
    }
    js_list_free(list);
    return status ? status : unread;
}

double survey_waste(const struct js_summary *summary)
{
    double most = 0;
    for (size_t i = 0; summary && js_summary_finding(summary, i); i++)
        most = fmax(most, js_summary_finding(summary, i)->core_hours);
    return most;
}

double survey_metric(const struct js_archive *archive, const struct js_summary *summary,
                     const char *name)
{
    int index = summary ? js_archive_find_metric(archive, name, NULL) : -1;
    return index < 0 ? NAN : js_summary_metric(summary, (size_t)index)->value;
}

char *survey_rules(const struct js_summary *summary, char *out, size_t size)
{
    const struct js_finding *finding;
    size_t used = 0;
    *out = '\0';
    for (size_t i = 0; summary && used < size && (finding = js_summary_finding(summary, i)); i++)
        used += (size_t)snprintf(out + used, size - used, "%s%s", i ? "," : "", finding->rule);
    return out;
}

char *survey_job_id(const struct js_run *run, char *out, size_t size)
{
    const struct js_run_info *info = js_run_get_info(run);
    if (info->n_runs > 1)
        snprintf(out, size, "%s@%zu", info->job, info->number);
    else
        snprintf(out, size, "%s", info->job);
    return out;
}
