#include "probes/target/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

static int read_to_end(int fd, struct bytes *out)
{
    for (size_t size = 0; size <= PROC_MAX_FILE;) {
        if (bytes_reserve(out, size + 4096) < 0)
            return -ENOMEM;
        ssize_t got = read(fd, out->data + size, out->capacity - size);
        if (got < 0 && errno != EINTR)
            return errno > 0 ? -errno : -EIO;
        if (got == 0) {
            bytes_finish(out, size);
            return 0;
        }
        size += got > 0 ? (size_t)got : 0;
    }
    return -EFBIG;
}

int proc_read(struct bytes *out, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return errno > 0 ? -errno : -EIO;
    int result = read_to_end(fd, out);
    close(fd);
    return result;
}

int proc_list(struct pids *out, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOMEM ? -ENOMEM : 0;
    int result = 0;
    uint64_t number;
    for (const struct dirent *entry; !result && (entry = readdir(folder));)
        if (text_to_u64(entry->d_name, &number) && !ARRAY_PUSH(out->list, (pid_t)number))
            result = -ENOMEM;
    closedir(folder);
    return result;
}

static long field(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtol(at + strlen(label), NULL, 10) : 0;
}

bool proc_status(pid_t pid, struct proc_status *status)
{
    struct bytes text = {0};
    bool exists = proc_read(&text, "/proc/%d/status", (int)pid) == 0;
    if (exists) {
        /* A main thread that has left its other threads running is a zombie too. */
        *status = (struct proc_status){
            .process = (pid_t)field(text.data, "\nTgid:"),
            .parent = (pid_t)field(text.data, "\nPPid:"),
            .has_ended = strstr(text.data, "\nState:\tZ") && field(text.data, "\nThreads:") <= 1,
        };
    }
    free(text.data);
    return exists;
}

int proc_add_descendants(struct pids *family)
{
    struct pids all = {0}, parents = {0};
    int result = proc_list(&all, "/proc");
    for (size_t i = 0; !result && i < all.list.count; i++) {
        struct proc_status status;
        if (!ARRAY_PUSH(parents.list, proc_status(all.list.items[i], &status) ? status.parent : 0))
            result = -ENOMEM;
    }
    for (size_t next = 0; !result && next < family->list.count; next++) {
        for (size_t i = 0; !result && i < parents.list.count; i++) {
            if (parents.list.items[i] != family->list.items[next])
                continue;
            parents.list.items[i] = 0;
            result = ARRAY_PUSH(family->list, all.list.items[i]) ? 0 : -ENOMEM;
        }
    }
    free(all.list.items);
    free(parents.list.items);
    return result;
}

bool pids_has(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->list.count; i++)
        if (pids->list.items[i] == pid)
            return true;
    return false;
}

static int compare_pids(const void *a, const void *b)
{
    return ORDER(*(const pid_t *)a, *(const pid_t *)b);
}

void pids_sort(struct pids *pids)
{
    ARRAY_SORT(pids->list, compare_pids);
    size_t kept = 0;
    for (size_t i = 0; i < pids->list.count; i++)
        if (!kept || pids->list.items[i] != pids->list.items[kept - 1])
            pids->list.items[kept++] = pids->list.items[i];
    pids->list.count = kept;
}
