#include "reader/jobs/inventory.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "reader/archive.h"
#include "reader/input/tar.h"
#include "reader/pool.h"
#include "store/folder.h"

enum {
    KEEP_BUDGET = 48 << 20
};

struct file_scan {
    const struct stored_file *file;
    const struct scan_options *options;
    ARRAY(struct source *) sources;
};

size_t short_name_length(const char *name)
{
    bool is_address = !name[strspn(name, "0123456789.")];
    return is_address || *name == '.' ? strlen(name) : strcspn(name, ".");
}

static struct source *add_source(struct file_scan *scan, const char *folder, size_t member,
                                 const char *member_name)
{
    struct source *source = source_new(scan->file->path, folder, member, member_name);
    if (source && ARRAY_PUSH(scan->sources, source))
        return source;
    source_free(source);
    return NULL;
}

static int scan_member(void *context, size_t number, const char *name, struct loader *loader)
{
    struct file_scan *scan = context;
    const char *base = strrchr(name, '/');
    if ((base ? base[1] : *name) == '.')
        return 0;
    char folder[REC_MAX_NAME + 1] = "";
    if (base) {
        const char *start = memrchr(name, '/', (size_t)(base - name));
        start = start ? start + 1 : name;
        snprintf(folder, sizeof folder, "%.*s", (int)(base - start), start);
    }
    struct source *source =
        add_source(scan, *folder && *folder != '.' ? folder : NULL, number, name);
    return source ? source_scan(source, loader, scan->options) : -ENOMEM;
}

static int scan_tar(struct file_scan *scan, struct source *whole, struct loader *loader)
{
    int result = tar_each(whole->path, loader, scan_member, scan, &whole->problems);
    while (result == TAR_UNTRUSTED && scan->sources.count > 1)
        source_free(scan->sources.items[--scan->sources.count]);
    return result < 0 ? result : 0;
}

/* A record that was being written as the file was read is not damage. */
static void forgive_growth(struct source *source, size_t size_read)
{
    struct problems *problems = &source->problems;
    struct stat now;
    for (size_t i = 0; i < problems->list.count; i++) {
        if (problems->list.items[i].kind == JS_PROBLEM_CUT_SHORT && stat(source->path, &now) == 0 &&
            (size_t)now.st_size > size_read) {
            problems->list.items[i] = problems->list.items[--problems->list.count];
            return;
        }
    }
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
    int result = -file->failure;
    if (!result && tar_recognise(file->path)) {
        result = scan_tar(scan, source, loader);
    } else if (!result &&
               (result = file_read(file->path, LARGEST_CONTENTS, &loader->stored)) == 0) {
        result = source_scan(source, loader, scan->options);
        forgive_growth(source, loader->stored.size);
    }
    if (result < 0 && result != -ENOMEM) {
        errno = -result;
        problems_add(&source->problems, JS_PROBLEM_UNREADABLE, source->name, "", "%m");
    }
    if (result == -ENOMEM || source->problems.out_of_memory)
        return error_set(error, ENOMEM, "%s: out of memory", file->path);
    return 0;
}

static int scan_files(const struct js_archive *archive, const struct listing *listing,
                      const struct scan_options *options, struct inventory *inventory,
                      struct js_error *error)
{
    size_t n_files = listing->files.count;
    struct file_scan *scans = calloc(n_files + 1, sizeof *scans);
    if (!scans)
        return error_no_memory(error);
    for (size_t i = 0; i < n_files; i++)
        scans[i] = (struct file_scan){.file = &listing->files.items[i], .options = options};
    struct pool_job job = {.n_tasks = n_files, .context = scans, .work = scan_file};
    int result = pool_run(&job, archive->n_threads, error);
    for (size_t i = 0; i < n_files; i++) {
        for (size_t j = 0; j < scans[i].sources.count; j++) {
            if (!ARRAY_PUSH(inventory->sources, scans[i].sources.items[j])) {
                source_free(scans[i].sources.items[j]);
                result = error_no_memory(error);
            }
        }
        free(scans[i].sources.items);
    }
    free(scans);
    return result;
}

static int by_host_and_time(const void *left, const void *right)
{
    const struct chapter *a = *(struct chapter *const *)left, *b = *(struct chapter *const *)right;
    int order = strcmp(a->host, b->host);
    order = order ? order : instant_order(a->first, b->first);
    return order ? order : strcmp(a->source->name, b->source->name);
}

