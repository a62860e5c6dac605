#include "daemon/source_api/instance.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/common/scan.h"

enum {
    FIRST_BUFFER = 8192,
    LARGEST_FILE = 64 << 20,
    KERNEL_PAGE = 4096, /* the least that it can be */
};

struct source_file {
    struct source *source;
    size_t place; /* in source->files */
    enum source_file_kind kind;
    int fd;
    bool is_sysfs;
    char path[];
};

static const char *format_path(const struct source *source, char out[PATH_MAX], const char *format,
                               va_list arguments)
{
    size_t used = strlen(source->shared->root);
    if (used < PATH_MAX) {
        memcpy(out, source->shared->root, used);
        used += (size_t)vsnprintf(out + used, PATH_MAX - used, format, arguments);
    }
    /* A path that was cut could name another file. */
    if (used >= PATH_MAX)
        out[0] = '\0';
    return out;
}

#define FORMAT_PATH(source, out, format)             \
    do {                                             \
        va_list arguments;                           \
        va_start(arguments, format);                 \
        format_path(source, out, format, arguments); \
        va_end(arguments);                           \
    } while (0)

const char *source_path(struct source *source, char out[PATH_MAX], const char *format, ...)
{
    FORMAT_PATH(source, out, format);
    return out;
}

/* Lets the main thread name the file, and interrupt the wait for it. */
static void enter_file(struct source *source, const char *path)
{
    if (source->on_main_thread)
        return;
    size_t length = strlen(path), room = sizeof source->file_path - 1;
    const char *tail = length > room ? path + length - room : path;
    size_t i = 0;
    do
        atomic_store_explicit(&source->file_path[i], tail[i], memory_order_relaxed);
    while (tail[i++]);
    atomic_store_explicit(&source->in_file, true, memory_order_release);
}

static char *leave_file(struct source *source, const char *path, char *text, int code)
{
    if (!source->on_main_thread)
        atomic_store_explicit(&source->in_file, false, memory_order_release);
    if (!code)
        return text;
    error_format(&source->error, code, "%s: %s", path,
                 code == EINTR ? "no answer" : strerror(code));
    errno = code;
    return NULL;
}

/* The kind of file system, if it is one that the kernel makes up from its memory; else 0. */
static long kernel_file_system(struct source *source, int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) == 0 &&
        (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
         system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC ||
         system.f_type == DEBUGFS_MAGIC))
        return (long)system.f_type;
    source->reads_other_files = true;
    return 0;
}

/* Returns 0 or an errno. A first read of under `enough` bytes is known to be the whole file. */
static int read_text(int fd, bool kept, size_t enough, struct bytes *out)
{
    for (size_t done = 0;;) {
        if (done >= LARGEST_FILE)
            return EFBIG;
        if (done + KERNEL_PAGE > out->capacity && bytes_reserve(out, 2 * done + FIRST_BUFFER) < 0)
            return ENOMEM;
        size_t room = out->capacity - done;
        ssize_t got = kept ? pread(fd, out->data + done, room, (off_t)done)
                           : read(fd, out->data + done, room);
        if (got < 0)
            return errno;
        done += (size_t)got;
        if (!got || ((size_t)got < room && done < enough)) {
            bytes_finish(out, done);
            return 0;
        }
    }
}

static struct bytes *buffer_of(struct source *source)
{
    return source->on_main_thread ? &source->shared->text : &source->text;
}

static char *read_once(struct source *source, int folder, const char *name, size_t enough)
{
    enter_file(source, name);
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int code = fd < 0 ? errno : read_text(fd, false, enough, buffer_of(source));
    if (fd >= 0) {
        if (!source->on_main_thread && !source->class->may_block && source_is_live(source))
            kernel_file_system(source, fd);
        close(fd);
    }
    return leave_file(source, name, buffer_of(source)->data, code);
}

char *source_read_at(struct source *source, int folder, const char *name)
{
    return read_once(source, folder, name, 0);
}

char *source_read_whole_at(struct source *source, int folder, const char *name)
{
    return read_once(source, folder, name, KERNEL_PAGE);
}

