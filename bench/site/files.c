#include "bench/site/files.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "base/file.h"

FILE *files_open(const char *mode, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, mode);
    if (!file && errno == ENOENT) {
        char *slash = strrchr(path, '/');
        if (*mode == 'r' || !slash)
            return NULL;
        *slash = '\0';
        need(file_make_folders(path, 0777) == 0, path);
        *slash = '/';
        file = fopen(path, mode);
    }
    need(file, path);
    return file;
}

void files_read(FILE *file, void *data, size_t size)
{
    errno = ENODATA;
    need(!size || fread(data, size, 1, file) == 1, "reading the site's state");
}

void files_write(FILE *file, const void *data, size_t size)
{
    need(!size || fwrite(data, size, 1, file) == 1, "writing");
}

void files_close(FILE *file)
{
    need(!ferror(file) && fclose(file) == 0, "writing");
}
