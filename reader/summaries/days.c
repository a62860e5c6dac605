#include "reader/summaries/days.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/runs/accounting_runs.h"

#define DAY_FORMAT "jobstats summaries"

enum {
    MINOR = 1,
    BLOCK_SIZE = 64 << 10
};

/* ---- Reading ---- */

struct day_reader {
    const struct bytes *contents;
    entry_fn *take;
    void *context;
    struct arena memory;
};

static int read_head(struct day_reader *reader, const uint8_t *frame, size_t size,
                     struct js_error *error)
{
    struct map_reader head;
    struct unpack *in = &head.unpack;
    map_open_frame(&head, frame, size, &reader->memory);
    get_format(&head, DAY_FORMAT, error);
    uint64_t total = size;
    for (struct fields blocks = get_array(in, head.root, "blocks"); blocks.left && !in->failure;)
        total += get_count(in, unpack_map(in, &blocks), "size");
    unpack_require(in, total == reader->contents->size);
    return map_close(&head);
}

static int read_frame(void *context, const uint8_t *frame, size_t size, struct js_error *error)
{
    struct day_reader *reader = context;
    struct summary_entry entry;
    arena_reset(&reader->memory);
    if ((const char *)frame == reader->contents->data) {
        int result = read_head(reader, frame, size, error);
        if (result != -EBADMSG || entry_read(frame, size, &reader->memory, &entry) < 0)
            return result;
    }
    int result = entry_read(frame, size, &reader->memory, &entry);
    return result < 0           ? result
           : entry.info.n_hosts ? reader->take(reader->context, &entry, error)
                                : -EBADMSG;
}

int day_read(const struct js_archive *archive, const char *key, struct bytes *contents,
             entry_fn *take, void *context, struct problems *problems, struct js_error *error)
{
    struct day_reader reader = {contents, take, context, {0}};
    int result = summaries_read(archive, key, contents, read_frame, &reader, problems, error);
    arena_free(&reader.memory);
    return result;
}

/* ---- Several summaries of one run ---- */

bool runs_share_time(const struct js_run_info *a, const struct js_run_info *b)
{
    return (a->start < b->end && b->start < a->end) || a->start == b->start || a->end == b->end;
}

bool spans_share_host(const struct span *a, size_t n_a, const struct span *b, size_t n_b)
{
    for (size_t i = 0; i < n_a; i++)
        if (run_span(b, n_b, a[i].info.name) || run_span(b, n_b, a[i].info.full_name))
            return true;
    return false;
}

/* Two clusters' jobs may have one id and one time, but no host. */
static bool of_one_run(const struct summary_entry *a, const struct summary_entry *b)
{
    return runs_share_time(&a->info, &b->info) &&
           !clusters_differ(a->info.cluster, b->info.cluster) &&
           spans_share_host(a->spans, a->info.n_hosts, b->spans, b->info.n_hosts);
}

static bool supersedes(const struct summary_entry *a, const struct summary_entry *b)
{
    return a->n_samples != b->n_samples ? a->n_samples > b->n_samples : a->made >= b->made;
}

struct alias {
    const char *id;
    const struct summary_entry **entry;
};

static int by_id(const void *left, const void *right)
{
    const struct alias *a = left, *b = right;
    int order = strcmp(a->id, b->id);
    return order ? order : ORDER(a->entry, b->entry);
}

bool entries_drop_superseded(struct entries *entries)
{
    const struct summary_entry **all = entries->list.items;
    ARRAY(struct alias) aliases = {0};
    bool good = true;
    for (size_t i = 0; good && entries->list.count > 1 && i < entries->list.count; i++)
        good = ARRAY_PUSH(aliases, (struct alias){all[i]->info.job, &all[i]}) &&
               (text_equal(all[i]->info.job, entry_other_id(all[i])) ||
                ARRAY_PUSH(aliases, (struct alias){entry_other_id(all[i]), &all[i]}));
    ARRAY_SORT(aliases, by_id);
    for (size_t i = 0; good && i < aliases.count; i++) {
        for (size_t j = i + 1;
             j < aliases.count && text_equal(aliases.items[i].id, aliases.items[j].id); j++) {
            const struct summary_entry **a = aliases.items[i].entry, **b = aliases.items[j].entry;
            if (*a && *b && of_one_run(*a, *b))
                *(supersedes(*a, *b) ? b : a) = NULL;
        }
    }
    free(aliases.items);
    size_t n_kept = 0;
    for (size_t i = 0; i < entries->list.count; i++)
        if (all[i])
            all[n_kept++] = all[i];
    entries->list.count = n_kept;
    return good;
}

/* ---- Writing ---- */

static int by_job_and_start(const void *left, const void *right)
{
    const struct js_run_info *a = &(*(const struct summary_entry *const *)left)->info,
                             *b = &(*(const struct summary_entry *const *)right)->info;
    int order = strverscmp(a->job, b->job);
    return order ? order : ORDER(a->start, b->start);
}

/* Writes the head's item for the block that starts with this entry, unless `out` is NULL. Returns
 * where the next starts. */
