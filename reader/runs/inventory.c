#include "reader/runs/inventory.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/accounting/host_files.h"
#include "reader/core/archive.h"
#include "reader/input/files.h"
#include "reader/runs/files.h"

size_t short_name_length(const char *name)
{
    bool is_address = !name[strspn(name, "0123456789.")];
    return is_address || *name == '.' ? strlen(name) : strcspn(name, ".");
}

static int by_host_and_time(const void *left, const void *right)
{
    const struct file_section *a = *(struct file_section *const *)left,
                              *b = *(struct file_section *const *)right;
    int order = strcmp(a->host, b->host);
    order = order ? order : instant_order(a->first, b->first);
    return order ? order : strcmp(a->source->name, b->source->name);
}

/* n1.a.org and n1.b.org are one host that was renamed, unless they sampled at the same time. */
static bool names_clash(struct section_range range)
{
    const struct file_section *longest = NULL;
    for (size_t i = 0; i < range.count; i++) {
        const struct file_section *section = range.items[i];
        if (text_equal(section->full_name, section->host))
            continue;
        if (longest && longest->last.wall > section->first.wall &&
            !text_equal(longest->full_name, section->full_name))
            return true;
        if (!longest || section->last.wall > longest->last.wall)
            longest = section;
    }
    return false;
}

static void separate_namesakes(struct inventory *inventory)
{
    bool renamed = false;
    for (size_t first = 0, end; first < inventory->sections.count; first = end) {
        struct file_section **sections = inventory->sections.items;
        for (end = first + 1; end < inventory->sections.count; end++)
            if (!text_equal(sections[end]->host, sections[first]->host))
                break;
        if (!names_clash((struct section_range){sections + first, end - first}))
            continue;
        for (size_t i = first; i < end; i++)
            sections[i]->host = sections[i]->full_name;
        renamed = true;
    }
    if (renamed)
        ARRAY_SORT(inventory->sections, by_host_and_time);
}

static int by_path(const void *left, const void *right)
{
    const struct source *a = *(struct source *const *)left, *b = *(struct source *const *)right;
    int order = strcmp(a->path, b->path);
    return order ? order : ORDER(a->member, b->member);
}

static int name_hosts(struct source *source)
{
    for (size_t i = 0; i < source->sections.count; i++) {
        struct file_section *section = source->sections.items[i];
        section->host = arena_strndup(&source->memory, section->full_name,
                                      short_name_length(section->full_name));
        if (!section->host)
            return -ENOMEM;
    }
    return 0;
}

int inventory_arrange(struct inventory *inventory)
{
    inventory->sections.count = inventory->troubled.count = 0;
    ARRAY_SORT(inventory->sources.list, by_path);
    for (size_t i = 0; i < inventory->sources.list.count; i++) {
        struct source *source = inventory->sources.list.items[i];
        if (name_hosts(source) < 0 ||
            (source->problems.list.count && !ARRAY_PUSH(inventory->troubled, source)))
            return -ENOMEM;
        for (size_t j = 0; j < source->sections.count; j++) {
            inventory->has_jobless_samples |= source->sections.items[j]->jobless.count > 0;
            if (!ARRAY_PUSH(inventory->sections, source->sections.items[j]))
                return -ENOMEM;
        }
    }
    ARRAY_SORT(inventory->sections, by_host_and_time);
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
    struct scan_options options = {&inventory->jobs, thorough};
    struct listing listing = {0};
    int result = archive->path ? archive_list(archive, archive->path, &listing, error) : 0;
    if (!result)
        result = scan_files(listing.files.items, NULL, listing.files.count, &options, archive,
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
    free(inventory->sections.items);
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

/* How many sections have a host that sorts before `host`, or also equal to it. */
static size_t count_before(const struct inventory *inventory, const char *host, bool or_equal)
{
    size_t low = 0, high = inventory->sections.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(inventory->sections.items[middle]->host, host) < (int)or_equal)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct section_range inventory_host(const struct inventory *inventory, const char *host)
{
    size_t first = count_before(inventory, host, false), end = count_before(inventory, host, true);
    return (struct section_range){end > first ? inventory->sections.items + first : NULL,
                                  end - first};
}
