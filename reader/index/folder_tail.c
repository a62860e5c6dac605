#include "reader/index/folder_tail.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "reader/input/files.h"
#include "reader/input/segments.h"
#include "reader/runs/files.h"

static uint64_t hash_entry(const char *name, uint64_t inode)
{
    return hash_mix(names_hash(name), inode);
}

void folder_tally_add(struct folder_tally *tally, const char *name, uint64_t inode)
{
    if (family_name_of(tally->contents.tail).role == ROLE_JOINED)
        return;
    if (*tally->contents.tail)
        tally->contents.before += hash_entry(tally->contents.tail, tally->tail_inode);
    tally->contents.tail = name;
    tally->tail_inode = inode;
}

/* A link may be a second name for a file that is known, so it is left to the full listing. */
static int add_file(DIR *folder, const char *path, const char *name, struct listing *tail)
{
    struct stat status;
    if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode) || status.st_nlink > 1)
        return 0;
    const char *child =
        arena_printf(&tail->memory, "%s%s%s", path, text_ends(path, "/") ? "" : "/", name);
    return child && ARRAY_PUSH(tail->files, stored_file_describe(child, &status)) ? 1 : -ENOMEM;
}

int folder_list_tail(const char *path, bool tars_only, struct folder_contents *contents,
                     struct listing *tail)
{
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    struct folder_tally tally = {.contents.tail = ""};
    int result = 1;
    for (const struct dirent *entry; result > 0 && (errno = 0, entry = readdir(folder));) {
        if (folder_ignores(entry->d_name, tars_only))
            continue;
        if (strcmp(entry->d_name, contents->tail) < 0)
            tally.contents.before += hash_entry(entry->d_name, entry->d_ino);
        else
            result = add_file(folder, path, entry->d_name, tail);
    }
    if (result > 0 && (errno || tally.contents.before != contents->before))
        result = 0;
    closedir(folder);
    if (result <= 0)
        return result;

    ARRAY_SORT(tail->files, stored_file_order);
    if (!archive_join_segments(tail))
        return -ENOMEM;
    for (size_t i = 0; i < tail->files.count; i++)
        folder_tally_add(&tally, basename(tail->files.items[i].path), tail->files.items[i].inode);
    /* With none left, the newest file is one of those before, which only a full listing finds. */
    if (!tail->files.count && *contents->tail)
        return 0;
    *contents = tally.contents;
    return 1;
}