static size_t write_block(struct map_writer *out, const struct entries *entries, size_t first)
{
    const char *lowest = entries->list.items[first]->info.job, *highest = lowest;
    struct period period = NO_TIME;
    size_t size = 0, end = first;
    for (; end < entries->list.count && size < BLOCK_SIZE; end++) {
        const struct summary_entry *entry = entries->list.items[end];
        const char *const ids[] = {entry->info.job, entry_other_id(entry)};
        for (size_t i = 0; i < COUNT_OF(ids); i++) {
            lowest = strverscmp(ids[i], lowest) < 0 ? ids[i] : lowest;
            highest = strverscmp(ids[i], highest) > 0 ? ids[i] : highest;
        }
        period_widen(&period, (struct period){entry->info.start, entry->info.end});
        size += entry->frame_size;
    }
    if (out) {
        put_map(out, NULL, 5);
        put_named_text(out, "lowest", lowest);
        put_named_text(out, "highest", highest);
        put_time(out, "since", period.since);
        put_time(out, "until", period.until);
        put_count(out, "size", size);
    }
    return end;
}

static void write_day(struct map_writer *out, struct entries *entries)
{
    size_t n_blocks = 0, count = entries->list.count;
    ARRAY_SORT(entries->list, by_job_and_start);
    for (size_t first = 0; first < count; n_blocks++)
        first = write_block(NULL, entries, first);
    size_t start = put_frame_start(out);
    put_format(out, DAY_FORMAT, MINOR, 1);
    put_array(out, "blocks", n_blocks);
    for (size_t first = 0; first < count;)
        first = write_block(out, entries, first);
    put_frame_end(out, start);
    for (size_t i = 0; i < count; i++)
        put_raw(out, entries->list.items[i]->frame, entries->list.items[i]->frame_size);
}

struct gathering {
    struct entries all;
    struct listing replaced;
    struct arena memory;
};

static int copy_entry(void *context, const struct summary_entry *entry, struct js_error *error)
{
    struct gathering *gathering = context;
    struct summary_entry *copy = arena_alloc(&gathering->memory, 1, sizeof *copy);
    const uint8_t *frame = arena_copy(&gathering->memory, entry->frame, entry->frame_size, 1);
    return copy && frame && entry_read(frame, entry->frame_size, &gathering->memory, copy) == 0 &&
                   ARRAY_PUSH(gathering->all.list, copy)
               ? 0
               : error_no_memory(error);
}

/* A file that cannot all be read stays. */
static int read_others(const struct js_archive *archive, const char *day,
                       struct gathering *gathering, mode_t *mode, struct js_error *error)
{
    struct listing *listing = &gathering->replaced;
    struct problems problems = {0};
    struct bytes contents = {0};
    size_t n_sound = 0;
    int result = summaries_list(archive, listing, error);
    for (size_t i = 0; result >= 0 && i < listing->files.count; i++) {
        struct stored_file file = listing->files.items[i];
        if (!text_starts(basename(file.path), day) || !is_day_file(file.path, SUMMARIES_SUFFIX))
            continue;
        *mode &= archive_is_remote(archive) ? *mode : file.mode;
        if ((result = day_read(archive, file.path, &contents, copy_entry, gathering, &problems,
                               error)) > 0)
            listing->files.items[n_sound++] = file;
    }
    listing->files.count = n_sound;
    free(contents.data);
    problems_free(&problems);
    return result < 0 ? result : 0;
}

static int keep_once(const struct js_archive *archive, const char *day, const struct entries *fresh,
                     mode_t mode, bool gathers, struct js_error *error)
{
    struct gathering gathering = {0};
    struct map_writer out = {0};
    int result = gathers ? read_others(archive, day, &gathering, &mode, error) : 0;
    for (size_t i = 0; !result && i < fresh->list.count; i++)
        if (!ARRAY_PUSH(gathering.all.list, fresh->list.items[i]))
            result = error_no_memory(error);
    if (!result && !entries_drop_superseded(&gathering.all))
        result = error_no_memory(error);
    if (!result && gathering.all.list.count) {
        write_day(&out, &gathering.all);
        result =
            summaries_put(archive, day, SUMMARIES_SUFFIX, &out, mode, &gathering.replaced, error);
    }
    free(out.bytes.data);
    free(gathering.all.list.items);
    listing_free(&gathering.replaced);
    arena_free(&gathering.memory);
    return result;
}

int day_keep(const struct js_archive *archive, const char *day, const struct entries *entries,
             mode_t mode, bool gathers, struct js_error *error)
{
    int result = -ESTALE;
    for (int attempt = 0; result == -ESTALE && attempt < MOST_FOLDER_ATTEMPTS; attempt++)
        result = keep_once(archive, day, entries, mode, gathers, error);
    return result;
}

static int gather_day(const struct js_archive *archive, const char *day, struct js_error *error)
{
    return keep_once(archive, day, &(struct entries){0}, 0644, true, error);
}

int days_gather(const struct js_archive *archive, struct js_error *error)
{
    return summaries_each_split_day(archive, SUMMARIES_SUFFIX, gather_day, error);
}