/* n1.a.org and n1.b.org are one host that was renamed, unless they sampled at the same time. */
static bool names_clash(struct chapter_range range)
{
    const struct chapter *longest = NULL;
    for (size_t i = 0; i < range.count; i++) {
        const struct chapter *chapter = range.items[i];
        if (text_equal(chapter->full_name, chapter->host))
            continue;
        if (longest && longest->last.wall > chapter->first.wall &&
            !text_equal(longest->full_name, chapter->full_name))
            return true;
        if (!longest || chapter->last.wall > longest->last.wall)
            longest = chapter;
    }
    return false;
}

static void separate_namesakes(struct inventory *inventory)
{
    bool renamed = false;
    for (size_t first = 0, end; first < inventory->chapters.count; first = end) {
        struct chapter **chapters = inventory->chapters.items;
        for (end = first + 1; end < inventory->chapters.count; end++)
            if (!text_equal(chapters[end]->host, chapters[first]->host))
                break;
        if (!names_clash((struct chapter_range){chapters + first, end - first}))
            continue;
        for (size_t i = first; i < end; i++)
            chapters[i]->host = chapters[i]->full_name;
        renamed = true;
    }
    if (renamed)
        ARRAY_SORT(inventory->chapters, by_host_and_time);
}

static void report_if_stray(struct source *source)
{
    for (size_t i = 0; source->folder && i < source->chapters.count; i++) {
        const struct chapter *chapter = source->chapters.items[i];
        size_t length = short_name_length(source->folder);
        if (strlen(chapter->host) != length ||
            strncasecmp(chapter->host, source->folder, length) != 0) {
            problems_add(&source->problems, JS_PROBLEM_STRAY, source->name, "",
                         "stray file: it is from %s, and is counted for that host", chapter->host);
            return;
        }
    }
}

static int gather_chapters(struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->sources.count; i++) {
        struct source *source = inventory->sources.items[i];
        for (size_t j = 0; j < source->chapters.count; j++) {
            struct chapter *chapter = source->chapters.items[j];
            chapter->host = arena_strndup(&inventory->memory, chapter->full_name,
                                          short_name_length(chapter->full_name));
            if (!chapter->host || !ARRAY_PUSH(inventory->chapters, chapter))
                return -ENOMEM;
        }
        report_if_stray(source);
        if (source->problems.out_of_memory ||
            (source->problems.list.count && !ARRAY_PUSH(inventory->troubled, source)))
            return -ENOMEM;
    }
    ARRAY_SORT(inventory->chapters, by_host_and_time);
    separate_namesakes(inventory);
    return 0;
}

int inventory_take(const struct js_archive *archive, const char *keep_job, bool thorough,
                   struct inventory **inventory, struct js_error *error)
{
    struct inventory *taken = calloc(1, sizeof *taken);
    if (!taken)
        return error_no_memory(error);
    taken->references = 1;
    atomic_llong budget = KEEP_BUDGET;
    struct scan_options options = {keep_job, &budget, thorough};
    struct listing listing = {0};
    int result = archive->path ? folder_list(archive->path, &listing, error) : 0;
    if (!result)
        result = scan_files(archive, &listing, &options, taken, error);
    listing_free(&listing);
    if (!result && gather_chapters(taken) < 0)
        result = error_no_memory(error);
    if (result < 0)
        inventory_unref(taken);
    else
        *inventory = taken;
    return result;
}

struct inventory *inventory_ref(struct inventory *inventory)
{
    inventory->references++;
    return inventory;
}

void inventory_unref(struct inventory *inventory)
{
    if (!inventory || --inventory->references)
        return;
    for (size_t i = 0; i < inventory->sources.count; i++)
        source_free(inventory->sources.items[i]);
    free(inventory->sources.items);
    free(inventory->chapters.items);
    free(inventory->troubled.items);
    arena_free(&inventory->memory);
    free(inventory);
}

/* How many chapters have a host that sorts before `host`, or also equal to it. */
static size_t count_before(const struct inventory *inventory, const char *host, bool or_equal)
{
    size_t low = 0, high = inventory->chapters.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(inventory->chapters.items[middle]->host, host) < (int)or_equal)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct chapter_range inventory_host(const struct inventory *inventory, const char *host)
{
    size_t first = count_before(inventory, host, false), end = count_before(inventory, host, true);
    return (struct chapter_range){end > first ? inventory->chapters.items + first : NULL,
                                  end - first};
}
