#include "reader/index/arrivals.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "reader/input/segments.h"
#include "reader/jobs/files.h"

static uint64_t hash_entry(const char *name, uint64_t inode)
{
    return hash_mix(names_hash(name), inode);
}

void folder_tally_add(struct folder_tally *tally, const char *name, uint64_t inode)
{
    if (*tally->contents.last)
        tally->contents.before += hash_entry(tally->contents.last, tally->last_inode);
    tally->contents.last = name;
    tally->last_inode = inode;
}

/* A link may be a second name for a file that is known, and a segment is part of one, so they are
 * left to the full listing. */
static int add_arrival(DIR *folder, const char *path, const char *name, struct listing *arrivals)
{
    struct stat status;
    if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode) || status.st_nlink > 1 ||
        family_name_of(name).role == ROLE_SEGMENT)
        return 0;
    const char *child =
        arena_printf(&arrivals->memory, "%s%s%s", path, text_ends(path, "/") ? "" : "/", name);
    return child && ARRAY_PUSH(arrivals->files, stored_file_examine(child)) ? 1 : -ENOMEM;
}

int folder_find_arrivals(const char *path, bool tars_only, struct folder_contents *contents,
                         struct listing *arrivals)
{
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    struct folder_tally tally = {.contents.last = ""};
    size_t first = arrivals->files.count;
    int result = 1;
    for (const struct dirent *entry; result > 0 && (errno = 0, entry = readdir(folder));) {
        if (folder_ignores(entry->d_name, tars_only))
            continue;
        int order = strcmp(entry->d_name, contents->last);
        if (order < 0) {
            tally.contents.before += hash_entry(entry->d_name, entry->d_ino);
        } else if (order > 0) {
            result = add_arrival(folder, path, entry->d_name, arrivals);
        } else {
            tally.contents.last = contents->last;
            tally.last_inode = entry->d_ino;
        }
    }
    if (result > 0 && (errno || tally.contents.before != contents->before ||
                       !text_equal(tally.contents.last, contents->last)))
        result = 0;
    closedir(folder);
    if (result > 0 && arrivals->files.count > first)
        qsort(arrivals->files.items + first, arrivals->files.count - first,
              sizeof *arrivals->files.items, stored_file_order);
    for (size_t i = first; result > 0 && i < arrivals->files.count; i++) {
        const struct stored_file *file = &arrivals->files.items[i];
        folder_tally_add(&tally, strrchr(file->path, '/') + 1, file->inode);
    }
    if (result > 0)
        *contents = tally.contents;
    return result;
}
