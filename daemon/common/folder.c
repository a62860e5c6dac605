#include "daemon/common/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool folder_open_at(struct folder *folder, int parent, const char *name)
{
    folder->next = folder->size = 0;
    folder->is_leaf = false;
    folder->fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder->fd >= 0;
}

bool folder_open(struct folder *folder, const char *path)
{
    return folder_open_at(folder, AT_FDCWD, path);
}

void folder_check_leaf(struct folder *folder)
{
    struct stat status;
    folder->is_leaf = fstat(folder->fd, &status) == 0 && status.st_nlink == 2;
}

void folder_close(struct folder *folder)
{
    close(folder->fd);
}

static const char *next_of_type(struct folder *folder, char wanted)
{
    for (;;) {
        if (folder->next >= folder->size) {
            long got = syscall(SYS_getdents64, folder->fd, folder->entries, sizeof folder->entries);
            if (got <= 0)
                return NULL;
            folder->next = 0;
            folder->size = (size_t)got;
        }
        const char *entry = folder->entries + folder->next;
        const char *name = entry + offsetof(struct dirent64, d_name);
        char type = entry[offsetof(struct dirent64, d_type)];
        unsigned short length;
        memcpy(&length, entry + offsetof(struct dirent64, d_reclen), sizeof length);
        folder->next += length;
        if ((type == wanted || type == DT_UNKNOWN) && strcmp(name, ".") != 0 &&
            strcmp(name, "..") != 0)
            return name;
    }
}

const char *folder_next(struct folder *folder)
{
    return folder->is_leaf ? NULL : next_of_type(folder, DT_DIR);
}

const char *folder_next_file(struct folder *folder)
{
    return next_of_type(folder, DT_REG);
}

size_t folder_join(char path[PATH_MAX], size_t length, const char *name)
{
    size_t more = strlen(name);
    if (length + 1 + more >= PATH_MAX)
        return 0;
    path[length] = '/';
    memcpy(path + length + 1, name, more + 1);
    return length + 1 + more;
}
