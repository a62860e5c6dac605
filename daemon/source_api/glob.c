/* glob(3) allocates on every call, and a steady sample must not. */
#include "daemon/source_api/instance.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct source_listing {
    struct source_listing *next;
    struct bytes names; /* in the order that they were found, each with its NUL */
    ARRAY(const char *) sorted;
};

struct walk {
    char path[PATH_MAX];
    size_t root_length;
    struct bytes *found;
    bool out_of_memory;
};

static void descend(struct walk *walk, size_t length, const char *pattern);

static void add_found(struct walk *walk, size_t length)
{
    size_t size = length - walk->root_length + 1;
    if (bytes_reserve(walk->found, walk->found->size + size) < 0) {
        walk->out_of_memory = true;
        return;
    }
    memcpy(walk->found->data + walk->found->size, walk->path + walk->root_length, size);
    walk->found->size += size;
}

/* Returns the path's new length, or 0 if it would be too long. */
static size_t extend(struct walk *walk, size_t length, const char *name)
{
    size_t more = strlen(name);
    if (length + 1 + more >= sizeof walk->path)
        return 0;
    walk->path[length] = '/';
    memcpy(walk->path + length + 1, name, more + 1);
    return length + 1 + more;
}

static void match_entries(struct walk *walk, size_t length, const char *part, const char *rest)
{
    int folder = open(length ? walk->path : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            unsigned short record;
            memcpy(&record, entries + at + offsetof(struct dirent64, d_reclen), sizeof record);
            at += record;
            size_t longer = fnmatch(part, name, FNM_PERIOD) == 0 ? extend(walk, length, name) : 0;
            if (longer && *rest)
                descend(walk, longer, rest);
            else if (longer)
                add_found(walk, longer);
        }
    }
    close(folder);
}

static void descend(struct walk *walk, size_t length, const char *pattern)
{
    while (*(pattern += strspn(pattern, "/"))) {
        char part[NAME_MAX + 1];
        size_t part_length = strcspn(pattern, "/");
        if (part_length >= sizeof part)
            return;
        memcpy(part, pattern, part_length);
        part[part_length] = '\0';
        pattern += part_length;
        if (strpbrk(part, "*?[")) {
            match_entries(walk, length, part, pattern);
            return;
        }
        if (!(length = extend(walk, length, part)))
            return;
    }
    if (faccessat(AT_FDCWD, walk->path, F_OK, AT_EACCESS) == 0)
        add_found(walk, length);
}

static int natural_order(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static bool adopt(struct source_listing *listing, const struct bytes *found)
{
    listing->sorted.count = listing->names.size = 0;
    if (!found->size)
        return true;
    if (bytes_reserve(&listing->names, found->size) < 0)
        return false;
    memcpy(listing->names.data, found->data, found->size);
    for (size_t at = 0; at < found->size; at += strlen(found->data + at) + 1)
        if (!ARRAY_PUSH(listing->sorted, listing->names.data + at))
            return false;
    listing->names.size = found->size;
    ARRAY_SORT(listing->sorted, natural_order);
    return true;
}

int source_glob(struct source *source, struct source_paths *paths, const char *format, ...)
{
    char pattern[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pattern, sizeof pattern, format, arguments);
    va_end(arguments);

    if (!paths->listing) {
        if (!(paths->listing = calloc(1, sizeof *paths->listing)))
            return source_no_memory(source);
        paths->listing->next = source->listings;
        source->listings = paths->listing;
    }
    struct walk walk = {.found = &source->found};
    walk.root_length = strlen(source_path(source, walk.path, "%s", ""));
    source->found.size = 0;
    descend(&walk, walk.root_length, pattern);
    if (walk.out_of_memory)
        return source_no_memory(source);

    struct source_listing *listing = paths->listing;
    size_t size = source->found.size;
    if (size == listing->names.size &&
        (!size || memcmp(source->found.data, listing->names.data, size) == 0))
        return 0;
    bool adopted = adopt(listing, &source->found);
    paths->items = listing->sorted.items;
    paths->count = adopted ? listing->sorted.count : 0;
    return adopted ? 1 : source_no_memory(source);
}

void source_listings_release(struct source *source)
{
    while (source->listings) {
        struct source_listing *listing = source->listings;
        source->listings = listing->next;
        free(listing->names.data);
        free(listing->sorted.items);
        free(listing);
    }
}
