#include "reader/input/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/remote.h"
#include "reader/input/segments.h"
#include "record/packed/make.h"

enum {
    MOST_ATTEMPTS = 5,
    TAIL_COMPARED = 256 << 10,
    COPIED_AT_ONCE = 32 << 20
};

/* NULL for a path in the file system. Accounting may have a URL of its own inside the archive's. */
static struct remote *remote_of(const struct js_archive *archive, const char *path)
{
    struct remote *nearest = NULL;
    for (size_t i = 0; archive && i < archive->remotes.count; i++) {
        struct remote *remote = archive->remotes.items[i];
        if (remote_name(remote, path) && (!nearest || strlen(remote->path) > strlen(nearest->path)))
            nearest = remote;
    }
    return nearest;
}

static int fail_local(int result, const char *path, struct js_error *error)
{
    errno = -result;
    return result < 0 ? error_from_errno(error, path) : 0;
}

/* ---- Ranges ---- */

static int examine_remote(struct remote *remote, const char *path, struct stored_file *file,
                          struct js_error *error)
{
    const struct stored_file *parts;
    int result = 0;
    if (remote_recall(remote, path, &parts) == 1 && text_equal(parts->path, path))
        *file = *parts;
    else
        result = store_examine(remote->store, remote_name(remote, path), file, error);
    file->path = path;
    return result;
}

int archive_file_open(const struct js_archive *archive, const char *path, struct archive_file *file,
                      struct js_error *error)
{
    *file = (struct archive_file){.remote = remote_of(archive, path), .fd = -1};
    if (file->remote)
        return remote_failure(examine_remote(file->remote, path, &file->stored, error), error);
    struct stat status;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->fd < 0 || fstat(file->fd, &status) < 0) {
        int result = error_from_errno(error, path);
        archive_file_close(file);
        return result;
    }
    file->stored = stored_file_describe(path, &status);
    return 0;
}

