#include "reader/jobs/inventory.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/accounting/host_files.h"
#include "reader/archive.h"
#include "reader/input/files.h"
#include "reader/jobs/files.h"

size_t short_name_length(const char *name)
{
    bool is_address = !name[strspn(name, "0123456789.")];
    return is_address || *name == '.' ? strlen(name) : strcspn(name, ".");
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

static int by_path(const void *left, const void *right)
{
    const struct source *a = *(struct source *const *)left, *b = *(struct source *const *)right;
    int order = strcmp(a->path, b->path);
    return order ? order : ORDER(a->member, b->member);
}

static int name_hosts(struct source *source)
{
    for (size_t i = 0; i < source->chapters.count; i++) {
        struct chapter *chapter = source->chapters.items[i];
        chapter->host = arena_strndup(&source->memory, chapter->full_name,
                                      short_name_length(chapter->full_name));
        if (!chapter->host)
            return -ENOMEM;
    }
    return 0;
}

int inventory_arrange(struct inventory *inventory)
{
    inventory->chapters.count = inventory->troubled.count = 0;
    ARRAY_SORT(inventory->sources.list, by_path);
    for (size_t i = 0; i < inventory->sources.list.count; i++) {
        struct source *source = inventory->sources.list.items[i];
        if (name_hosts(source) < 0 ||
            (source->problems.list.count && !ARRAY_PUSH(inventory->troubled, source)))
            return -ENOMEM;
        for (size_t j = 0; j < source->chapters.count; j++) {
            inventory->has_jobless_samples |= source->chapters.items[j]->jobless.count > 0;
            if (!ARRAY_PUSH(inventory->chapters, source->chapters.items[j]))
                return -ENOMEM;
        }
    }
    ARRAY_SORT(inventory->chapters, by_host_and_time);
    separate_namesakes(inventory);
    return 0;
}

struct inventory *inventory_new(const struct js_archive *archive)
{
    struct inventory *inventory = calloc(1, sizeof *inventory);
    if (inventory) {
        inventory->references = 1;
        inventory->archive = archive;
    }
    return inventory;
}

static int scan_archive(struct inventory *inventory, bool thorough, struct js_error *error)
{
    const struct js_archive *archive = inventory->archive;
    atomic_llong budget = KEEP_BUDGET;
    struct scan_options options = {&inventory->jobs, &budget, thorough};
    struct listing listing = {0};
    int result = archive->path ? archive_list(archive, archive->path, &listing, error) : 0;
    if (!result)
        result = scan_files(listing.files.items, listing.files.count, &options, archive,
                            &inventory->sources, error);
    listing_free(&listing);
    return !result && inventory_arrange(inventory) < 0 ? error_no_memory(error) : result;
}

int inventory_read_streams(struct inventory *inventory, const struct selection *selection,
                           struct js_error *error)
{
    struct period period = selection->period;
    int result = ledger_read_streams(inventory->archive, selection->job, period.since,
                                     period.until == INT64_MAX ? 0 : period.until,
                                     &inventory->ledger, error);
    if (!result && selection->job &&
        (names_add(&inventory->jobs, selection->job) < 0 ||
         !ledger_add_other_ids(&inventory->ledger, &inventory->jobs)))
        result = error_no_memory(error);
    return result;
}

int inventory_read_accounting(struct inventory *inventory, const struct selection *selection,
                              struct js_error *error)
{
    const struct js_archive *archive = inventory->archive;
    struct ledger_files files = {0};
    int result = ledger_list_files(archive, &files, error);
    for (size_t i = 0; result >= 0 && i < files.list.count; i++)
        result =
            ledger_read_file(archive, &files.list.items[i], i, NULL, &inventory->ledger, error);
    ledger_files_free(&files);
    inventory->has_all_jobs = !selection->job;
    return result < 0 ? result : inventory_read_streams(inventory, selection, error);
}

static void destroy(struct inventory *inventory)
{
    sources_free(&inventory->sources);
    ledger_free(&inventory->ledger);
    names_free(&inventory->jobs);
    free(inventory->chapters.items);
    free(inventory->troubled.items);
    arena_free(&inventory->memory);
    free(inventory);
}

static int take(const struct js_archive *archive, const struct selection *selection,
                struct inventory **inventory, struct js_error *error)
{
    struct inventory *taken = inventory_new(archive);
    if (!taken)
        return error_no_memory(error);
    int result = selection ? inventory_read_accounting(taken, selection, error) : 0;
    if (!result)
        result = scan_archive(taken, !selection, error);
    if (result < 0)
        destroy(taken);
    else
        *inventory = taken;
    return result;
}

int inventory_select(const struct js_archive *archive, const struct selection *selection,
                     struct inventory **inventory, struct js_error *error)
{
    return take(archive, selection, inventory, error);
}

int inventory_check(const struct js_archive *archive, struct inventory **inventory,
                    struct js_error *error)
{
    return take(archive, NULL, inventory, error);
}

int inventory_find_host_lists(struct inventory *inventory, struct bookings *bookings,
                              struct js_error *error)
{
    if (!inventory->archive->holds_archive)
        return 0;
    struct host_files files = {0};
    struct accounting_reader reader = {.problems = &inventory->ledger.problems,
                                       .archive = inventory->archive,
                                       .host_lists = inventory->archive->path};
    int result = 0;
    for (size_t i = 0; !result && i < bookings->list.count; i++)
        if (!bookings->list.items[i].hosts && bookings->list.items[i].start)
            result = host_files_find(&files, &reader, &bookings->list.items[i], &inventory->memory,
                                     error);
    host_files_free(&files);
    return result;
}

struct inventory *inventory_ref(struct inventory *inventory)
{
    inventory->references++;
    return inventory;
}

void inventory_unref(struct inventory *inventory)
{
    if (inventory && !--inventory->references)
        destroy(inventory);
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
