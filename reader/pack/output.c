#include "reader/pack/output.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/input/loader.h"
#include "store/folder.h"

/* Anyone who can read a file can lock it, so the wait is bounded. */
enum {
    LOCK_TRIES = 500,
    LOCK_PAUSE_US = 10000
};

bool has_same_bytes(const struct bytes *a, const struct bytes *b)
{
    return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}

/* The group then gets no more than everyone does. */
static mode_t without_group(mode_t mode)
{
    return mode & (S_IRWXU | (mode & S_IRWXO) << 3 | S_IRWXO);
}

struct access access_of(const char *path, const struct stat *status, const char *top)
{
    struct access access = {status->st_uid, status->st_gid, status->st_mode & 0666};
    size_t top_length = strlen(top);
    for (const char *slash = path + top_length - text_ends(top, "/"); (slash = strchr(slash, '/'));
         slash++) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s/", (int)(slash - path), path);
        struct stored_file above = stored_file_examine(folder);
        if (above.mode & S_IXOTH)
            continue;
        bool admits_group = above.mode & S_IXGRP && above.group == access.group;
        access.mode &= admits_group ? S_IRWXU | S_IRWXG : S_IRWXU;
    }
    return access;
}

void output_host_folder(const char *name, char out[REC_MAX_NAME + 1])
{
    bool is_special = !*name || folder_ignores(name, false) || text_equal(name, "archive");
    snprintf(out, REC_MAX_NAME + 1, "%s%.*s", is_special ? "host_" : "",
             REC_MAX_NAME - (is_special ? 5 : 0), name);
    for (; *out; out++)
        if (*out == '/' || (unsigned char)*out < ' ' || *out == 0x7f)
            *out = '_';
}

/* Some network file systems cannot, and need not, sync a folder. */
static int sync_folder(int fd)
{
    return fsync(fd) < 0 && errno != EINVAL && errno != ENOTSUP ? -errno : 0;
}

int output_enter(int top, const char *folders)
{
    int fd = fcntl(top, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    for (size_t length; fd >= 0 && *(folders += strspn(folders, "/")); folders += length) {
        char name[NAME_MAX + 1];
        length = strcspn(folders, "/");
        snprintf(name, sizeof name, "%.*s", (int)length, folders);
        int inner = mkdirat(fd, name, 0777) == 0 ? sync_folder(fd) : errno == EEXIST ? 0 : -errno;
        if (!inner &&
            (inner = openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
            inner = -errno;
        close(fd);
        fd = inner;
    }
    return fd;
}

int output_read(int folder, const char *name, bool sync, struct bytes *out)
{
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int result = !sync ? 0 : fsync(fd) < 0 ? -errno : sync_folder(folder);
    if (!result && sync) /* so that the disk is read, and not what was meant for it */
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    if (!result)
        result = file_read_open(fd, LARGEST_CONTENTS, out);
    close(fd);
    return result;
}

static int fill(int fd, const struct bytes *bytes, struct access access)
{
    int result = file_write_all(fd, bytes->data, bytes->size);
    if (fchown(fd, access.owner, access.group) < 0 && fchown(fd, (uid_t)-1, access.group) < 0)
        access.mode = without_group(access.mode);
    if (!result && (fchmod(fd, access.mode | S_IRUSR) < 0 || fsync(fd) < 0))
        result = -errno;
    return result;
}

/* A file that has no name until it is whole leaves nothing behind after a kill. */
static int put_unnamed(int folder, const char *name, const struct bytes *bytes,
                       struct access access)
{
    int fd = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return -ENOTSUP;
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int result = fill(fd, bytes, access);
    if (!result && linkat(AT_FDCWD, path, folder, name, AT_SYMLINK_FOLLOW) < 0)
        result = errno == EEXIST ? -EEXIST : -ENOTSUP;
    close(fd);
    return result;
}

/* The lock is on the old file, so that of two who would replace it the second finds the first's. */
static int replace(int folder, const char *temporary, const char *name, const struct bytes *old)
{
    struct bytes now = {0};
    int lock = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (lock < 0)
        return errno == ENOENT ? -EEXIST : -errno;
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        usleep(LOCK_PAUSE_US);
    }
    int result = output_read(folder, name, false, &now);
    if (!result && !has_same_bytes(&now, old))
        result = -EEXIST;
    if (!result && renameat(folder, temporary, folder, name) < 0)
        result = -errno;
    close(lock);
    free(now.data);
    return result;
}

static int give_name(int folder, const char *temporary, const char *name)
{
    if (renameat2(folder, temporary, folder, name, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EEXIST || linkat(folder, temporary, folder, name, 0) < 0 ? -errno : 0;
}

static int put_named(int folder, const char *name, const struct bytes *bytes, struct access access,
                     const struct bytes *old)
{
    char temporary[64];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(temporary, sizeof temporary, ".pack-%d-%ld", (int)gettid(), now.tv_nsec);
    int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    int result = fill(fd, bytes, access);
    if (close(fd) < 0 && !result)
        result = -errno;
    if (!result)
        result = old ? replace(folder, temporary, name, old) : give_name(folder, temporary, name);
    unlinkat(folder, temporary, 0);
    return result;
}

int output_put(int folder, const char *name, const struct bytes *bytes, struct access access,
               const struct bytes *old)
{
    int result = old ? -ENOTSUP : put_unnamed(folder, name, bytes, access);
    if (result == -ENOTSUP)
        result = put_named(folder, name, bytes, access, old);
    return result < 0 ? result : sync_folder(folder);
}