void archive_file_close(struct archive_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

int archive_file_read(const struct archive_file *file, const struct store_range *ranges,
                      size_t n_ranges, struct js_error *error)
{
    int result = 0;
    if (!file->remote) {
        for (size_t i = 0; !result && i < n_ranges; i++)
            result = file_read_at(file->fd, ranges[i].offset, ranges[i].out, ranges[i].size);
        if (result == -ESTALE)
            return error_set(error, ESTALE, "%s: it changed while it was being read",
                             file->stored.path);
        return fail_local(result, file->stored.path, error);
    }
    struct store_range *own = calloc(n_ranges + 1, sizeof *own);
    if (!own)
        return error_no_memory(error);
    for (size_t i = 0; i < n_ranges; i++)
        own[i] =
            (struct store_range){&file->stored, ranges[i].offset, ranges[i].size, ranges[i].out};
    result = remote_read(file->remote, own, n_ranges, error);
    free(own);
    return remote_failure(result, error);
}

static int read_local(const struct store_range *range, struct js_error *error)
{
    struct archive_file file;
    int result = archive_file_open(NULL, range->file->path, &file, error);
    if (!result && file.stored.inode != range->file->inode)
        result =
            error_set(error, ESTALE, "%s: it changed while it was being read", range->file->path);
    if (!result)
        result = archive_file_read(&file, range, 1, error);
    archive_file_close(&file);
    return result;
}

/* Of listed files. It tells -ENOENT and -ESTALE apart from other failures. */
static int read_listed(struct remote *remote, const struct store_range *ranges, size_t n_ranges,
                       struct js_error *error)
{
    int result = remote ? remote_read(remote, ranges, n_ranges, error) : 0;
    for (size_t i = 0; !remote && !result && i < n_ranges; i++)
        result = read_local(&ranges[i], error);
    return result;
}

/* ---- Families ---- */

struct probe {
    struct remote *remote;
    const struct stored_file *file;
};

static int read_for_probe(const void *context, uint64_t offset, size_t size, void *out)
{
    const struct probe *probe = context;
    return read_listed(probe->remote, &(struct store_range){probe->file, offset, size, out}, 1,
                       NULL);
}

static void note_damage(void *is_damaged, enum rec_fault fault, uint64_t position,
                        const char *cause)
{
    (void)fault, (void)position, (void)cause;
    *(bool *)is_damaged = true;
}

/* Size alone would let the packed file of a twin, or of a reinstalled node, hide the segments. */
static bool has_last_sample(struct remote *remote, const struct file_group *group,
                            const struct packed_file *packed)
{
    const struct stored_file *last = group->last;
    if (!last || !last->size)
        return true;
    size_t size = last->size < TAIL_COMPARED ? last->size : TAIL_COMPARED;
    struct store_range tail = {last, last->size - size, size, malloc(size)};
    bool has = tail.out && read_listed(remote, &tail, 1, NULL) == 0 &&
               tail_is_within(tail.out, size, packed);
    free(tail.out);
    return has;
}

/* In doubt it is not: reading both only takes longer. */
static bool is_covered(struct remote *remote, const struct file_group *group)
{
    struct packed_file *packed;
    bool is_damaged = false;
    uint64_t size = 0;
    struct probe probe = {remote, group->packed};
    if (!group->packed ||
        packed_open((struct packed_source){read_for_probe, &probe, group->packed->size},
                    (struct rec_complaints){note_damage, &is_damaged}, &packed) < 0)
        return false;
    uint32_t checksum;
    const char *format = rec_fact(packed->origin, PACKED_SOURCE_FORMAT);
    bool covers = !is_damaged && packed->complete && format && text_equal(format, "live") &&
                  packed_source_bytes(packed, &size, &checksum) && size >= group->end &&
                  has_last_sample(remote, group, packed);
    packed_close(packed);
    return covers;
}

/* Puts one file, or none, in place of the parts among the listing's files from `first` to `end`. */
static bool join_group(struct remote *remote, struct listing *listing, size_t first, size_t end)
{
    struct stored_file *files = listing->files.items, whole = {0};
    struct file_group group = {0};
    const char *path = files[first].path;
    bool good = file_group_gather(&group, path, files + first, end - first);
    if (good && group.has_segments && !is_covered(remote, &group)) {
        whole =
            file_group_describe(&group, arena_printf(&listing->memory, "%.*s" JOINED_SUFFIX,
                                                     (int)group_member_of(path).stem_length, path));
        good = whole.path && (!remote || remote_remember(remote, whole.path, group.parts.items,
                                                         group.parts.count));
    }
    for (size_t i = first; good && i < end; i++) {
        enum group_role role = group_member_of(files[i].path).role;
        if (group.has_segments && !files[i].failure &&
            (role == ROLE_SEGMENT || role == ROLE_LIVE)) {
            files[i] = whole;
            whole.path = NULL;
        }
    }
    free(group.parts.items);
    return good;
}

/* In a sorted listing, a file group's segments come before its other files. */
static bool join_segments(struct remote *remote, struct listing *listing)
{
    struct stored_file *files = listing->files.items;
    size_t count = listing->files.count, kept = 0;
    bool any = false;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        struct group_member name = group_member_of(files[first].path);
        if (name.role != ROLE_SEGMENT)
            continue;
        while (end < count && strncmp(files[end].path, files[first].path, name.stem_length) == 0)
            end++;
        if (!join_group(remote, listing, first, end))
            return false;
        any = true;
    }
    for (size_t i = 0; any && i < count; i++)
        if (files[i].path)
            files[kept++] = files[i];
    if (any) {
        listing->files.count = kept;
        ARRAY_SORT(listing->files, stored_file_order);
    }
    return true;
}

static int remember_each(struct remote *remote, const struct listing *listing,
                         struct js_error *error)
{
    for (size_t i = 0; remote && i < listing->files.count; i++)
        if (!remote_remember(remote, listing->files.items[i].path, &listing->files.items[i], 1))
            return error_no_memory(error);
    return 0;
}

int archive_join_segments(const struct js_archive *archive, struct listing *listing,
                          struct js_error *error)
{
    struct remote *remote =
        listing->files.count ? remote_of(archive, listing->files.items->path) : NULL;
    int result = remember_each(remote, listing, error);
    if (result < 0)
        return result;
    return join_segments(remote, listing) ? 0 : error_no_memory(error);
}

/* ---- Listings ---- */

bool archive_holds_archive(const struct js_archive *archive, const char *path)
{
    const struct remote *remote = remote_of(archive, path);
    return remote ? remote->holds_archive : folder_holds_archive(path);
}

int archive_list(const struct js_archive *archive, const char *path, struct listing *listing,
                 struct js_error *error)
{
    struct remote *remote = remote_of(archive, path);
    int result =
        remote ? remote_list_archive(remote, listing, error) : folder_list(path, listing, error);
    /* One segment that was asked for by name is read as it is. */
    if (!result && listing->files.count == 1 && text_equal(listing->files.items->path, path))
        return remember_each(remote, listing, error);
    return result ? result : archive_join_segments(archive, listing, error);
}

