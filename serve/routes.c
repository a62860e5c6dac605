#include "serve/routes.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "serve/api.h"
#include "serve/portal.h"

#define JSON "application/json"
#define JSON_LINES "application/x-ndjson"

/* Keep one a line: a test takes the paths from here, and looks for leaks in each. */
static const struct route {
    const char *path;
    enum role least_role;
    const char *type;
    int (*answer)(struct request *request, struct js_error *error);
} routes[] = {
    {"/", ROLE_USER, "text/html; charset=utf-8", portal_index},
    {"/portal.js", ROLE_USER, "text/javascript; charset=utf-8", portal_script},
    {"/portal.css", ROLE_USER, "text/css; charset=utf-8", portal_style},
    {"/portal/jobs", ROLE_USER, JSON, portal_jobs},
    {"/portal/plots", ROLE_USER, JSON, portal_plots},
    {"/v1/me", ROLE_USER, JSON, api_me},
    {"/v1/status", ROLE_USER, JSON, api_status},
    {"/v1/jobs", ROLE_USER, JSON_LINES, api_jobs},
    {"/v1/audit", ROLE_USER, JSON_LINES, api_audit},
    {"/v1/usage", ROLE_USER, JSON_LINES, api_usage},
    {"/v1/top", ROLE_USER, JSON_LINES, api_top},
    {"/v1/nodes", ROLE_STAFF, JSON_LINES, api_nodes},
    {"/v1/job", ROLE_USER, JSON, api_job},
    {"/v1/page", ROLE_USER, JSON, api_page},
    {"/v1/library", ROLE_USER, "application/octet-stream", api_library},
};

static int open_view(const struct service *service, struct request *request, struct js_error *error)
{
    const struct viewer *viewer = &request->viewer;
    const char *const *clusters = request_values(request, "cluster");
    if (!clusters)
        return error_no_memory(error);
    /* Several clusters are left to the filter. */
    const char *cluster = *clusters && !clusters[1] && !strchr(*clusters, ',') ? *clusters : "";
    char milliseconds[32], rows[32];
    snprintf(milliseconds, sizeof milliseconds, "%d", clock_ms_until(request->deadline));
    snprintf(rows, sizeof rows, "%llu", (unsigned long long)service->config.max_rows);
    const char *limits[] = {"milliseconds", milliseconds, "runs", rows, "cluster", cluster, NULL};
    struct js_archive *limited = NULL;
    int result = js_archive_limit(service->archive, limits, &limited, error);
    if (result < 0 || viewer->role == ROLE_STAFF) {
        request->archive = limited;
        return result;
    }
    result = js_archive_narrow(limited, viewer->user, viewer->accounts, &request->archive, error);
    js_archive_unref(limited);
    return result;
}

static int call(const struct route *route, struct request *request, struct js_error *error)
{
    uint64_t largest = request->config->max_answer;
    request->type = route->type;
    if (!(request->out = body_open(&request->body, largest)))
        return error_no_memory(error);
    int result = route->answer(request, error);
    fclose(request->out);
    if (request->body.failure == EFBIG)
        return error_set(error, E2BIG,
                         "the answer would be over the service's limit of %s; ask for fewer jobs, "
                         "or for one type of values",
                         spell_quantity((double)largest, "B").text);
    if ((errno = request->body.failure))
        return error_set(error, EIO, "cannot keep the answer (see TMPDIR): %m");
    /* A table passes over a run that could not be read, and would then look whole. */
    if (result == -ETIME || (request->n_warnings && clock_steady() > request->deadline))
        return error_set(error, ETIME,
                         "that takes longer than the service's limit of %llu s; ask for less",
                         (unsigned long long)request->config->timeout);
    return result;
}

static int answer(struct service *service, struct request *request, struct js_error *error)
{
    if (clock_steady() > request->deadline)
        return error_set(error, EBUSY, "the service is too busy; try again later");
    if (service->config.slurm_coordinators && slurm_roles_refresh(&service->roles, error) < 0)
        request->log_text =
            arena_printf(&request->memory, "Slurm's coordinators are unknown: %s", error->message);
    int result = viewer_find(&service->config, &service->roles, &request->caller, &request->memory,
                             &request->viewer, error);
    if (result < 0)
        return result;
    const struct route *route = routes;
    while (route < routes + COUNT_OF(routes) && !text_equal(route->path, request->path))
        route++;
    if (route == routes + COUNT_OF(routes))
        return error_set(error, ENOENT, "there is no route %.200s", request->path);
    if (request->viewer.role < route->least_role)
        return error_set(error, EPERM, "%s is only for staff%s", route->path,
                         route->least_role == ROLE_STAFF ? "" : " and coordinators");
    result = open_view(service, request, error);
    if (!result)
        result = call(route, request, error);
    js_archive_unref(request->archive);
    return result;
}

void routes_answer(struct service *service, struct request *request)
{
    struct js_error error = {0};
    request->config = &service->config;
    request->status = 200;
    if (answer(service, request, &error) < 0)
        request_refuse(request, &error);
}
