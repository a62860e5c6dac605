/* What a name stands for: a job if there is one of that id, else a node, an array or a step. */
#include <stdlib.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "reader/api/find.h"
#include "reader/api/service.h"

/* What follows the prefix, or NULL. */
static const char *after(const char *name, const char *prefix)
{
    return text_starts(name, prefix) ? name + strlen(prefix) : NULL;
}

/* JOB.STEP. A run's number may follow either part: 3@2.1 or 3.1@2. */
static int find_dotted(struct js_archive *archive, const char *name, struct js_run **run,
                       struct js_error *error)
{
    const char *dot = strrchr(name, '.'), *number = strchrnul(dot, '@');
    struct arena memory = {0};
    struct js_run *job = NULL;
    const char *id = arena_printf(&memory, "%.*s%s", (int)(dot - name), name, number);
    const char *step = arena_strndup(&memory, dot + 1, (size_t)(number - dot - 1));
    int result =
        id && step ? find_job(archive, id, FIND_ANYWHERE, &job, error) : error_no_memory(error);
    if (result == -ENOENT) /* it may be a mistyped id of PBS */
        result = find_job(archive, name, FIND_OR_EXPLAIN, run, error);
    else if (!result)
        result = find_step(job, step, run, error);
    js_run_unref(job);
    arena_free(&memory);
    return result;
}

/* Few jobs have such an id, so the index is asked only once the search for the node or the array
 * has brought it up to date. */
static int prefer_job(struct js_archive *archive, const char *name, int result,
                      struct js_run *other, struct js_run **run, struct js_error *error)
{
    struct js_error cause;
    int found = !result || result == -ENOENT || result == -EPERM || result == -ENODATA
                    ? find_job(archive, name, FIND_IF_INDEXED, run, &cause)
                    : -ENOENT;
    if (found == -ENOENT && !result) {
        *run = other;
        return 0;
    }
    js_run_unref(other);
    return found == -ENOENT ? result : found ? error_set(error, -found, "%s", cause.message) : 0;
}

int js_archive_find_between(struct js_archive *archive, const char *job, const char *since,
                            const char *until, struct js_run **run, struct js_error *error)
{
    if (archive->service)
        return service_find(archive, job, since, until, run, error);
    const char *host = after(job, "host:"), *array = after(job, "array:");
    struct js_run *other = NULL;
    if (host) {
        int result = find_host(archive, host, since, until, &other, error);
        return prefer_job(archive, job, result, other, run, error);
    }
    if (array) {
        int result = find_array(archive, array, &other, error);
        return prefer_job(archive, job, result, other, run, error);
    }
    if (!strchr(job, '.'))
        return find_job(archive, job, FIND_OR_EXPLAIN, run, error);
    int result = find_job(archive, job, FIND_ANYWHERE, run, error);
    return result == -ENOENT ? find_dotted(archive, job, run, error) : result;
}

int js_archive_find(struct js_archive *archive, const char *job, struct js_run **run,
                    struct js_error *error)
{
    return js_archive_find_between(archive, job, NULL, NULL, run, error);
}
