/* Reads a file, a tar file or a live file's segments; has it packed; and removes it if asked. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/input/files.h"
#include "reader/input/segments.h"
#include "reader/pack/packing.h"
#include "reader/summaries/days.h"

/* A plain file whose last sample is so recent may get more. Segments wait for a node that is cut
 * off, since those that follow mean nothing without them. */
#define FILE_MAY_GROW (7200 * NS_PER_SECOND)
#define SEGMENTS_MAY_GROW (7 * NS_PER_DAY)

static struct stat stat_beside(const char *path, const char *name)
{
    char beside[PATH_MAX];
    struct stat status;
    snprintf(beside, sizeof beside, "%.*s%s", (int)(basename(path) - path), path, name);
    return stat(beside, &status) == 0 ? status : (struct stat){0};
}

static bool is_unchanged(const struct stored_file *file)
{
    struct stored_file now = stored_file_examine(file->path);
    return !now.failure && now.inode == file->inode && now.size == file->size &&
           now.modified == file->modified;
}

/* With the lock held, the daemon cannot take the file up again. */
static int remove_file(const struct stored_file *file)
{
    int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    int result = is_locked || !is_unchanged(file) ? -EBUSY : unlink(file->path) < 0 ? -errno : 0;
    close(fd);
    return result;
}

/* The first goes last, so that what a kill leaves has no hole. */
static void remove_files(struct pack_item *item, const struct stored_file *files, size_t n_files)
{
    int result = 0;
    for (size_t i = n_files; i-- && !result;)
        result = remove_file(&files[i]);
    item->step.removed = !result;
    errno = -result;
    if (result == -EBUSY)
        item_remark(item, "not removed: it is still being written");
    else if (result < 0)
        item_remark(item, "not removed: %m");
}

/* Adds the file's permissions to the item's, which can only narrow it. A descriptor, or -errno. */
static int open_source(const struct packing *packing, const char *path, struct pack_item *item)
{
    struct stat status, current = stat_beside(path, "current"); /* TACC Stats' open file */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0) {
        int failure = -errno;
        if (fd >= 0)
            close(fd);
        return failure;
    }
    struct permissions permissions = permissions_of_copy(&status, path, packing->source);
    if (item->permissions.mode)
        permissions.mode &=
            item->permissions.mode & (permissions.group == item->permissions.group ? 0777 : 0707);
    item->permissions = permissions;
    item->is_written |= (flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
                        (current.st_ino == status.st_ino && current.st_dev == status.st_dev);
    flock(fd, LOCK_UN);
    return fd;
}

/* A server does not say who else may read a file, so nobody else may read the copy. */
static int read_url(const struct packing *packing, const char *path, struct pack_item *item,
                    struct bytes *out)
{
    item->permissions = (struct permissions){geteuid(), getegid(), S_IRUSR | S_IWUSR, NULL};
    int result =
        out ? archive_read(packing->archive, path, out, &item->source.problems, &item->remark) : 0;
    item->source.has_holes = item->source.problems.list.count;
    return result;
}

static int read_source(const struct packing *packing, const char *path, struct pack_item *item,
                       struct bytes *out)
{
    if (store_is_url(path))
        return read_url(packing, path, item, out);
    int fd = open_source(packing, path, item);
    if (fd < 0)
        return fd;
    int result = out ? file_read_open(fd, LARGEST_CONTENTS, out) : 0;
    close(fd);
    return result;
}

/* Unlike a reader, it compares the overlaps, since the segments may then be removed. `end` is the
 * live file's offset that `joined` reaches. */
static int join(uint64_t offset, const struct bytes *piece, uint64_t *end, struct bytes *joined)
{
    *end = offset > *end ? offset : *end;
    size_t behind = *end - offset, shared = behind < piece->size ? behind : piece->size;
    if (shared && memcmp(joined->data + joined->size - behind, piece->data, shared) != 0)
        return -EBADMSG;
    size_t size = joined->size + piece->size - shared;
    if (size > LARGEST_CONTENTS)
        return -EFBIG;
    if (bytes_reserve(joined, size) < 0)
        return -ENOMEM;
    memcpy(joined->data + joined->size, piece->data + shared, piece->size - shared);
    bytes_finish(joined, size);
    *end += piece->size - shared;
    return 0;
}

