#include "reader/accounting/host_files.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/accounting/cells.h"
#include "reader/input/files.h"
#include "record/record.h"

enum {
    LARGEST_FILE = 64 << 20,
    DAY = 86400
};

bool host_file_job(const char *path, char *id, size_t size)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!text_starts(name, "hostlist.") && !text_starts(name, "prolog_hostfile."))
        return false;
    name = strchr(name, '.') + 1;
    size_t length = cell_job_id_length(name);
    snprintf(id, size, "%.*s", (int)length, name);
    return length && length < size && (!name[length] || name[length] == '.');
}

static int add_name(void *names, const char *host, struct js_error *error)
{
    return names_add(names, host) < 0 ? error_no_memory(error) : 0;
}

int hosts_distinct(const char *list, struct arena *memory, const char **distinct,
                   struct js_error *error)
{
    struct names hosts = {0};
    int result = hostlist_expand(list, add_name, &hosts, error);
    size_t size = 1;
    for (size_t i = 0; i < hosts.list.count; i++)
        size += strlen(hosts.list.items[i]) + 1;
    char *joined = arena_alloc(memory, size, 1), *end = joined;
    for (size_t i = 0; joined && i < hosts.list.count; i++)
        end += sprintf(end, "%s%s", i ? "," : "", hosts.list.items[i]);
    *distinct = hosts.list.count && !result ? joined : NULL;
    names_free(&hosts);
    return joined ? result : error_no_memory(error);
}

static bool note_file(struct host_files *files, const char *day, const char *path)
{
    char id[64], key[128];
    if (!host_file_job(path, id, sizeof id))
        return true;
    snprintf(key, sizeof key, "%s/%s", day, id);
    return names_find(&files->jobs, key) >= 0 ||
           ((path = arena_strdup(&files->memory, path)) && ARRAY_PUSH(files->paths, path) &&
            names_add(&files->jobs, key) >= 0);
}

static int list_day(struct host_files *files, const struct accounting_reader *reader,
                    const char *day, struct js_error *error)
{
    if (names_find(&files->days, day) >= 0)
        return 0;
    const char *path = arena_printf(&files->memory, "%s/%s", reader->host_lists, day);
    if (!path || names_add(&files->days, day) < 0)
        return error_no_memory(error);
    struct listing listing = {0};
    int result = archive_list_folder(reader->archive, path, "", &listing, error);
    for (size_t i = 0; !result && i < listing.files.count; i++)
        if (!note_file(files, day, listing.files.items[i].path))
            result = error_no_memory(error);
    listing_free(&listing);
    return result == -ENOMEM || result == -EREMOTEIO ? result : 0;
}

static int read_list(struct host_files *files, const struct accounting_reader *reader,
                     const char *path, const char **hosts, struct arena *memory,
                     struct js_error *error)
{
    struct js_error cause;
    int result = store_is_url(path)
                     ? archive_read(reader->archive, path, &files->contents, NULL, &cause)
                     : file_read(path, LARGEST_FILE, &files->contents);
    if (result == -EREMOTEIO)
        return error_set(error, EREMOTEIO, "%s", cause.message);
    if (result < 0)
        error_format(&cause, -result, "%s", strerror(-result));
    else
        result = hosts_distinct(files->contents.data, memory, hosts, &cause);
    if (result < 0 && reader->problems)
        problems_add(reader->problems, JS_PROBLEM_UNREADABLE, path, "", "%s", cause.message);
    return result == -ENOMEM ? error_no_memory(error) : 0;
}

int host_files_find(struct host_files *files, const struct accounting_reader *reader,
                    struct accounting_record *record, struct arena *memory, struct js_error *error)
{
    /* The folders are named in the cluster's time zone, which need not be the reader's. */
    static const int offsets[] = {0, -DAY, DAY};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        time_t time = record->start / NS_PER_SECOND + offsets[i];
        struct tm local;
        char day[32], key[128];
        if (!localtime_r(&time, &local) || !strftime(day, sizeof day, "%Y/%m/%d", &local))
            continue;
        int result = list_day(files, reader, day, error);
        if (result < 0)
            return result;
        snprintf(key, sizeof key, "%s/%s", day, record->raw_id ? record->raw_id : record->id);
        ssize_t found = names_find(&files->jobs, key);
        if (found >= 0)
            return read_list(files, reader, files->paths.items[found], &record->hosts, memory,
                             error);
    }
    return 0;
}

void host_files_free(struct host_files *files)
{
    names_free(&files->days);
    names_free(&files->jobs);
    free(files->paths.items);
    arena_free(&files->memory);
    free(files->contents.data);
}
