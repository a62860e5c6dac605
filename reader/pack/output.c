#include "reader/pack/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/atomic_file.h"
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

void output_host_folder(const char *name, char out[REC_MAX_NAME + 1])
{
    bool is_special = !*name || folder_ignores(name, false) || text_equal(name, "archive");
    snprintf(out, REC_MAX_NAME + 1, "%s%.*s", is_special ? "host_" : "",
             REC_MAX_NAME - (is_special ? 5 : 0), name);
    for (; *out; out++)
        if (*out == '/' || (unsigned char)*out < ' ' || *out == 0x7f)
            *out = '_';
}

int output_read(int folder, const char *name, bool sync, struct bytes *out)
{
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int result = !sync ? 0 : fsync(fd) < 0 ? -errno : file_sync_folder(folder);
    if (!result && sync) /* so that the disk is read, and not what was meant for it */
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    if (!result)
        result = file_read_open(fd, LARGEST_CONTENTS, out);
    close(fd);
    return result;
}

/* The lock is on the old file, so that of two who would replace it the second finds the first's. */
static int replace(struct atomic_file *file, const struct bytes *old)
{
    struct bytes now = {0};
    int lock =
        openat(file->folder, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (lock < 0)
        return errno == ENOENT ? -EEXIST : -errno;
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        usleep(LOCK_PAUSE_US);
    }
    int result = output_read(file->folder, file->name, false, &now);
    if (!result && !has_same_bytes(&now, old))
        result = -EEXIST;
    if (!result)
        result = atomic_file_publish(file);
    close(lock);
    free(now.data);
    return result;
}

int output_put(int folder, const char *name, const struct bytes *bytes,
               struct permissions permissions, const struct bytes *old)
{
    permissions.mode |= S_IRUSR;
    struct atomic_options options = {".pack-", .never_replaces = !old, .syncs = true,
                                     .permissions = permissions};
    if (!old)
        return atomic_file_write(folder, name, bytes->data, bytes->size, &options);
    struct atomic_file file;
    int result = atomic_file_open(&file, folder, name, &options);
    if (!result)
        result = file_write_all(file.fd, bytes->data, bytes->size);
    if (!result)
        result = atomic_file_close(&file);
    if (!result)
        result = replace(&file, old);
    atomic_file_discard(&file);
    return result;
}