static int read_segments(const struct packing *packing, const struct stored_file *files,
                         size_t n_files, struct pack_item *item, struct loader *loader)
{
    uint64_t end = 0;
    int result = 0;
    loader->stored.size = 0;
    item->source.has_holes = parts_report_holes(files, n_files, item->name, &item->source.problems);
    for (size_t i = 0; i < n_files && !result; i++)
        if ((result = read_source(packing, files[i].path, item, &loader->inflated)) == 0)
            result = join(group_member_of(files[i].path).offset, &loader->inflated, &end,
                          &loader->stored);
    return result;
}

static int report_unreadable(struct packing *packing, struct pack_item *item, int failure,
                             struct js_error *error)
{
    problems_free(&item->source.problems);
    if (failure == -ENOMEM)
        return error_no_memory(error);
    if (failure == -EREMOTEIO)
        return error_set(error, EREMOTEIO, "%s", item->remark.message);
    errno = -failure;
    /* A file that is gone since it was listed has been packed or shipped by someone else. */
    item->step.state = failure == -ENOENT ? JS_PACK_PASSED_OVER : JS_PACK_FAILED;
    if (failure == -EBADMSG)
        item_remark(item, "its segments disagree where they overlap");
    else
        item_remark(item, "%m");
    return packing_report(packing, item, true, error);
}

struct tar_walk {
    struct packing *packing;
    const struct pack_item *whole;
    struct problems problems; /* of the tar file; its last member's packed file keeps them */
    size_t last_member, n_unsafe;
    struct js_error *error;
};

static bool is_hidden(const char *member)
{
    return *basename(member) == '.';
}

static int count_member(void *context, size_t number, const char *name, struct loader *loader)
{
    (void)loader;
    struct tar_walk *walk = context;
    walk->last_member = is_hidden(name) ? walk->last_member : number;
    walk->n_unsafe += is_hidden(name);
    return 0;
}

static int pack_member(void *context, size_t number, const char *name, struct loader *loader)
{
    struct tar_walk *walk = context;
    if (is_hidden(name))
        return 0;
    char full_name[PATH_MAX], folder[REC_MAX_NAME + 1];
    snprintf(full_name, sizeof full_name, "%s(%s)", walk->whole->name, name);
    struct pack_item item = {.name = full_name,
                             .base = basename(name),
                             .folder = tar_member_folder(name, folder),
                             .permissions = walk->whole->permissions};
    if (number == walk->last_member)
        problems_append(&item.source.problems, &walk->problems);
    int result = item_pack(walk->packing, &item, loader, walk->error);
    walk->n_unsafe += !item_is_safe(&item);
    return result < 0 ? result : packing_report(walk->packing, &item, false, walk->error);
}

/* It is read twice, since only its end says whether its members can be trusted. */
static int pack_tar(struct packing *packing, const struct stored_file *file,
                    struct pack_item *whole, struct loader *loader, struct js_error *error)
{
    struct tar_walk walk = {.packing = packing, .whole = whole, .error = error};
    struct problems again = {0};
    error_format(error, ENOMEM, "out of memory");
    int result = archive_tar_each(packing->archive, file->path, loader, count_member, &walk,
                                  &walk.problems, error);
    if (!result && walk.last_member)
        result = archive_tar_each(packing->archive, file->path, loader, pack_member, &walk, &again,
                                  error);
    const struct js_problem *problem = problems_get(again.list.count ? &again : &walk.problems, 0);
    whole->step.state = problem ? JS_PACK_FAILED : JS_PACK_PASSED_OVER;
    if (walk.problems.out_of_memory || again.out_of_memory)
        result = error_no_memory(error);
    else if (problem)
        item_remark(whole, "%s", problem->cause);
    else if (packing->remove && walk.n_unsafe)
        item_remark(whole, "not removed: some of it is damaged, or is no file of samples");
    else if (packing->remove && !result)
        remove_files(whole, file, 1);
    problems_free(&walk.problems);
    problems_free(&again);
    return result < 0 ? result : packing_report(packing, whole, true, error);
}

