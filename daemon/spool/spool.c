#include "daemon/spool/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "record/spool_names.h"

#define SECONDS_PER_DAY 86400
#define CHECK_PERIOD (5 * NS_PER_SECOND)
#define DEFAULT_FLOOR (UINT64_C(256) << 20)

static int failure(const struct spool *spool, const char *name, struct js_error *error)
{
    int code = errno;
    error_format(error, code, "%s%s%s: %s", spool->path, *name ? "/" : "", name,
                 code == ELOOP    ? "is a link, which is not followed"
                 : code == EMLINK ? "is not a plain file with one name"
                                  : strerror(code));
    return code > 0 ? -code : -EIO;
}

/* Anyone may pass through, to reach the socket; those who may read the records may list them. */
static mode_t folder_mode(const struct spool *spool)
{
    return spool->limits.mode | 0111;
}

/* What root makes in the spool of a daemon that is not root must stay that daemon's. */
static bool set_owner(const struct spool *spool, int fd, const char *name)
{
    return spool->owner == geteuid() ||
           fchownat(fd, name, spool->owner, spool->group, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0;
}

static int check_folder(struct spool *spool, struct js_error *error)
{
    struct stat status;
    if (fstat(spool->folder, &status) < 0)
        return failure(spool, "", error);
    if (status.st_uid != geteuid() && status.st_uid != spool->owner)
        return error_set(error, EPERM, "permission denied: %s belongs to another user (uid %u)",
                         spool->path, (unsigned)status.st_uid);
    spool->owner = status.st_uid;
    return 0;
}

int spool_open(struct spool *spool, const struct config *config, bool create,
               struct js_error *error)
{
    *spool = (struct spool){.folder = -1, .lock = -1, .file = -1, .limits = config->limits};
    snprintf(spool->path, sizeof spool->path, "%s/%s", config->spool, config->hostname);
    spool->top = open(config->spool, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (spool->top < 0 && errno == ENOENT && create &&
        file_make_folders(config->spool, folder_mode(spool)) == 0)
        spool->top = open(config->spool, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat top, host;
    if (spool->top < 0 || fstat(spool->top, &top) < 0)
        return errno == ENOENT && !create ? 0 : error_from_errno(error, config->spool);
    spool->owner = geteuid() == 0 ? top.st_uid : geteuid();
    spool->group = top.st_gid;

    if (create && mkdirat(spool->top, config->hostname, folder_mode(spool)) == 0)
        set_owner(spool, spool->top, config->hostname);
    else if (create && errno != EEXIST)
        return failure(spool, "", error);
    spool->folder =
        openat(spool->top, config->hostname, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (spool->folder >= 0)
        return create ? check_folder(spool, error) : 0;
    if (errno == ENOTDIR && !fstatat(spool->top, config->hostname, &host, AT_SYMLINK_NOFOLLOW))
        errno = S_ISLNK(host.st_mode) ? ELOOP : ENOTDIR;
    return errno == ENOENT && !create ? 0 : failure(spool, "", error);
}

static void close_descriptor(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void spool_close(struct spool *spool)
{
    close_descriptor(&spool->file);
    close_descriptor(&spool->lock);
    close_descriptor(&spool->folder);
    close_descriptor(&spool->top);
}

/* Opens a regular file that has no other name, which could lie outside the spool. */
static int open_plain(const struct spool *spool, const char *name, int flags, mode_t mode,
                      struct stat *status)
{
    int fd =
        openat(spool->folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, mode);
    if (fd < 0)
        return -1;
    if (fstat(fd, status) < 0 || !S_ISREG(status->st_mode) || status->st_nlink != 1) {
        close(fd);
        errno = EMLINK;
        return -1;
    }
    if (flags & O_CREAT)
        set_owner(spool, fd, "");
    return fd;
}

int spool_lock(struct spool *spool, struct js_error *error)
{
    struct stat status;
    if (spool->lock < 0)
        spool->lock = open_plain(spool, ".lock", O_RDWR | O_CREAT, 0600, &status);
    if (spool->lock < 0 || flock(spool->lock, LOCK_EX | LOCK_NB) < 0)
        return failure(spool, ".lock", error);
    return 0;
}

void spool_unlock(struct spool *spool)
{
    if (spool->lock >= 0)
        flock(spool->lock, LOCK_UN);
}

int spool_load(const struct spool *spool, const char *name, struct bytes *out)
{
    struct stat status;
    int fd = open_plain(spool, name, O_RDONLY, 0, &status);
    if (fd < 0)
        return -errno;
    size_t size = (size_t)status.st_size;
    int result = size > 256 << 20 ? -EFBIG : bytes_reserve(out, size);
    if (!result && read(fd, out->data, size) != (ssize_t)size)
        result = -EIO;
    if (!result)
        bytes_finish(out, size);
    close(fd);
    return result;
}

/* A full disk has no room for a draft, but the blocks that the file has can be written again. */
static bool overwrite(const struct spool *spool, const char *name, const void *data, size_t size)
{
    struct stat status;
    int fd = open_plain(spool, name, O_WRONLY, 0, &status);
    bool done = fd >= 0 && (off_t)size <= status.st_blocks * 512 &&
                file_write_all(fd, data, size) == 0 && ftruncate(fd, (off_t)size) == 0;
    close_descriptor(&fd);
    return done;
}

int spool_save(const struct spool *spool, const char *name, const void *data, size_t size,
               struct js_error *error)
{
    struct atomic_options options = {".draft", .is_only_writer = true,
                                     .permissions = permissions_of_mode(0600)};
    if (spool->owner != geteuid()) {
        options.permissions.owner = spool->owner;
        options.permissions.group = spool->group;
    }
    int result = atomic_file_write(spool->folder, name, data, size, &options);
    if (!result || ((result == -ENOSPC || result == -EDQUOT) && overwrite(spool, name, data, size)))
        return 0;
    errno = -result;
    return failure(spool, name, error);
}

/* ---- The cap ---- */

struct record_file {
    uint64_t start, size;
    bool packed, shipped;
};

static int in_order_of_deletion(const void *left, const void *right)
{
    const struct record_file *a = left, *b = right;
    return a->shipped != b->shipped ? ORDER(b->shipped, a->shipped) : ORDER(a->start, b->start);
}

static bool exists(const struct spool *spool, const char *name)
{
    struct stat status;
    return fstatat(spool->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_record(const struct spool *spool, const char *name, struct record_file *stored)
{
    struct stat status;
    if (!spool_parse_name(name, &stored->start, &stored->packed) ||
        fstatat(spool->folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return false;
    stored->size = (uint64_t)status.st_size;
    stored->shipped = exists(spool, spool_receipt_name(stored->start, stored->packed).text);
    return true;
}

static bool is_over_cap(const struct spool *spool, size_t coming)
{
    return spool->limits.max_size && spool->total + coming > spool->limits.max_size;
}

static bool may_delete_unshipped(const struct spool_limits *limits)
{
    return limits->when_full == WHEN_FULL_AUTO ? !limits->is_shipped
                                               : limits->when_full == WHEN_FULL_DELETE;
}

static bool delete_record(struct spool *spool, const struct record_file *file)
{
    if ((file->start == (uint64_t)spool->start && !file->packed) ||
        unlinkat(spool->folder, spool_record_name(file->start, file->packed).text, 0) < 0)
        return false;
    unlinkat(spool->folder, spool_receipt_name(file->start, file->packed).text, 0);
    spool->total -= file->size;
    spool->deleted += !file->shipped;
    return true;
}

/* Adds up the records, and deletes until `coming` more bytes fit under the cap. For the sake of the
 * disk, it also deletes `lacking` bytes of those that are shipped. */
static void trim(struct spool *spool, size_t coming, uint64_t lacking)
{
    int fd = openat(spool->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        close_descriptor(&fd);
        return;
    }
    ARRAY(struct record_file) files = {0};
    spool->total = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct record_file stored;
        if (is_record(spool, entry->d_name, &stored) && ARRAY_PUSH(files, stored))
            spool->total += stored.size;
    }
    closedir(listing);
    ARRAY_SORT(files, in_order_of_deletion);
    uint64_t freed = 0;
    for (size_t i = 0; i < files.count; i++) {
        const struct record_file *file = &files.items[i];
        bool over = is_over_cap(spool, coming);
        if (file->shipped ? over || freed < lacking : over && may_delete_unshipped(&spool->limits))
            freed += delete_record(spool, file) ? file->size : 0;
    }
    free(files.items);
}

/* ---- The live file ---- */

static struct spool_name name_of(int64_t start)
{
    return spool_record_name((uint64_t)start, false);
}

/* Opens a live file and keeps the shipper from packing it. EEXIST if the shipper came first. */
static int open_live_file(const struct spool *spool, int64_t start, int flags, struct stat *status)
{
    int fd = -1;
    if (!exists(spool, spool_record_name((uint64_t)start, true).text)) {
        fd = open_plain(spool, name_of(start).text, O_WRONLY | O_APPEND | flags, spool->limits.mode,
                        status);
        if (fd < 0 && errno != EMLINK)
            return -1;
    }
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
        fstat(fd, status) == 0 && status->st_nlink) {
        unlinkat(spool->folder, spool_receipt_name((uint64_t)start, false).text, 0);
        return fd;
    }
    close_descriptor(&fd);
    errno = EEXIST;
    return -1;
}

void spool_resume(struct spool *spool, int64_t start)
{
    struct stat status;
    spool->start = start; /* if it has been packed and shipped, its name is not used again */
    spool->file = open_live_file(spool, start, 0, &status);
    if (spool->file < 0)
        return;
    spool->day = start / SECONDS_PER_DAY;
    spool->size = (uint64_t)status.st_size;
    trim(spool, 0, 0);
}

/* A name that is taken, by a rotation within this second or by anything else, is passed over. */
static int start_file(struct spool *spool, int64_t second, struct js_error *error)
{
    struct stat status;
    int fd;
    int64_t start =
        spool->start >= second && spool->start < second + 3600 ? spool->start + 1 : second;
    for (int tries = 0; (fd = open_live_file(spool, start, O_CREAT | O_EXCL, &status)) < 0; start++)
        if (errno != EEXIST || ++tries > SECONDS_PER_DAY)
            return failure(spool, name_of(start).text, error);
    close_descriptor(&spool->file);
    spool->file = fd;
    spool->start = start;
    spool->day = second / SECONDS_PER_DAY;
    spool->size = 0;
    trim(spool, 0, 0);
    return 1;
}

void spool_ask_for_shipping(const struct spool *spool)
{
    int fd = openat(spool->top, SPOOL_SHIP_NOW, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    close_descriptor(&fd);
}

int spool_space(int fd, const struct spool_limits *limits, struct spool_space *space)
{
    struct statvfs system;
    if (fstatvfs(fd, &system) < 0)
        return -errno;
    uint64_t twentieth = (uint64_t)system.f_blocks * system.f_frsize / 20;
    space->free = system.f_blocks ? (uint64_t)system.f_bavail * system.f_frsize : UINT64_MAX;
    space->floor = limits->min_free >= 0       ? (uint64_t)limits->min_free
                   : twentieth < DEFAULT_FLOOR ? twentieth
                                               : DEFAULT_FLOOR;
    return 0;
}

static int check(struct spool *spool, struct js_error *error)
{
    int64_t now = clock_steady();
    if (spool->checked && now < spool->checked + CHECK_PERIOD)
        return 0;
    struct stat status;
    if (spool->file >= 0 && (fstat(spool->file, &status) < 0 || !status.st_nlink))
        close_descriptor(&spool->file);
    struct spool_space space = {0};
    if (spool_space(spool->folder, &spool->limits, &space) == 0 && space.free < space.floor) {
        trim(spool, 0, space.floor - space.free);
        spool_space(spool->folder, &spool->limits, &space);
    }
    if (space.free < space.floor)
        return error_set(error, ENOSPC, "%s: free space is under min_free (%" PRIu64 " bytes)",
                         spool->path, space.floor);
    spool->checked = now;
    return 0;
}

bool spool_needs_new_file(const struct spool *spool, int64_t wall)
{
    /* The cap can only be kept by deleting files that are finished. */
    uint64_t largest = spool->limits.rotate_size, quarter = spool->limits.max_size / 4;
    if (quarter && quarter < largest)
        largest = quarter;
    return spool->file < 0 || wall / NS_PER_DAY != spool->day || spool->size >= largest;
}

int spool_prepare(struct spool *spool, int64_t wall, bool rotate, struct js_error *error)
{
    int result = check(spool, error);
    if (!result && (rotate || spool_needs_new_file(spool, wall)))
        return start_file(spool, wall / NS_PER_SECOND, error);
    return result;
}

int spool_append(struct spool *spool, const void *data, size_t size, struct js_error *error)
{
    if (is_over_cap(spool, size))
        trim(spool, size, 0);
    /* The live file alone is no reason to stop: only a finished one can be shipped and deleted. */
    if (is_over_cap(spool, size) && spool->total > spool->size &&
        !may_delete_unshipped(&spool->limits))
        return error_set(error, EDQUOT,
                         "%s has reached max_size with files that are not shipped yet; see "
                         "`jobstats ship status`",
                         spool->path);
    int result = file_write_all(spool->file, data, size);
    if (!result) {
        spool->size += size;
        spool->total += size;
        return 0;
    }
    struct spool_name name = name_of(spool->start);
    if (!spool->size)
        unlinkat(spool->folder, name.text, 0);
    if (!spool->size || ftruncate(spool->file, (off_t)spool->size) < 0 ||
        (result != -ENOSPC && result != -EDQUOT))
        close_descriptor(&spool->file);
    if (!spool->size)
        spool->start = 0;
    spool->checked = 0;
    errno = -result;
    return failure(spool, name.text, error);
}