static int list_local(const char *folder, const char *start, struct listing *listing,
                      struct js_error *error)
{
    struct store *store = NULL;
    int result = store_open(folder, NULL, &store, error);
    if (!result)
        result = store_list(store, start, STORE_SHALLOW, listing, error);
    store_close(store);
    return result || listing_prepend(listing, folder) ? result : error_no_memory(error);
}

int archive_list_folder(const struct js_archive *archive, const char *folder, const char *start,
                        struct listing *listing, struct js_error *error)
{
    struct remote *remote = remote_of(archive, folder);
    if (!remote)
        return list_local(folder, start, listing, error);
    const char *name = remote_name(remote, folder);
    const char *prefix = arena_printf(&listing->memory, "%s%s%s", name, *name ? "/" : "", start);
    int result = prefix ? store_list(remote->store, prefix, STORE_SHALLOW, listing, error)
                        : error_no_memory(error);
    if (!result && !listing_prepend(listing, remote->path))
        result = error_no_memory(error);
    return result ? remote_failure(result, error) : remember_each(remote, listing, error);
}

/* The file group as it is now. It borrows from the zeroed listing. */
static int list_group(const struct js_archive *archive, const char *path, struct listing *listing,
                      struct file_group *group, struct js_error *error)
{
    const char *name = basename(path);
    size_t n_folder = (size_t)(name - path);
    const char *folder = arena_strndup(&listing->memory, path, n_folder - (n_folder > 0));
    const char *start =
        arena_strndup(&listing->memory, name, group_member_of(path).stem_length - n_folder);
    int result = folder && start ? archive_list_folder(archive, folder, start, listing, error)
                                 : error_no_memory(error);
    if (!result && !file_group_gather(group, path, listing->files.items, listing->files.count))
        result = error_no_memory(error);
    return result;
}

struct stored_file archive_examine(const struct js_archive *archive, const char *path)
{
    struct remote *remote = remote_of(archive, path);
    struct stored_file file = {.path = path};
    if (group_member_of(path).role != ROLE_JOINED) {
        if (!remote)
            return stored_file_examine(path);
        int result = examine_remote(remote, path, &file, NULL);
        return result ? (struct stored_file){.path = path, .failure = -result} : file;
    }
    struct listing listing = {0};
    struct file_group group = {0};
    file.failure = -list_group(archive, path, &listing, &group, NULL);
    if (!file.failure && group.has_segments)
        file = file_group_describe(&group, path);
    else if (!file.failure)
        file.failure = ENOENT;
    free(group.parts.items);
    listing_free(&listing);
    return file;
}

/* ---- Whole files, and their parts ---- */

bool archive_has_group(const struct js_archive *archive, const char *path)
{
    enum group_role role = group_member_of(path).role;
    return role == ROLE_JOINED ||
           (role == ROLE_LIVE && archive && archive->path && !text_equal(path, archive->path));
}

static int list_parts(const struct js_archive *archive, const char *path, struct file_parts *parts,
                      struct js_error *error)
{
    struct file_group group = {0};
    listing_free(&parts->listing);
    parts->listing = (struct listing){0};
    int result = list_group(archive, path, &parts->listing, &group, error);
    parts->count = group.parts.count;
    parts->items =
        arena_copy(&parts->listing.memory, group.parts.items, parts->count, sizeof *parts->items);
    if (!result && !parts->items)
        result = error_no_memory(error);
    if (!result && group.packed && (!parts->count || is_covered(parts->remote, &group))) {
        parts->items = group.packed;
        parts->count = 1;
        parts->packed = group.packed->path;
    }
    free(group.parts.items);
    return !result && !parts->count ? fail_local(-ENOENT, path, error) : result;
}

static int examine_part(const char *path, bool afresh, struct file_parts *parts,
                        struct js_error *error)
{
    struct stored_file *file = arena_alloc(&parts->listing.memory, 1, sizeof *file);
    if (!file)
        return error_no_memory(error);
    struct remote *remote = parts->remote;
    int result = afresh ? store_examine(remote->store, remote_name(remote, path), file, error)
                        : examine_remote(remote, path, file, error);
    file->path = path;
    parts->items = file;
    parts->count = 1;
    return result;
}