static bool may_grow(const struct pack_item *item, const struct loader *loader, bool has_segments)
{
    bool is_closed = item->source.format == &packed_format ||
                     item->source.contents.data != loader->stored.data; /* by gzip */
    int64_t age = (int64_t)time(NULL) * NS_PER_SECOND - item->outcome.last_wall;
    return item->is_written ||
           (!is_closed && age < (has_segments ? SEGMENTS_MAY_GROW : FILE_MAY_GROW));
}

int pack_files(struct packing *packing, const struct stored_file *files, size_t n_files,
               struct loader *loader, struct js_error *error)
{
    const char *path = files->path;
    struct pack_item item = {.name = path,
                             .base = basename(path),
                             .folder = files->folder,
                             .home = stat_beside(path, ".")};
    bool has_segments = n_files > 1 || group_member_of(path).role == ROLE_SEGMENT;
    bool is_tar = !files->failure && !has_segments && archive_is_tar(path);
    int result = files->failure ? -files->failure
                 : has_segments
                     ? read_segments(packing, files, n_files, &item, loader)
                     : read_source(packing, path, &item, is_tar ? NULL : &loader->stored);
    if (result < 0)
        return report_unreadable(packing, &item, result, error);
    if (is_tar)
        return pack_tar(packing, files, &item, loader, error);
    if ((result = item_pack(packing, &item, loader, error)) < 0)
        return result;
    if (packing->remove && item_is_safe(&item)) {
        if (may_grow(&item, loader, has_segments))
            item_remark(&item, "not removed: it may still be growing");
        else
            remove_files(&item, files, n_files);
    }
    return packing_report(packing, &item, true, error);
}

static int copy_companion(int top, struct pack_item *item, const char *relative,
                          struct loader *loader)
{
    char folders[PATH_MAX];
    snprintf(folders, sizeof folders, "%.*s", (int)(item->base - relative), relative);
    int folder = file_enter_folders(top, folders, true);
    if (folder < 0)
        return folder;
    const struct bytes *new = &loader->stored, *old = &loader->inflated;
    int result = output_read(folder, item->base, false, &loader->inflated);
    bool is_start = !result && old->size <= new->size && !memcmp(old->data, new->data, old->size);
    if (is_start && old->size == new->size) {
        item->step.state = JS_PACK_PRESENT;
    } else if (is_start || result == -ENOENT) {
        result = output_put(folder, item->base, new, item->permissions, is_start ? old : NULL);
        item->step.state = JS_PACK_COPIED;
    } else if (!result) {
        item->step.state = JS_PACK_FAILED;
        item_remark(item, "not copied: %s holds something else", item->target);
    }
    close(folder);
    return result;
}

int pack_companion(struct packing *packing, const char *path, struct loader *loader,
                   struct js_error *error)
{
    const char *relative = path + strlen(packing->source);
    relative += strspn(relative, "/");
    struct pack_item item = {.name = path, .base = basename(path)};
    int result = read_source(packing, path, &item, &loader->stored);
    if (result < 0)
        return report_unreadable(packing, &item, result, error);
    bool is_summaries = text_ends(path, SUMMARIES_SUFFIX) && strstr(relative, SUMMARIES_FOLDER "/");
    if (is_summaries) /* they lie among the hosts, wherever those go */
        relative = strstr(relative, SUMMARIES_FOLDER "/");
    snprintf(item.target, sizeof item.target, "%s/%s",
             is_summaries ? packing->hosts_path : packing->target, relative);
    errno = -copy_companion(is_summaries ? packing->hosts_fd : packing->target_fd, &item, relative,
                            loader);
    if (errno)
        return error_from_errno(error, item.target);
    if (item.step.state != JS_PACK_FAILED)
        item.step.target = item.target;
    item.step.source_size = item.step.target_size = loader->stored.size;
    return packing_report(packing, &item, true, error);
}
