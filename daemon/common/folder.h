/* Walking the kernel's folders with no allocation, which opendir(3) cannot do. */
#ifndef DAEMON_COMMON_FOLDER_H
#define DAEMON_COMMON_FOLDER_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct folder {
    int fd;
    size_t next, size;
    bool is_leaf;
    _Alignas(uint64_t) char entries[2048];
};

/* It follows no link at the end of the path. Close it only if this returned true. */
bool folder_open(struct folder *folder, const char *path);
bool folder_open_at(struct folder *folder, int parent, const char *name);
void folder_close(struct folder *folder);

/* Spares folder_next the many files of a cgroup whose count of links shows that it has no folder.
 */
void folder_check_leaf(struct folder *folder);

/* The name of the next folder in it, or of the next file, or NULL. It lasts until the next call. */
const char *folder_next(struct folder *folder);
const char *folder_next_file(struct folder *folder);

/* Makes the first `length` bytes of `path` end in "/NAME". Returns the length, or 0 if too long. */
size_t folder_join(char path[PATH_MAX], size_t length, const char *name);

#endif