/* A listing takes time, and can show a hole where segments were being merged. */
int archive_find_parts(const struct js_archive *archive, const char *path, bool afresh,
                       struct file_parts *parts, struct js_error *error)
{
    bool is_joined = group_member_of(path).role == ROLE_JOINED;
    parts->remote = remote_of(archive, path);
    if (parts->remote && !is_joined && (!afresh || !archive_has_group(archive, path)))
        return examine_part(path, afresh, parts, error);
    int result = 0;
    if (parts->remote && !afresh)
        parts->count = remote_recall(parts->remote, path, &parts->items);
    if (!parts->count)
        result = list_parts(archive, path, parts, error);
    if (!result && !afresh && parts_report_holes(parts->items, parts->count, NULL, NULL))
        result = list_parts(archive, path, parts, error);
    return result;
}

int archive_read_parts(const struct file_parts *parts, const struct store_range *ranges,
                       size_t n_ranges, struct js_error *error)
{
    return read_listed(parts->remote, ranges, n_ranges, error);
}

void file_parts_free(struct file_parts *parts)
{
    listing_free(&parts->listing);
}

static int read_all_parts(const struct js_archive *archive, const char *path, bool afresh,
                          struct bytes *out, struct problems *problems, struct js_error *error)
{
    struct file_parts parts = {0};
    int result = archive_find_parts(archive, path, afresh, &parts, error);
    struct store_range *ranges = calloc(parts.count + 1, sizeof *ranges);
    if (!result) {
        ssize_t n_ranges = ranges ? parts_plan(parts.items, parts.count, out, ranges) : -ENOMEM;
        result = n_ranges < 0 ? fail_local((int)n_ranges, path, error)
                              : read_listed(parts.remote, ranges, (size_t)n_ranges, error);
    }
    if (!result && group_member_of(path).role == ROLE_JOINED)
        parts_report_holes(parts.items, parts.count, path, problems);
    free(ranges);
    file_parts_free(&parts);
    return result;
}

int archive_read(const struct js_archive *archive, const char *path, struct bytes *out,
                 struct problems *problems, struct js_error *error)
{
    struct remote *remote = remote_of(archive, path);
    bool is_joined = group_member_of(path).role == ROLE_JOINED;
    int result = remote || is_joined
                     ? read_all_parts(archive, path, false, out, problems, error)
                     : fail_local(file_read(path, LARGEST_CONTENTS, out), path, error);
    if (remote && !is_joined && result == -ESTALE) /* perhaps it grows, so no version would last */
        result = store_get(remote->store, remote_name(remote, path), LARGEST_CONTENTS, out, error);
    for (int n = 1; (result == -ENOENT || result == -ESTALE) && n < MOST_ATTEMPTS &&
                    archive_has_group(archive, path);
         n++)
        result = read_all_parts(archive, path, true, out, problems, error);
    return remote && result != -EFBIG ? remote_failure(result, error) : result;
}

/* ---- Tar files ---- */

bool archive_is_tar(const char *path)
{
    return store_is_url(path) ? !folder_ignores(basename(path), true) : tar_recognise(path);
}

static int copy_to(int fd, const struct archive_file *file, struct js_error *error)
{
    uint64_t size = file->stored.size;
    struct store_range range = {.out = malloc(size < COPIED_AT_ONCE ? size + 1 : COPIED_AT_ONCE)};
    int result = range.out ? 0 : error_no_memory(error);
    for (; !result && range.offset < size; range.offset += range.size) {
        range.size = size - range.offset < COPIED_AT_ONCE ? size - range.offset : COPIED_AT_ONCE;
        result = archive_file_read(file, &range, 1, error);
        if (!result && (errno = -file_write_all(fd, range.out, range.size)))
            result = error_set(error, EREMOTEIO,
                               "%s: cannot copy it to a temporary file (see TMPDIR): %m",
                               file->stored.path);
    }
    free(range.out);
    return result;
}

int archive_tar_each(const struct js_archive *archive, const char *path, struct loader *loader,
                     tar_member_fn *take, void *context, struct problems *problems,
                     struct js_error *error)
{
    if (!remote_of(archive, path))
        return tar_each(path, loader, take, context, problems);
    struct archive_file file;
    int result = archive_file_open(archive, path, &file, error);
    int fd = result ? result : file_open_nameless(NULL, error);
    if (fd < 0)
        return remote_failure(fd, error);
    if ((result = copy_to(fd, &file, error)) < 0) {
        close(fd);
        return result;
    }
    lseek(fd, 0, SEEK_SET);
    return tar_each_in(fd, path, loader, take, context, problems);
}
