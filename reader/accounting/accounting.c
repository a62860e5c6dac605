/* Where accounting comes from: files, pipes and folders. */
#include "reader/accounting/accounting.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/accounting/encoding.h"
#include "reader/accounting/resume.h"
#include "reader/input/files.h"

enum {
    READ_SIZE = 1 << 16
};

/* Unlike file_read, it also reads a pipe. 0, -EFBIG, or another -errno. */
static int read_to_end(int fd, struct bytes *out)
{
    for (size_t size = 0;;) {
        if (size > LARGEST_CONTENTS)
            return -EFBIG;
        if (bytes_reserve(out, size + READ_SIZE) < 0)
            return -ENOMEM;
        ssize_t got = read(fd, out->data + size, out->capacity - size);
        if (got < 0 && errno != EINTR)
            return -errno;
        size += got > 0 ? (size_t)got : 0;
        bytes_finish(out, size);
        if (!got)
            return 0;
    }
}

static int load_file(const char *path, struct bytes *out, struct js_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_from_errno(error, path);
    int result = read_to_end(fd, out);
    close(fd);
    return result < 0 ? error_set(error, -result, "%s: %s", path, strerror(-result)) : 0;
}

static int load(const struct accounting_reader *reader, const char *path, struct loader *loader,
                struct contents *contents, struct js_error *error)
{
    struct problems *problems = reader->problems;
    int result = store_is_url(path)
                     ? archive_read(reader->archive, path, &loader->stored, NULL, error)
                     : load_file(path, &loader->stored, error);
    if (result == -EFBIG)
        return error_set(error, EFBIG, "%s: over %zu GiB; split it", path, LARGEST_CONTENTS >> 30);
    if (result < 0)
        return result;
    struct problems ignored = {0};
    result = loader_unwrap(loader, path, contents, problems ? problems : &ignored);
    problems_free(&ignored);
    return result < 0 ? error_set(error, -result, "%s: %s", path, strerror(-result)) : 0;
}

static int read_host_file(const struct accounting_reader *reader, const char *id,
                          const struct contents *contents, struct js_error *error)
{
    struct arena memory = {0};
    struct accounting_record record = {.id = id};
    struct js_error cause;
    int result = hosts_distinct(contents->data, &memory, &record.hosts, &cause);
    result = result < 0 ? error_set(error, -result, "%s: %s", contents->name, cause.message)
                        : reader->take(reader->context, &record, error);
    arena_free(&memory);
    return result;
}

static int read_whole(struct accounting_reading *reading, struct loader *loader,
                      struct accounting_resume *next, struct js_error *error)
{
    struct contents contents = {.name = reading->name, .data = ""};
    int result = load(reading->reader, reading->name, loader, &contents, error);
    if (result < 0)
        return result;
    const struct bytes *stored = &loader->stored;
    bool is_plain = contents.data == stored->data;
    struct bytes converted = {0};
    char id[64];
    if ((result = encoding_normalise(&contents, &converted)) < 0) {
        error_format(error, -result, "%s: cannot convert it from UTF-16: %s", reading->name,
                     strerror(-result));
    } else if (host_file_job(contents.name, id, sizeof id)) {
        result = read_host_file(reading->reader, id, &contents, error);
    } else {
        reading->text = reading->resume = contents.data;
        reading->end = contents.data + contents.size;
        result = reading_run(reading, error);
    }
    if (!result && next && is_plain && !converted.data && reading->layout_lines.start) {
        const struct accounting_resume start = {.size = stored->size - contents.size}; /* a BOM */
        reading_note_orders(reading);
        next->join_checksum = resume_join_checksum(reading->end, stored->size);
        resume_note(&start, reading, next);
    }
    free(converted.data);
    return result;
}

int accounting_read_file(const struct accounting_reader *reader, const char *path,
                         struct accounting_resume *resume, struct js_error *error)
{
    struct loader loader = {0};
    struct accounting_reading reading = {.reader = reader, .name = path};
    struct accounting_resume last = {0};
    int result = 0;
    tzset();
    if (resume) {
        struct stored_file file = archive_examine(reader->archive, path);
        last = *resume;
        *resume = (struct accounting_resume){.modified = file.modified};
        if (last.size && S_ISREG(file.mode))
            result = resume_load(&last, &reading, &loader.stored, resume, error);
        resume->appended = result > 0;
    }
    bool reads_whole = !result;
    size_t n_problems = reader->problems ? reader->problems->list.count : 0;
    if (result > 0 && !(result = reading_run(&reading, error)))
        resume_note(&last, &reading, resume);
    if (resume && result == -ESTALE) {
        *resume = (struct accounting_resume){.modified = resume->modified};
        reading = (struct accounting_reading){.reader = reader, .name = path};
        reads_whole = true;
        if (reader->problems) /* they will be found again */
            reader->problems->list.count = n_problems;
    }
    if (reads_whole)
        result = read_whole(&reading, &loader, resume, error);
    loader_free(&loader);
    return result;
}

int accounting_check_zone(const char *zone, struct js_error *error)
{
    struct zone *opened = NULL;
    int result = zone ? zone_open(zone, &opened, error) : 0;
    free(opened);
    return result;
}

static bool is_accounting(const char *name, bool in_folder)
{
    if (*name == '.' || text_ends(name, "~"))
        return false;
    return in_folder || text_starts(name, "tacc_jobs_completed") ||
           text_equal(name, "accounting") || text_starts(name, "accounting.") ||
           fnmatch("[12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9].txt*", name, 0) == 0;
}

static int walk(const char *folder, bool takes_all, accounting_path_fn *take, void *context,
                struct js_error *error)
{
    struct dirent **entries;
    int n_entries = scandir(folder, &entries, NULL, alphasort), result = 0;
    if (n_entries < 0)
        return errno == ENOTDIR ? 0 : error_from_errno(error, folder);
    for (int i = 0; i < n_entries; i++) {
        char path[PATH_MAX];
        struct stat status;
        const char *name = entries[i]->d_name;
        bool wanted = result >= 0 && is_accounting(name, takes_all) &&
                      snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
                      stat(path, &status) == 0;
        if (wanted && S_ISREG(status.st_mode))
            result = take(context, path, error);
        else if (wanted && S_ISDIR(status.st_mode) && !takes_all)
            result = walk(path, true, take, context, error);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int accounting_each_file(const char *folder, accounting_path_fn *take, void *context,
                         struct js_error *error)
{
    return walk(folder, false, take, context, error);
}

static int walk_url(const struct js_archive *archive, const char *folder, bool takes_all,
                    accounting_path_fn *take, void *context, struct js_error *error)
{
    struct listing listing = {0};
    int result = archive_list_folder(archive, folder, "", &listing, error);
    for (size_t i = 0; !result && !takes_all && i < listing.folders.count; i++)
        if (!ARRAY_PUSH(listing.files, listing.folders.items[i]))
            result = error_no_memory(error);
    ARRAY_SORT(listing.files, stored_file_order);
    for (size_t i = 0; !result && i < listing.files.count; i++) {
        const struct stored_file *file = &listing.files.items[i];
        if (is_accounting(basename(file->path), takes_all))
            result = S_ISDIR(file->mode) ? walk_url(archive, file->path, true, take, context, error)
                                         : take(context, file->path, error);
    }
    listing_free(&listing);
    return result;
}

int accounting_each_url(const struct js_archive *archive, const char *folder,
                        accounting_path_fn *take, void *context, struct js_error *error)
{
    return walk_url(archive, folder, false, take, context, error);
}
