/* Finding the sources that have come, gone or changed. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/index/nodes.h"
#include "reader/index/sources.h"
#include "reader/summaries/days.h"

enum {
    FEW_SOURCES = 100 /* examining them all takes no time */
};

struct refresh {
    struct index *index;
    struct source_files old;
    struct names old_keys; /* in the same order */
    size_t next_old;       /* a file that now comes before those that it followed counts as new */
};

static void keep(struct refresh *refresh, struct source_file *source)
{
    struct index *index = refresh->index;
    source->is_gone = false;
    index_note_memory(index, LIST_PUSH(&index->lasting, index->sources->list, source));
}

static void take_found(struct refresh *refresh, enum source_kind kind, const char *key,
                       struct accounting_file found)
{
    ssize_t known = names_find(&refresh->old_keys, key);
    struct source_file *source = known >= 0 ? refresh->old.list.items[known] : NULL;
    if (source && source->kind == kind && source->is_gone &&
        (kind != FROM_FILE || (size_t)known >= refresh->next_old))
        refresh->next_old = (size_t)known;
    else
        source = sources_new(refresh->index, kind, key);
    if (!source)
        return;
    source->found = found;
    keep(refresh, source);
}

static void take_accounting(struct refresh *refresh, const struct accounting_files *files)
{
    struct index *index = refresh->index;
    for (size_t i = 0; i < files->list.count; i++) {
        const char *path = files->list.items[i].stored.path,
                   *key = archive_key(index->archive, path);
        char real[PATH_MAX];
        take_found(refresh, FROM_FILE,
                   key == path && !store_is_url(path) && realpath(path, real) ? real : key,
                   files->list.items[i]);
    }
}

static void take_summaries(struct refresh *refresh, struct listing *listing, bool thorough)
{
    struct index *index = refresh->index;
    const struct js_archive *archive = index->archive;
    const char *path = archive->store && !archive_is_remote(archive)
                           ? archive_path(archive, summaries_folder(archive), &listing->memory)
                           : NULL;
    struct stored_file folder =
        path ? stored_file_examine(path) : (struct stored_file){.failure = ENOENT};
    uint64_t stamp = file_stamp(&folder);
    bool is_same = !thorough && stamp && stamp == refresh->old.summaries_stamp &&
                   refresh->old.list.count > FEW_SOURCES;
    for (size_t i = 0; i < refresh->old.list.count; i++) {
        const struct source_file *source = refresh->old.list.items[i];
        is_same &= source->stamp || source->kind == FROM_FILE || source->kind == FROM_SACCT;
    }
    for (size_t i = 0; is_same && i < refresh->old.list.count; i++)
        if (refresh->old.list.items[i]->kind == FROM_SUMMARIES ||
            refresh->old.list.items[i]->kind == FROM_KEPT_ACCOUNTING)
            keep(refresh, refresh->old.list.items[i]);
    index->sources->summaries_stamp = refresh->old.list.count > FEW_SOURCES ? stamp : 0;
    if (is_same || !index_note(index, summaries_list(archive, listing, &index->cause)))
        return;
    store_limit_permissions(&index->permissions, &folder);
    int64_t pruned_before = 0;
    for (size_t i = 0; i < listing->files.count; i++) {
        struct accounting_file found = {listing->files.items[i], false};
        const char *key = found.stored.path;
        found.stored.examined =
            found.stored.changed + NS_PER_DAY; /* none is ever written to again */
        if (is_day_file(key, SUMMARIES_SUFFIX) || is_day_file(key, KEPT_ACCOUNTING_SUFFIX))
            take_found(refresh,
                       text_ends(key, SUMMARIES_SUFFIX) ? FROM_SUMMARIES : FROM_KEPT_ACCOUNTING,
                       key, found);
        pruned_before = pruning_cut_of(key) > pruned_before ? pruning_cut_of(key) : pruned_before;
    }
    /* A server's older names are not listed otherwise. */
    if (pruned_before != index->manifest.pruned_before) {
        nodes_read_kept(index, listing, NULL);
        index->manifest.pruned_before = pruned_before;
        index->manifest.examined = archive_is_remote(archive) ? 0 : index->manifest.examined;
        index->is_changed = index->has_other_changes = true;
    }
}

