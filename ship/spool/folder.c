#include "ship/spool/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/atomic_file.h"

int folder_open(struct folder *folder, const struct folder *parent, const char *name,
                struct js_error *error)
{
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    if (snprintf(folder->path, sizeof folder->path, "%s%s%s", parent ? parent->path : "",
                 parent ? "/" : "", name) < 0)
        *folder->path = '\0';
    folder->fd = parent ? openat(parent->fd, name, flags | O_NOFOLLOW) : open(name, flags);
    if (folder->fd < 0 || fstat(folder->fd, &folder->status) < 0)
        return error_from_errno(error, folder->path);
    return 0;
}

void folder_close(struct folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    folder->fd = -1;
}

int folder_failure(const struct folder *folder, const char *name, struct js_error *error)
{
    int code = errno > 0 ? errno : EIO;
    bool odd = code == ELOOP || code == EMLINK;
    return error_set(error, code, "%s/%s: %s", folder->path, name,
                     odd ? "is not a plain file with one name" : strerror(code));
}

int folder_each(const struct folder *folder, folder_entry_fn *take, void *context,
                struct js_error *error)
{
    int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        int result = error_from_errno(error, folder->path);
        if (fd >= 0)
            close(fd);
        return result;
    }
    int result = 0;
    for (const struct dirent *entry; !result && (errno = 0, entry = readdir(entries));) {
        struct stat status;
        if (fstatat(folder->fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            result = take(context, entry->d_name, &status, error);
        else if (errno != ENOENT)
            result = folder_failure(folder, entry->d_name, error);
    }
    if (!result && errno)
        result = error_from_errno(error, folder->path);
    closedir(entries);
    return result;
}

int folder_open_file(const struct folder *folder, const char *name, int flags, struct stat *status)
{
    int fd = openat(folder->fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    int failure = fstat(fd, status) < 0                               ? errno
                  : !S_ISREG(status->st_mode) || status->st_nlink > 1 ? EMLINK
                                                                      : 0;
    if (failure) {
        close(fd);
        errno = failure;
        return -1;
    }
    const struct stat *owner = &folder->status;
    if (flags & O_CREAT && (owner->st_uid != geteuid() || owner->st_gid != getegid()))
        (void)!fchown(fd, owner->st_uid, owner->st_gid); /* only root can, and needs to */
    return fd;
}

int folder_read(const struct folder *folder, const char *name, size_t limit, struct bytes *bytes,
                struct js_error *error)
{
    struct stat status;
    int fd = folder_open_file(folder, name, O_RDONLY, &status);
    if (fd < 0)
        return folder_failure(folder, name, error);
    int result = file_read_open(fd, limit, bytes);
    close(fd);
    errno = -result;
    return result < 0 ? folder_failure(folder, name, error) : 0;
}

int folder_lock(const struct folder *folder, const char *name, struct js_error *error)
{
    struct stat status;
    int fd = folder_open_file(folder, name, O_RDWR | O_CREAT, &status);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    int result = folder_failure(folder, name, error);
    if (fd >= 0)
        close(fd);
    return result;
}

int folder_write(const struct folder *folder, const char *name, const void *data, size_t size,
                 const struct stat *like, struct js_error *error)
{
    const struct stat *model = like ? like : &folder->status;
    struct atomic_options options = {".ship-draft", .is_only_writer = true,
                                     .never_replaces = like != NULL, .syncs = like != NULL,
                                     .permissions = permissions_of_copy(model, NULL, NULL)};
    const struct timespec times[] = {model->st_atim, model->st_mtim};
    if (like)
        options.times = times;
    else
        options.permissions.mode &= 0644;
    errno = -atomic_file_write(folder->fd, name, data, size, &options);
    return errno ? folder_failure(folder, name, error) : 0;
}

/* A bad disk then gives an error here, and not SIGBUS later. Linux has this since 5.14. */
static bool read_ahead(void *data, size_t size)
{
#ifdef MADV_POPULATE_READ
    if (madvise(data, size, MADV_POPULATE_READ) < 0 && errno == EFAULT) {
        errno = EIO;
        return false;
    }
#endif
    return madvise(data, size, MADV_SEQUENTIAL) == 0;
}

int folder_map(const struct folder *folder, const char *name, struct mapped *file,
               struct js_error *error)
{
    *file = (struct mapped){.data = ""};
    file->fd = folder_open_file(folder, name, O_RDONLY, &file->status);
    if (file->fd < 0 || flock(file->fd, LOCK_SH | LOCK_NB) < 0 ||
        fstat(file->fd, &file->status) < 0)
        return folder_failure(folder, name, error);
    if (!file->status.st_size)
        return 0;
    void *data = mmap(NULL, (size_t)file->status.st_size, PROT_READ, MAP_PRIVATE, file->fd, 0);
    if (data == MAP_FAILED)
        return folder_failure(folder, name, error);
    file->data = data;
    file->size = (size_t)file->status.st_size;
    return read_ahead(data, file->size) ? 0 : folder_failure(folder, name, error);
}

void mapped_release(struct mapped *file)
{
    if (file->size)
        munmap((void *)file->data, file->size);
    if (file->fd >= 0)
        close(file->fd);
    *file = (struct mapped){.fd = -1};
}
