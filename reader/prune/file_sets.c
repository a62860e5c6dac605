#include "reader/prune/file_sets.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/index/query.h"
#include "reader/input/remote.h"
#include "reader/input/segments.h"
#include "reader/prune/summarize.h"
#include "reader/summaries/fingerprint.h"
#include "record/packed/file.h"

/* ---- The files ---- */

static size_t stem_length(const char *key)
{
    return (size_t)(basename(key) - key) + strcspn(basename(key), ".") + 1;
}

static int compare_stem(const void *key, const void *set)
{
    return strncmp(key, ((const struct file_set *)set)->files->path, stem_length(key));
}

static struct file_set *set_of(const struct file_sets *sets, const char *key)
{
    return sets->list.count ? bsearch(key, sets->list.items, sets->list.count,
                                      sizeof *sets->list.items, compare_stem)
                            : NULL;
}

static void list_folder(struct index *index, const struct known_folder *folder,
                        struct file_sets *sets)
{
    struct listing listing = {0};
    const char *prefix = arena_printf(&listing.memory, "%s/", folder->key);
    if (index_note_memory(index, prefix))
        index_note(index, store_list(index->archive->store, prefix, STORE_SHALLOW, &listing,
                                     &index->cause));
    for (size_t i = 0; i < listing.files.count; i++) {
        struct stored_file file = listing.files.items[i];
        if (own_stem_length(index->archive, folder, basename(file.path)) &&
            group_member_of(file.path).role != ROLE_JOINED)
            index_note_memory(index, (file.path = arena_strdup(&sets->listing.memory, file.path)) &&
                                         ARRAY_PUSH(sets->listing.files, file));
    }
    listing_free(&listing);
}

static void group_files(struct index *index, struct file_sets *sets)
{
    ARRAY_SORT(sets->listing.files, stored_file_order);
    for (size_t i = 0; i < sets->listing.files.count && index_is_good(index); i++) {
        const struct stored_file *file = &sets->listing.files.items[i];
        if ((!i || strncmp(file[-1].path, file->path, stem_length(file->path)) != 0) &&
            !index_note_memory(
                index,
                ARRAY_PUSH(sets->list,
                           (struct file_set){.files = file, .is_sound = true, .is_changed = true})))
            return;
        struct file_set *set = &sets->list.items[sets->list.count - 1];
        set->n_files++;
        set->size += file->size;
        sets->n_files++;
        sets->size += file->size;
    }
}

static int by_boot_and_uptime(const void *left, const void *right)
{
    const struct instant *a = &(*(struct known_file *const *)left)->last,
                         *b = &(*(struct known_file *const *)right)->last;
    return a->boot != b->boot ? ORDER(a->boot, b->boot) : ORDER(a->monotonic, b->monotonic);
}

/* A file is no older than one that the same boot wrote before it, whatever the clock said. */
static void undo_steps_back(struct index *index, struct known_folders *all,
                            const struct known_folder *folder)
{
    size_t count = folder->files.count;
    struct known_file **files =
        count ? arena_copy(&all->memory, folder->files.items, count, sizeof(struct known_file *))
              : NULL;
    if (!count || !index_note_memory(index, files))
        return;
    qsort(files, count, sizeof(struct known_file *), by_boot_and_uptime);
    for (size_t i = 1; i < count; i++) {
        struct instant before = files[i - 1]->last, *own = &files[i]->last;
        if (instant_same_boot(before, *own) && own->wall < before.wall)
            own->wall = section_time(before, *own);
    }
}

/* What arrived after the index looked is left alone. */
static bool is_as_scanned(const struct file_set *set, const struct known_file *known)
{
    uint64_t end = 0;
    for (size_t i = 0; i < set->n_files; i++) {
        const struct stored_file *file = &set->files[i];
        if (text_equal(basename(file->path), known->name))
            return file->size == known->size && file->modified == known->modified;
        if (group_member_of(file->path).role != ROLE_PACKED)
            end = group_member_of(file->path).offset + file->size > end
                      ? group_member_of(file->path).offset + file->size
                      : end;
    }
    return end <= known->size;
}

static void take_known(struct index *index, struct known_folders *all, struct known_folder *folder,
                       struct file_sets *sets)
{
    undo_steps_back(index, all, folder);
    for (size_t i = 0; i < folder->files.count; i++) {
        const struct known_file *known = folder->files.items[i];
        struct file_set *set = own_stem_length(index->archive, folder, known->name)
                                   ? set_of(sets, folder_file_key(index, all, folder, known->name))
                                   : NULL;
        if (!set)
            continue;
        bool is_first = !set->needed;
        set->is_changed = (!is_first && set->is_changed) || !is_as_scanned(set, known);
        set->is_sound &= !known->is_foreign;
        set->last = known->last.wall > set->last ? known->last.wall : set->last;
        set->needed = 1;
    }
}

