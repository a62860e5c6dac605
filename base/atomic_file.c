#include "base/atomic_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread_id.h"

/* The thread and the time tell writers apart, also those on other hosts. */
static bool name_draft(struct atomic_file *file)
{
    char unique[64] = "";
    if (!file->options.is_only_writer)
        snprintf(unique, sizeof unique, "%d-%" PRId64, (int)thread_id(), clock_wall());
    const char *slash = strrchr(file->name, '/');
    return snprintf(file->draft, sizeof file->draft, "%.*s%s%s",
                    slash ? (int)(slash + 1 - file->name) : 0, file->name, file->options.draft,
                    unique) < (int)sizeof file->draft;
}

int atomic_file_open(struct atomic_file *file, int folder, const char *name,
                     const struct atomic_options *options)
{
    *file = (struct atomic_file){.folder = folder, .fd = -1, .name = name, .options = *options};
    int result = name_draft(file) ? 0 : -ENAMETOOLONG;
    if (!result && options->is_only_writer)
        unlinkat(folder, file->draft, 0);
    if (!result &&
        (file->fd = openat(folder, file->draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
        result = -errno;
    if (result)
        *file->draft = '\0';
    return result;
}

static int finish(int fd, const struct atomic_options *options)
{
    int result = permissions_apply(fd, options->permissions);
    if (!result &&
        ((options->times && futimens(fd, options->times) < 0) || (options->syncs && fsync(fd) < 0)))
        result = -errno;
    return result;
}

int atomic_file_close(struct atomic_file *file)
{
    int result = finish(file->fd, &file->options);
    if (close(file->fd) < 0 && !result)
        result = -errno;
    file->fd = -1;
    return result;
}

static int rename_draft(const struct atomic_file *file)
{
    int folder = file->folder;
    struct stat status;
    if (file->options.never_replaces && !file->options.is_only_writer) {
        if (renameat2(folder, file->draft, folder, file->name, RENAME_NOREPLACE) == 0)
            return 0;
        /* NFS lacks that flag, but a link replaces nothing either. */
        if (errno == EEXIST || linkat(folder, file->draft, folder, file->name, 0) < 0)
            return -errno;
        unlinkat(folder, file->draft, 0);
        return 0;
    }
    if (file->options.never_replaces &&
        fstatat(folder, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return -EEXIST;
    return renameat(folder, file->draft, folder, file->name) < 0 ? -errno : 0;
}

int atomic_file_publish(struct atomic_file *file)
{
    int result = rename_draft(file);
    if (result < 0)
        return result;
    *file->draft = '\0';
    return file->options.syncs ? file_sync_folder(file->folder) : 0;
}

void atomic_file_discard(struct atomic_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (*file->draft)
        unlinkat(file->folder, file->draft, 0);
    file->fd = -1;
    *file->draft = '\0';
}

/* A file that has no name until it is whole leaves nothing behind after a kill. -ENOTSUP where
 * there are no such files. */
static int write_unnamed(int folder, const char *name, const void *data, size_t size,
                         const struct atomic_options *options)
{
    int fd = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return -ENOTSUP;
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int result = file_write_all(fd, data, size);
    if (!result)
        result = finish(fd, options);
    if (!result && linkat(AT_FDCWD, path, folder, name, AT_SYMLINK_FOLLOW) < 0)
        result = errno == EEXIST ? -EEXIST : -ENOTSUP;
    close(fd);
    return !result && options->syncs ? file_sync_folder(folder) : result;
}

int atomic_file_write(int folder, const char *name, const void *data, size_t size,
                      const struct atomic_options *options)
{
    int result = options->never_replaces && !options->is_only_writer
                     ? write_unnamed(folder, name, data, size, options)
                     : -ENOTSUP;
    if (result != -ENOTSUP)
        return result;
    struct atomic_file file;
    result = atomic_file_open(&file, folder, name, options);
    if (!result)
        result = file_write_all(file.fd, data, size);
    if (!result)
        result = atomic_file_close(&file);
    if (!result)
        result = atomic_file_publish(&file);
    atomic_file_discard(&file);
    return result;
}
