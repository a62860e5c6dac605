#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

enum {
    LONGEST_NAME = 200,
    MOST_FILES = 100
};

static char folder[PATH_MAX / 2];

static int remove_below(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    return place->level ? remove(path) : 0;
}

void fuzz_clear(void)
{
    if (nftw(fuzz_folder(), remove_below, 16, FTW_DEPTH | FTW_PHYS) < 0)
        abort();
}

static void remove_folder(void)
{
    fuzz_clear();
    rmdir(folder);
}

const char *fuzz_folder(void)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/jobstats-fuzz-XXXXXX", parent ? parent : "/tmp");
        if (!mkdtemp(folder))
            abort();
        atexit(remove_folder);
    }
    return folder;
}

static char *path_of(const char *name)
{
    static char paths[4][PATH_MAX];
    static unsigned turn;
    char *path = paths[turn++ % 4];
    snprintf(path, PATH_MAX, "%s/%s", fuzz_folder(), name);
    return path;
}

const char *fuzz_path(const char *name)
{
    return path_of(name);
}

static bool write_file(char *path, const void *data, size_t size)
{
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    bool whole = !size || fwrite(data, size, 1, file) == 1;
    return fclose(file) == 0 && whole;
}

const char *fuzz_write(const char *name, const void *data, size_t size)
{
    char *path = path_of(name);
    if (!write_file(path, data, size))
        abort();
    return path;
}

void fuzz_write_bundle(const char *under, const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size, *head = memmem(data, size, "@@ ", 3);
    for (int n = 0; head && n < MOST_FILES; n++) {
        const uint8_t *name = head + 3, *body = memchr(name, '\n', (size_t)(end - name));
        if (!body || body - name > LONGEST_NAME)
            return;
        char plain[2 * LONGEST_NAME];
        snprintf(plain, sizeof plain, "%s/%.*s", under, (int)(body - name), name);
        body++;
        head = memmem(body, (size_t)(end - body), "@@ ", 3);
        if (!strstr(plain, ".."))
            write_file(path_of(plain), body, (size_t)((head ? head : end) - body));
    }
}

char *fuzz_copy(const uint8_t *data, size_t size)
{
    char *copy = calloc(size + 1, 1);
    if (!copy)
        abort();
    return size ? memcpy(copy, data, size) : copy;
}
