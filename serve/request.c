#include "serve/request.h"

#include <stdlib.h>

#include "base/text.h"
#include "render/format/json.h"

bool pairs_add(struct pairs *pairs, const char *name, const char *value)
{
    return ARRAY_RESERVE(pairs->list, pairs->list.count + 3) && ARRAY_PUSH(pairs->list, name) &&
           ARRAY_PUSH(pairs->list, value);
}

/* A warning may name any file, and quote it. */
static void note_warning(void *context, const char *text)
{
    struct request *request = context;
    if (!request->n_warnings++ && request->viewer.role == ROLE_STAFF)
        request->warning = arena_strdup(&request->memory, text);
}

struct request *request_new(void)
{
    struct request *request = calloc(1, sizeof *request);
    if (request) {
        request->body.fd = -1;
        request->messages = (struct messages){.warn = note_warning, .context = request};
    }
    return request;
}

void request_free(struct request *request)
{
    if (!request)
        return;
    body_free(&request->body);
    free(request->query.list.items);
    arena_free(&request->memory);
    free(request);
}

const char *request_value(const struct request *request, const char *name)
{
    for (size_t i = request->query.list.count; i; i -= 2)
        if (text_equal(request->query.list.items[i - 2], name))
            return request->query.list.items[i - 1];
    return NULL;
}

const char *const *request_values(struct request *request, const char *name)
{
    size_t count = request->query.list.count, n_found = 0;
    const char **values = arena_alloc(&request->memory, count / 2 + 1, sizeof *values);
    for (size_t i = 0; values && i < count; i += 2)
        if (text_equal(request->query.list.items[i], name))
            values[n_found++] = request->query.list.items[i + 1];
    return values;
}

int request_count(const struct request *request, const char *name, uint64_t *count,
                  struct js_error *error)
{
    const char *text = request_value(request, name);
    return !text || (text_to_u64(text, count) && *count <= INT64_MAX)
               ? 0
               : error_set(error, EINVAL, "%s must be a whole number, not '%.100s'", name, text);
}

static bool is_listed(const char *const *names, const char *name)
{
    while (names && *names && !text_equal(*names, name))
        names++;
    return names && *names;
}

int request_filter(struct request *request, const char *const *own, const char *const *more,
                   const char *const **filter, struct js_error *error)
{
    const char *me = request_value(request, "me");
    if (me && !text_equal(me, "yes"))
        return error_set(error, EINVAL, "me must be yes, not '%.100s'", me);
    struct pairs pairs = {0};
    bool good = ARRAY_RESERVE(pairs.list, 1);
    for (const char **pair = request->query.list.items; good && pair && *pair; pair += 2)
        if (text_equal(*pair, "me"))
            good = pairs_add(&pairs, "user", request->viewer.user);
        else if (!is_listed(own, *pair))
            good = pairs_add(&pairs, pair[0], pair[1]);
    for (; good && more && *more; more += 2)
        good = !more[1] || pairs_add(&pairs, more[0], more[1]);
    *filter =
        good ? arena_copy(&request->memory, pairs.list.items, pairs.list.count + 1, sizeof **filter)
             : NULL;
    free(pairs.list.items);
    return *filter ? 0 : error_no_memory(error);
}

int request_find(struct request *request, struct js_run **run, struct js_error *error)
{
    const char *id = request_value(request, "id");
    return id && *id
               ? js_archive_find_between(request->archive, id, request_value(request, "since"),
                                         request_value(request, "until"), run, error)
               : error_set(error, EINVAL, "name a job with id=");
}

/* Errors of other kinds may name any file, so only staff and the log are told their text. */
static const struct {
    int code;
    unsigned status;
    const char *name;
} refusals[] = {
    {EINVAL, 400, "bad_request"},   {ENOTUNIQ, 400, "bad_request"},
    {EPROTO, 400, "other_version"}, {EPERM, 403, "forbidden"},
    {ENOKEY, 403, "unknown_user"},  {ENOENT, 404, "not_found"},
    {EROFS, 405, "read_only"},      {ESTALE, 409, "changed"},
    {ENODATA, 410, "no_samples"},   {E2BIG, 413, "too_large"},
    {EAGAIN, 429, "too_many"},      {EBUSY, 503, "busy"},
    {ETIME, 504, "out_of_time"},    {0, 500, "failed"},
};

void request_refuse(struct request *request, const struct js_error *error)
{
    size_t kind = 0;
    while (refusals[kind].code && refusals[kind].code != error->code)
        kind++;
    bool is_told = refusals[kind].code || request->viewer.role == ROLE_STAFF;
    if (!refusals[kind].code)
        request->log_text = arena_printf(&request->memory, "%s: %s", request->path, error->message);
    request->status = refusals[kind].status;
    request->type = "application/json";
    body_free(&request->body);
    struct json json = {.out = body_open(&request->body, UINT64_MAX)};
    if (!json.out)
        return;
    json_open(&json, NULL, '{');
    json_text(&json, "error", refusals[kind].name);
    json_count(&json, "errno", (uint64_t)(refusals[kind].code ? error->code : EIO));
    json_text(&json, "message",
              is_told ? error->message : "the service could not read that; its log says why");
    json_close(&json, '}');
    fclose(json.out);
}