char *source_read_whole(struct source *source, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(source, path, format);
    return source_read_whole_at(source, AT_FDCWD, path);
}

char *source_read(struct source *source, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(source, path, format);
    return source_read_at(source, AT_FDCWD, path);
}

static bool to_number(struct source *source, const char *path, const char *text, uint64_t *value)
{
    if (!text)
        return false;
    uint64_t number;
    if (scan_u64(&text, &number) && strchr(" \t\r\n", *text)) {
        *value = number;
        return true;
    }
    error_format(&source->error, EBADMSG, "%s does not hold a number", path);
    errno = EBADMSG;
    return false;
}

bool source_read_u64(struct source *source, uint64_t *value, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(source, path, format);
    return to_number(source, path, source_read_at(source, AT_FDCWD, path), value);
}

bool source_exists(struct source *source, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(source, path, format);
    enter_file(source, path);
    int code = faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0 ? 0 : errno;
    return leave_file(source, path, path, code) != NULL;
}

struct source_file *source_file(struct source *source, enum source_file_kind kind,
                                const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(source, path, format);
    size_t size = strlen(path) + 1;
    struct source_file *file = malloc(sizeof *file + size);
    if (!file || !ARRAY_PUSH(source->files, file)) {
        free(file);
        error_format(&source->error, ENOMEM, "out of memory");
        errno = ENOMEM;
        return NULL;
    }
    *file = (struct source_file){source, source->files.count - 1, kind, .fd = -1};
    memcpy(file->path, path, size);
    return file;
}

static void close_descriptor(struct source_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

static int read_kept(struct source_file *file, struct bytes *out)
{
    /* Binary sysfs attributes, such as lists of CPUs, come in full pages. */
    size_t enough = file->is_sysfs ? KERNEL_PAGE : file->kind == SOURCE_FILE_WHOLE ? SIZE_MAX : 0;
    int code = read_text(file->fd, true, enough, out);
    if (code)
        close_descriptor(file);
    return code;
}

static int read_anew(struct source_file *file, struct bytes *out)
{
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file->fd < 0)
        return errno;
    long system = kernel_file_system(file->source, file->fd);
    file->is_sysfs = system == SYSFS_MAGIC;
    if (system)
        return read_kept(file, out);
    int code = read_text(file->fd, false, 0, out);
    close_descriptor(file);
    return code;
}

static char *read_into(struct source_file *file, struct bytes *out)
{
    enter_file(file->source, file->path);
    /* ENODEV: the device went, and another of that name may have come. */
    int code = file->fd >= 0 ? read_kept(file, out) : ENODEV;
    if (code == ENODEV)
        code = read_anew(file, out);
    return leave_file(file->source, file->path, out->data, code);
}

char *source_file_read(struct source_file *file)
{
    return read_into(file, buffer_of(file->source));
}

bool source_file_u64(struct source_file *file, uint64_t *value)
{
    return to_number(file->source, file->path, source_file_read(file), value);
}

void source_file_close(struct source_file *file)
{
    if (!file)
        return;
    struct source *source = file->source;
    struct source_file *last = source->files.items[--source->files.count];
    source->files.items[last->place = file->place] = last;
    close_descriptor(file);
    free(file);
}

const char *source_proc_stat(struct source *source)
{
    if (!source->stat && !(source->stat = source_file(source, SOURCE_FILE_WHOLE, "/proc/stat")))
        return NULL;
    if (!source->on_main_thread)
        return source_file_read(source->stat);
    struct source_shared *shared = source->shared;
    if (!shared->stat.fresh)
        shared->stat.fresh = read_into(source->stat, &shared->stat.text) != NULL;
    return shared->stat.fresh ? shared->stat.text.data : NULL;
}

void source_files_release(struct source *source)
{
    for (size_t i = 0; i < source->files.count; i++) {
        close_descriptor(source->files.items[i]);
        free(source->files.items[i]);
    }
    source->files.count = 0;
    source->stat = NULL;
}
