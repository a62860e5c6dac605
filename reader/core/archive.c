#include "reader/core/archive.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "store/store.h"

bool archive_is_remote(const struct js_archive *archive)
{
    return archive->path && store_is_url(archive->path);
}

const char *archive_name(const struct js_archive *archive)
{
    return archive->view.user ? "what you may see" : archive->path ? archive->path : "the archive";
}

struct js_archive *archive_ref(struct js_archive *archive)
{
    archive->references++;
    return archive;
}

/* A thread costs some 2 ms of CPU time, mostly in faulting in its buffers. */
size_t archive_threads(const struct js_archive *archive, uint64_t shares)
{
    return archive->threads_chosen || shares >= archive->n_threads ? archive->n_threads
                                                                   : shares + 1;
}

void js_archive_unref(struct js_archive *archive)
{
    if (archive && !--archive->references)
        archive->destroy(archive);
}

const char *archive_key(const struct js_archive *archive, const char *path)
{
    size_t length = archive->path ? strlen(archive->path) : 0;
    bool inside = length && text_starts(path, archive->path) &&
                  (!path[length] || path[length] == '/' || path[length - 1] == '/');
    return inside ? path + length + (path[length] == '/') : path;
}

const char *archive_path(const struct js_archive *archive, const char *key, struct arena *memory)
{
    const char *root = archive->path ? archive->path : "";
    return arena_printf(memory, "%s%s%s", root, !*key || text_ends(root, "/") ? "" : "/", key);
}

static bool is(const char *fact, const char *wanted)
{
    return fact && text_equal(fact, wanted);
}

bool view_shows(const struct view *view, const char *cluster, const char *user, const char *account)
{
    if (view->cluster && !is(cluster, view->cluster))
        return false;
    for (const char *const *pair = view->accounts; user && pair && *pair; pair += 2)
        if (is(account, pair[1]) && (!*pair[0] || is(cluster, pair[0])))
            return true;
    return !view->user || is(user, view->user);
}

int deadline_check(int64_t deadline, struct js_error *error)
{
    return deadline && clock_steady() > deadline ? error_set(error, ETIME, "its time ran out") : 0;
}

int archive_require_whole(const struct js_archive *archive, const char *work,
                          struct js_error *error)
{
    if (archive->service)
        return error_set(error, EPERM, "%s needs the archive itself, and not the service at %s",
                         work, archive->path);
    return archive->view.user
               ? error_set(error, EPERM, "%s is not for a viewer of only some jobs", work)
               : 0;
}
