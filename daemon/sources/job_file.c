/* The file into which TACC Stats' prolog writes the job's id, and its epilog "-" or "0". */
#include <libgen.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

#define NOTEWORTHY_AGE (5 * NS_PER_SECOND)

struct job_file {
    const char *path;
    int inotify;
    bool known;
    char id[REC_MAX_NAME + 1]; /* as last read */
};

static int check_setting(const char *name, const char *value, struct js_error *error)
{
    (void)name;
    return !*value || *value == '/' ? 0 : error_set(error, EINVAL, "the path must start with /");
}

static int job_file_open(struct source *source, void *state)
{
    struct job_file *file = state;
    file->inotify = -1;
    file->path = source_setting(source, "path", "");
    if (!*file->path)
        return source_absent(source, "the config names no job-id file");
    if (source_is_one_shot(source))
        return 0;
    /* The folder, since the file may be replaced. Without a watch, each sample still reads it. */
    char path[PATH_MAX];
    source_path(source, path, "%s", file->path);
    file->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify_add_watch(file->inotify, dirname(path), IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE) >=
        0)
        source_watch(source, file->inotify);
    return 0;
}

/* Whether the id was written well before now, as when the daemon was not running. */
static bool is_old(struct source *source, const struct job_file *file)
{
    char path[PATH_MAX];
    struct stat status;
    return stat(source_path(source, path, "%s", file->path), &status) == 0 &&
           status.st_mtime < (clock_wall() - NOTEWORTHY_AGE) / NS_PER_SECOND;
}

static int job_file_read(struct source *source, void *state)
{
    struct job_file *file = state;
    char id[sizeof file->id] = "";
    const char *at = source_read(source, "%s", file->path);
    if (!at && errno != ENOENT)
        return -errno;
    /* An empty file is being rewritten, and says nothing yet. */
    if (at && !*at)
        return 0;
    if (at) {
        scan_literal(&at, "\xef\xbb\xbf");
        at += strspn(at, " \t\r\n");
        if (*at && !scan_word(&at, '\r', id, sizeof id))
            return source_fail(source, EBADMSG, "%s: the job id is too long", file->path);
    }
    if (text_equal(id, "-") || text_equal(id, "0"))
        id[0] = '\0';
    /* Acting only on a change keeps a job closed that `jobstatsd end` has ended. */
    if (file->known && text_equal(id, file->id))
        return 0;
    bool was_away = !file->known && !source_is_one_shot(source);
    file->known = true;
    memcpy(file->id, id, sizeof id);

    struct source_jobs jobs = source_jobs(source);
    bool is_open = false;
    for (size_t i = 0; i < jobs.count; i++) {
        if (text_equal(jobs.items[i].id, id))
            is_open = true;
        else if (jobs.items[i].origin == JOB_FROM_FILE)
            (was_away ? source_job_missed_end : source_job_end)(source, jobs.items[i].id);
    }
    if (!*id || is_open)
        return 0;
    source_job_begin(source, id, JOB_FROM_FILE);
    if (is_old(source, file))
        source_job_fact(source, id, "began_unseen", "yes");
    return 0;
}

static int job_file_poll(struct source *source, void *state)
{
    struct job_file *file = state;
    char events[4096];
    while (read(file->inotify, events, sizeof events) > 0)
        continue;
    return job_file_read(source, state);
}

static void job_file_close(struct source *source, void *state)
{
    const struct job_file *file = state;
    (void)source;
    if (file->inotify >= 0)
        close(file->inotify);
}

const struct source_class job_file_source = {
    .name = "job_file",
    .about = "the job that a file names, as for TACC Stats",
    .state_size = sizeof(struct job_file),
    .may_block = true,
    .finds_jobs = true,
    .always = true,
    .settings = "path",
    .check_setting = check_setting,
    .open = job_file_open,
    .read = job_file_read,
    .poll = job_file_poll,
    .close = job_file_close,
};
