#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int bytes_reserve(struct bytes *bytes, size_t size)
{
    if (bytes->data && size <= bytes->capacity)
        return 0;
    size_t capacity = size + size / 4;
    char *data = realloc(bytes->data, capacity + BYTES_PADDING);
    if (!data)
        return -ENOMEM;
    bytes->data = data;
    bytes->capacity = capacity;
    return 0;
}

void bytes_finish(struct bytes *bytes, size_t size)
{
    bytes->size = size;
    memset(bytes->data + size, 0, BYTES_PADDING);
}

int file_read_open(int fd, size_t limit, struct bytes *out)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    size_t size = (size_t)status.st_size, done = 0;
    if (size > limit)
        return -EFBIG;
    if (bytes_reserve(out, size) < 0)
        return -ENOMEM;
    while (done < size) {
        ssize_t got = read(fd, out->data + done, size - done);
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -errno;
    }
    bytes_finish(out, done);
    return 0;
}

int file_read(const char *path, size_t limit, struct bytes *out)
{
    /* O_NONBLOCK: opening a FIFO must not hang. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int result = file_read_open(fd, limit, out);
    close(fd);
    return result;
}

int file_read_at(int fd, uint64_t offset, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return got ? -errno : -ESTALE;
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

int file_read_text(const char *path, size_t limit, struct bytes *out, struct js_error *error)
{
    int result = file_read(path, limit, out);
    if (result == -EFBIG)
        return error_set(error, EFBIG, "%s: the file is over %zu MiB", path, limit >> 20);
    if (result) {
        errno = -result;
        return error_from_errno(error, path);
    }
    if (memchr(out->data, 0, out->size))
        return error_set(error, EINVAL, "%s: holds NUL bytes; save it as UTF-8 text", path);
    return 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
    const char *next = data;
    while (size) {
        ssize_t written = write(fd, next, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return written ? -errno : -EIO;
        next += written;
        size -= (size_t)written;
    }
    return 0;
}

int file_open_temporary(const char *folder, char path[PATH_MAX], struct js_error *error)
{
    folder = folder ? folder : secure_getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    snprintf(path, PATH_MAX, "%s/.jobstats-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    return fd < 0 ? error_from_errno(error, folder) : fd;
}

int file_open_nameless(const char *folder, struct js_error *error)
{
    char path[PATH_MAX];
    int fd = file_open_temporary(folder, path, error);
    if (fd < 0)
        return fd;
    if (unlink(path) == 0)
        return fd;
    int result = error_from_errno(error, path);
    close(fd);
    return result;
}

bool file_is_folder_of(const char *path, uid_t owner)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == owner &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

int file_make_folders(const char *path, mode_t mode)
{
    char partial[PATH_MAX];
    snprintf(partial, sizeof partial, "%s", path);
    for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        mkdir(partial, 0777);
        *slash = '/';
    }
    return mkdir(path, mode) < 0 && errno != EEXIST ? -errno : 0;
}

int file_enter_folders(int top, const char *folders, bool make)
{
    int fd = fcntl(top, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    for (size_t length; fd >= 0 && *(folders += strspn(folders, "/")); folders += length) {
        char name[NAME_MAX + 2]; /* a name that is too long stays too long */
        length = strcspn(folders, "/");
        snprintf(name, sizeof name, "%.*s", (int)length, folders);
        int inner = 0;
        if (make)
            inner = mkdirat(fd, name, 0777) == 0 ? file_sync_folder(fd)
                    : errno == EEXIST            ? 0
                                                 : -errno;
        if (!inner &&
            (inner = openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
            inner = -errno;
        close(fd);
        fd = inner;
    }
    return fd;
}

/* Some network file systems cannot, and need not, sync a folder. */
int file_sync_folder(int fd)
{
    return fsync(fd) < 0 && errno != EINVAL && errno != ENOTSUP ? -errno : 0;
}