static bool is_same_host(const struct file_set *a, const struct file_set *b)
{
    const char *one = a->files->path;
    return strncmp(one, b->files->path, (size_t)(basename(one) - one)) == 0;
}

static void settle(struct file_sets *sets, int64_t now)
{
    for (size_t i = 0; i < sets->list.count; i++) {
        struct file_set *set = &sets->list.items[i];
        if (!set->size)
            set->last = set->files->modified;
        set->is_sound &= set->last || !set->size || set->is_changed;
        bool is_latest = i + 1 == sets->list.count || !is_same_host(set, set + 1);
        bool may_grow = is_latest && set->last > now - NS_PER_DAY &&
                        !text_ends(set->files[set->n_files - 1].path, REC_PACKED_SUFFIX);
        set->needed = may_grow || !set->is_sound || set->is_changed ? INT64_MAX : set->last;
    }
}

/* ---- The runs that need them ---- */

/* After damage the older summary is the better one, unless more of the run has arrived since. */
static bool is_summarized(struct index *index, const struct run_record *run, struct arena *memory)
{
    const struct kept_summary *stored = &run->summaries[SUMMARY_STORED];
    struct summary_entry entry;
    if (stored->is_current && rules_are_current(index->archive, stored->rules))
        return true;
    return run_stored_entry(index, run, memory, &entry) && entry.n_losses < run_count_losses(run) &&
           entry.info.n_hosts >= run->info.n_hosts && entry.info.start <= run->info.start &&
           entry.info.end >= run->info.end;
}

/* A node's shipping may lag, so where an end mark is missing accounting may know better. */
static int64_t latest_end(const struct run_record *run)
{
    const struct accounting_record *record = &run->accounting;
    bool has_ends = true;
    for (size_t i = 0; i < run->info.n_hosts; i++)
        has_ends &= run->spans[i].info.has_end;
    int64_t said =
        record->end || record_is_in(record, "RUNNING SUSPENDED") ? record_latest_end(record) : 0;
    return has_ends || said < run->info.end ? run->info.end : said;
}

static void hold_for_run(struct index *index, const struct run_record *run,
                         int64_t summarized_before, struct file_sets *sets, struct arena *memory)
{
    bool is_done = run->info.pruned
                       ? !run->outgrew_summary
                       : run->running_until <= index->now && (run->info.end >= summarized_before ||
                                                              is_summarized(index, run, memory));
    int64_t until = is_done ? latest_end(run) : INT64_MAX;
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        for (size_t j = 0; j < run->spans[i].n_files; j++) {
            struct file_set *set = set_of(sets, run->spans[i].files[j].path);
            if (set && set->needed < until)
                set->needed = until;
            if (set && run->outgrew_summary)
                index_note_memory(
                    index, (set->late_job = arena_strdup(&sets->listing.memory, run->info.job)));
        }
    }
}

static void hold_for_runs(struct index *index, int64_t cut, int64_t summarized_before,
                          struct file_sets *sets)
{
    struct picks picks = {0};
    struct arena memory = {0};
    picks_find_sampled(index,
                       (struct period){0, period_pad((struct period){cut, cut}, NS_PER_DAY).until},
                       HAS_FILES, &picks);
    for (size_t i = 0; i < picks.list.count; i++) {
        struct job job = job_fetch(index, picks.list.items[i].job, &memory);
        if (picks.list.items[i].number <= job.runs.list.count)
            hold_for_run(index, &job.runs.list.items[picks.list.items[i].number - 1],
                         summarized_before, sets, &memory);
        arena_reset(&memory);
    }
    arena_free(&memory);
    picks_free(&picks);
}

void file_sets_find(struct index *index, int64_t cut, int64_t summarized_before,
                    struct file_sets *sets)
{
    struct known_folders all = {0};
    folders_load(index, &all);
    for (size_t i = 0; i < all.list.count; i++) {
        struct known_folder *folder = all.list.items[i];
        if (folder_oldest(index->archive, folder) < cut) {
            folder_load_old(index, &all, folder);
            list_folder(index, folder, sets);
        } else {
            sets->n_files += folder->old.n_ours + folder->recent.n_ours;
            sets->size += folder->old.bytes_ours + folder->recent.bytes_ours;
        }
    }
    group_files(index, sets);
    for (size_t i = 0; i < all.list.count; i++)
        if (all.list.items[i]->has_old)
            take_known(index, &all, all.list.items[i], sets);
    folders_free(&all);
    settle(sets, index->now);
    if (sets->list.count)
        hold_for_runs(index, cut, summarized_before, sets);
}

void file_sets_free(struct file_sets *sets)
{
    free(sets->list.items);
    listing_free(&sets->listing);
    *sets = (struct file_sets){0};
}
