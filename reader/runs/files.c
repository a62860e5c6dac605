#include "reader/runs/files.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/chunk_cache.h"
#include "reader/input/pool.h"

/* In bytes of gzip; the second is about 60 ms of work. */
enum {
    COST_OF_OPENING = 32 << 10,
    WORTH_A_THREAD = 8 << 20
};

struct file_scan {
    const struct js_archive *archive;
    const struct stored_file *file;
    const struct scan_options *options;
    const struct bytes *resume;
    struct js_error *error;
    ARRAY(struct source *) sources;
};

struct period source_period(const struct source *source)
{
    struct period period = {INT64_MAX, 0};
    for (size_t i = 0; i < source->sections.count; i++) {
        const struct file_section *section = source->sections.items[i];
        int64_t first = section->first.wall, last = section->last.wall;
        period_widen(&period, (struct period){first, last});
        period_widen(&period, (struct period){last, first}); /* the clock may have been set back */
    }
    if (source->sections.count)
        return period;
    const char *slash = strrchr(source->name, '/'), *name = slash ? slash + 1 : source->name;
    int64_t start = strspn(name, "0123456789") == 10 ? strtoll(name, NULL, 10) : INT64_MAX;
    if (start > REC_MAX_TIME / NS_PER_SECOND)
        return ALL_TIME;
    return (struct period){start * NS_PER_SECOND, start * NS_PER_SECOND + NS_PER_DAY};
}

static struct source *add_source(struct file_scan *scan, const char *folder, size_t member,
                                 const char *member_name)
{
    struct source *source = source_new(scan->file->path, folder, member, member_name);
    if (source)
        source->stamp = file_stamp(scan->file);
    if (source && ARRAY_PUSH(scan->sources, source))
        return source;
    source_free(source);
    return NULL;
}

static int scan_member(void *context, size_t number, const char *name, struct loader *loader)
{
    struct file_scan *scan = context;
    char folder[REC_MAX_NAME + 1];
    if (*basename(name) == '.')
        return 0;
    struct source *source = add_source(scan, tar_member_folder(name, folder), number, name);
    return source ? source_scan(source, scan->archive, loader, scan->options, NULL, scan->error)
                  : -ENOMEM;
}

static int scan_tar(struct file_scan *scan, struct source *whole, struct loader *loader,
                    struct js_error *error)
{
    int result = archive_tar_each(scan->archive, whole->path, loader, scan_member, scan,
                                  &whole->problems, error);
    while (result == TAR_UNTRUSTED && scan->sources.count > 1)
        source_free(scan->sources.items[--scan->sources.count]);
    return result < 0 ? result : 0;
}

/* Our own files are not opened twice to find out. */
static bool is_tar(const char *path)
{
    return group_member_of(path).role == ROLE_OTHER && archive_is_tar(path);
}

static int scan_file(void *context, size_t task, struct loader *loader, void **product,
                     struct js_error *error)
{
    (void)product;
    struct file_scan *scan = (struct file_scan *)context + task;
    const struct stored_file *file = scan->file;
    struct source *source = add_source(scan, file->folder, 0, NULL);
    if (!source)
        return error_no_memory(error);
    scan->error = error;
    int result = -file->failure;
    if (!result)
        result = is_tar(file->path) ? scan_tar(scan, source, loader, error)
                                    : source_scan(source, scan->archive, loader, scan->options,
                                                  scan->resume, error);
    if (result == -EREMOTEIO)
        return result;
    if (result < 0 && result != -ENOMEM)
        source_fail(source, result);
    result = source->problems.out_of_memory ? -ENOMEM : result;
    if (result == -ENOMEM)
        return error_set(error, ENOMEM, "%s: out of memory", file->path);
    return 0;
}

int scan_files(const struct stored_file *files, const struct bytes *resumes, size_t n_files,
               const struct scan_options *options, const struct js_archive *archive,
               struct sources *sources, struct js_error *error)
{
    if (options->keep_jobs && options->keep_jobs->list.count)
        chunk_cache_turn_to(archive->chunk_cache, options->keep_jobs->list.items[0]);
    struct file_scan *scans = calloc(n_files + 1, sizeof *scans);
    if (!scans)
        return error_no_memory(error);
    uint64_t bytes = 0;
    for (size_t i = 0; i < n_files; i++) {
        scans[i] =
            (struct file_scan){archive, &files[i], options, .resume = resumes ? &resumes[i] : NULL};
        bytes +=
            (text_ends(files[i].path, REC_PACKED_SUFFIX) && !options->thorough ? 0
                                                                               : files[i].size) +
            COST_OF_OPENING;
    }
    struct pool_job job = {.n_tasks = n_files, .context = scans, .work = scan_file};
    int result = pool_run(&job, archive_threads(archive, bytes / WORTH_A_THREAD), error);
    for (size_t i = 0; i < n_files; i++) {
        for (size_t j = 0; j < scans[i].sources.count; j++) {
            if (!ARRAY_PUSH(sources->list, scans[i].sources.items[j])) {
                source_free(scans[i].sources.items[j]);
                result = error_no_memory(error);
            }
        }
        free(scans[i].sources.items);
    }
    free(scans);
    return result;
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < sources->list.count; i++)
        source_free(sources->list.items[i]);
    free(sources->list.items);
    *sources = (struct sources){0};
}