static uint64_t hash_options(const struct js_archive *archive)
{

    const char *texts[] = {archive->accounting.columns, archive->accounting.dates};
    uint64_t hash = 1;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = hash_mix(hash, texts[i] ? names_hash(texts[i]) : 0);
    if (archive->accounting.zone)
        return hash_mix(hash, names_hash(archive->accounting.zone));
    /* Hosts that spell the local zone differently still share an index. */
    tzset();
    for (time_t time = 1200000000; time < 2000000000; time += 97 * 86400L) {
        struct tm local;
        hash = hash_mix(hash, localtime_r(&time, &local) ? (uint64_t)local.tm_gmtoff : 0);
    }
    return hash;
}

bool sources_are_the_archives(struct index *index)
{
    const struct js_archive *archive = index->archive;
    const struct source_files *all = sources_get(index);
    bool are = all && !archive->accounting.paths.count && !archive->accounting.piped &&
               (!all->options || all->options == hash_options(archive));
    for (size_t i = 0; are && i < all->list.count; i++)
        are = *all->list.items[i]->key != '/' && !store_is_url(all->list.items[i]->key);
    return are;
}

static void read_changed(struct index *index, bool has_new_options, bool thorough)
{
    struct source_files *all = index->sources;
    /* A file that seemed only to grow may have been edited too. */
    for (size_t i = 0; i < all->list.count; i++)
        if (all->list.items[i]->kind == FROM_FILE &&
            (has_new_options || (thorough && (all->list.items[i]->resume.appended ||
                                              all->list.items[i]->stamp !=
                                                  file_stamp(&all->list.items[i]->found.stored)))))
            all->list.items[i]->stamp = all->list.items[i]->resume.size = 0;
    size_t n_kept = 0;
    for (size_t i = 0; i < all->list.count && index_is_good(index); i++) {
        struct source_file *source = all->list.items[i];
        const struct stored_file *file = &source->found.stored;
        bool has_changed = file->path && (!source->stamp || source->stamp != file_stamp(file));
        if (!source->resume.size || (file->path && file->inode != source->inode))
            source->resume = (struct accounting_resume){0};
        if (file->path && !(source->kind != FROM_FILE && archive_is_remote(index->archive)))
            store_limit_permissions(&index->permissions, file);
        if (file->path && source->kind == FROM_FILE && (has_changed || index->publishes))
            permissions_limit_by_folders(&index->permissions, file->path);
        if (has_changed || source->is_gone)
            sources_read(index, source);
        index->n_read += has_changed;
        index->n_gone += source->is_gone && source->kind < FROM_SACCT;
        source->found = (struct accounting_file){0};
        n_kept += !source->is_gone;
    }
    /* Those that are gone come last. Their jobs have been edited, so need no rank. */
    all->list.count = n_kept;
    all->ranks = NULL;
}

void sources_refresh(struct index *index, bool thorough)
{
    struct source_files *all = sources_get(index);
    if (!all)
        return;
    struct refresh refresh = {.index = index, .old = *all};
    struct accounting_files files = {0};
    struct listing summaries = {0};
    *all = (struct source_files){.sacct_failure = all->sacct_failure};
    for (size_t i = 0; i < refresh.old.list.count; i++) {
        struct source_file *source = refresh.old.list.items[i];
        char spare[32]; /* keeps the numbers in step where two have one key */
        snprintf(spare, sizeof spare, "//%zu", i);
        source->is_gone = true;
        index_note_memory(
            index,
            names_add(&refresh.old_keys,
                      names_find(&refresh.old_keys, source->key) < 0 ? source->key : spare) >= 0);
    }
    if (index_is_good(index) &&
        index_note(index, accounting_files_list(index->archive, &files, &index->cause))) {
        take_accounting(&refresh, &files);
        take_summaries(&refresh, &summaries, thorough);
    }
    for (size_t i = 0; i < refresh.old.list.count; i++) {
        struct source_file *source = refresh.old.list.items[i];
        if (source->kind == FROM_PIPE ||
            (source->kind == FROM_SACCT &&
             (index->archive->accounting.ask_sacct || index->published)))
            keep(&refresh, source);
    }
    for (size_t i = 0; i < refresh.old.list.count; i++)
        if (refresh.old.list.items[i]->is_gone)
            index_note_memory(index,
                              LIST_PUSH(&index->lasting, all->list, refresh.old.list.items[i]));
    all->options = files.list.count ? hash_options(index->archive) : 0;
    read_changed(index, all->options != refresh.old.options, thorough);
    sources_store(index);
    if (index->is_unsaveable)
        sources_add_piped(index);
    names_free(&refresh.old_keys);
    accounting_files_free(&files);
    listing_free(&summaries);
}
