#include "reader/index/sources.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/summaries/days.h"

enum {
    FEW_SOURCES = 100 /* examining them all takes no time */
};

struct source_rank {
    uint64_t number, rank;
};

/* ---- In the manifest ---- */

static void code_source(struct coder *coder, struct source_file *source)
{
    CODE_NUMBER(coder, source->kind);
    code_text(coder, &source->key);
    CODE_NUMBER(coder, source->number);
    CODE_NUMBER(coder, source->stamp);
    CODE_NUMBER(coder, source->inode);
    CODE_NUMBER(coder, source->first_chunk);
    CODE_NUMBER(coder, source->end_chunk);
    const uint8_t *resume = (const uint8_t *)&source->resume;
    size_t size = source->resume.size ? sizeof source->resume : 0;
    code_bytes(coder, &resume, &size);
    if (coder->codec.reading && size == sizeof source->resume)
        memcpy(&source->resume, resume, size);
    code_problems(coder, &source->problems, &source->n_problems);
    CODE_LIST(coder, source->answers);
    for (size_t i = 0; i < source->answers.count; i++) {
        code_text(coder, &source->answers.items[i].about);
        code_period(coder, &source->answers.items[i].asked.period);
        CODE_NUMBER(coder, source->answers.items[i].asked.has_unended);
    }
}

static void code_sources(struct coder *coder, struct source_files *all)
{
    CODE_NUMBER(coder, all->options);
    CODE_NUMBER(coder, all->summaries_stamp);
    CODE_LIST(coder, all->list);
    for (size_t i = 0; i < all->list.count && codec_is_good(&coder->codec); i++) {
        if (coder->codec.reading &&
            !(all->list.items[i] = arena_alloc(coder->memory, 1, sizeof **all->list.items)))
            coder->codec.out_of_memory = true;
        else
            code_source(coder, all->list.items[i]);
    }
}

struct source_files *sources_get(struct index *index)
{
    struct coder coder;
    if (!index->sources &&
        index_note_memory(
            index, (index->sources = arena_alloc(&index->lasting, 1, sizeof *index->sources))) &&
        index_read_state(index, STATE_SOURCES, &coder, &index->lasting)) {
        code_sources(&coder, index->sources);
        index_note_coder(index, &coder);
    }
    return index_is_good(index) ? index->sources : NULL;
}

static void store_sources(struct index *index)
{
    struct coder coder;
    if (!index_is_good(index))
        return;
    coder_start(&coder, index->archive, NULL, 0, NULL);
    code_sources(&coder, index->sources);
    index_set_state(index, STATE_SOURCES, &coder);
}

static int by_number(const void *left, const void *right)
{
    return ORDER(((const struct source_rank *)left)->number,
                 ((const struct source_rank *)right)->number);
}

uint64_t sources_rank(struct index *index, uint64_t number)
{
    struct source_files *all = sources_get(index);
    if (all && !all->ranks &&
        index_note_memory(index, (all->ranks = arena_alloc(&index->lasting, all->list.count + 1,
                                                           sizeof *all->ranks)))) {
        for (size_t i = 0; i < all->list.count; i++)
            all->ranks[i] =
                (struct source_rank){all->list.items[i]->number,
                                     (uint64_t)all->list.items[i]->kind << RANK_KIND_SHIFT | i};
        qsort(all->ranks, all->list.count, sizeof *all->ranks, by_number);
    }
    const struct source_rank *found = all && all->ranks
                                          ? bsearch(&(struct source_rank){number, 0}, all->ranks,
                                                    all->list.count, sizeof *found, by_number)
                                          : NULL;
    return found ? found->rank : 0;
}

void sources_add_problems(struct index *index, struct problems *problems)
{
    const struct source_files *all = sources_get(index);
    for (size_t i = 0; all && i < all->list.count; i++)
        problems_add_all(problems, all->list.items[i]->problems, all->list.items[i]->n_problems);
    sources_add_sacct_failure(index, problems);
}

void sources_add_sacct_failure(struct index *index, struct problems *problems)
{
    const struct source_files *all = sources_get(index);
    if (all && all->sacct_failure.code)
        problems_add(problems, JS_PROBLEM_UNREADABLE, "sacct", "", "%s",
                     all->sacct_failure.message);
}

/* ---- Reading one ---- */

struct reading {
    struct index *index;
    struct source_file *source;
    struct accounting_resume
        resume; /* unless it has `appended`, what the source said is replaced */
    struct names jobs;
    size_t n_listed; /* of those, in a chunk */
    uint64_t first_new_chunk;
    struct problems problems;
};

static struct item *chunk_of(struct index *index, const struct source_file *source, uint64_t chunk)
{
    char name[64];
    snprintf(name, sizeof name, "%" PRIu64 " %" PRIu64, source->number, chunk);
    return index_item(index, ITEM_JOB_IDS, name, (int64_t)source->number);
}

static void list_new_jobs(struct reading *reading)
{
    if (reading->n_listed == reading->jobs.list.count)
        return;
    struct coder coder;
    coder_start(&coder, NULL, NULL, 0, NULL);
    codec_count(&coder.codec, reading->jobs.list.count - reading->n_listed);
    while (reading->n_listed < reading->jobs.list.count)
        codec_text(&coder.codec, reading->jobs.list.items[reading->n_listed++]);
    item_set_coded(reading->index,
                   chunk_of(reading->index, reading->source, reading->source->end_chunk++), &coder,
                   false);
}

/* A source that is half read has no stamp, so it is read again after a kill. */
static void make_room(struct reading *reading)
{
    struct index *index = reading->index;
    if (!index_is_full(index))
        return;
    list_new_jobs(reading);
    index_commit(index);
    if (index_is_heavy(index)) {
        store_sources(index);
        index_save(index);
    }
}

/* NULL if the job is not wanted, or after a failure. */
static struct job *open_job(struct reading *reading, const char *id, const char *other_id)
{
    struct index *index = reading->index;
    struct names *only = index->only_jobs;
    if (only && names_find(only, id) < 0 && (!other_id || names_find(only, other_id) < 0))
        return NULL;
    if (only)
        index_note_memory(index, names_add(only, id) >= 0 &&
                                     (!other_id || names_add(only, other_id) >= 0));
    make_room(reading);
    size_t n_before = reading->jobs.list.count;
    struct job *job = job_edit(index, id);
    for (size_t i = 0; job && reading->resume.appended && i < job->records.count; i++)
        if (job->records.items[i].source == reading->source->number)
            return job; /* so it is listed already */
    if (!job || !index_note_memory(index, names_add(&reading->jobs, id) >= 0))
        return NULL;
    if (reading->jobs.list.count > n_before && !reading->resume.appended)
        job_forget_source(job, reading->source->number);
    return job;
}

static int pass_on_failure(const struct index *index, struct js_error *error)
{
    return index_is_good(index)
               ? 0
               : error_set(error, index->failure.code, "%s", index->failure.message);
}

static int take_record(void *context, const struct accounting_record *record,
                       struct js_error *error)
{
    struct reading *reading = context;
    struct job *job = open_job(reading, record->id, record->raw_id);
    const struct stored_file *file = &reading->source->found.stored;
    int64_t written = file->path ? file->modified : reading->index->now;
    if (job && reading->source->kind == FROM_SACCT)
        job_forget_unended(job, reading->source->number, record);
    if (job)
        job_add_record(reading->index, job,
                       (struct job_record){reading->source->number,
                                           record->end || !record_start(record) || written < 0 ||
                                                   written > REC_MAX_TIME
                                               ? 0
                                               : written,
                                           *record});
    return pass_on_failure(reading->index, error);
}

static int take_entry(void *context, const struct summary_entry *entry, struct js_error *error)
{
    struct reading *reading = context;
    struct job *job = open_job(reading, entry->info.job, entry_other_id(entry));
    if (job)
        job_add_summary(
            reading->index, job,
            (struct job_summary){reading->source->number, entry->frame, entry->frame_size},
            entry_other_id(entry));
    return pass_on_failure(reading->index, error);
}

static struct reading start_reading(struct index *index, struct source_file *source)
{
    struct reading reading = {.index = index,
                              .source = source,
                              .resume = source->resume,
                              .first_new_chunk = source->end_chunk};
    reading.resume.appended = false;
    source->stamp = 0;
    source->resume = (struct accounting_resume){0};
    return reading;
}

/* Those of the chunk's jobs that the source no longer names. */
static void forget_chunk(struct reading *reading, uint64_t chunk)
{
    struct index *index = reading->index;
    struct item *item = chunk_of(index, reading->source, chunk);
    if (!item || !item->size)
        return;
    struct codec codec = codec_read(item->data, item->size, NULL);
    for (size_t left = codec_count(&codec, 0); left; left--) {
        const char *id = codec_text(&codec, NULL);
        struct job *job = names_find(&reading->jobs, id) < 0 ? job_edit(index, id) : NULL;
        if (job)
            job_forget_source(job, reading->source->number);
    }
    item_set(index, item, NULL, 0, false);
}

static void keep_problems(struct reading *reading)
{
    struct source_file *source = reading->source;
    struct problems all = {0};
    if (reading->resume.appended)
        problems_add_all(&all, source->problems, source->n_problems);
    problems_append(&all, &reading->problems);
    source->n_problems = all.list.count;
    index_note_memory(reading->index, !all.out_of_memory && (source->problems = problems_copy(
                                                                 all.list.items, all.list.count,
                                                                 &reading->index->lasting)));
    if (reading->index->read_problems)
        problems_append(reading->index->read_problems, &reading->problems);
    problems_free(&all);
}

static void finish_reading(struct reading *reading)
{
    struct source_file *source = reading->source;
    while (!reading->resume.appended && source->first_chunk < reading->first_new_chunk &&
           index_is_good(reading->index)) {
        forget_chunk(reading, source->first_chunk++);
        make_room(reading);
    }
    list_new_jobs(reading);
    keep_problems(reading);
    reading->index->has_news = true;
    names_free(&reading->jobs);
    problems_free(&reading->problems);
}

/* One that goes on from another takes its place. */
static void add_answer(struct index *index, struct source_file *source, struct answer answer)
{
    for (size_t i = 0; i < source->answers.count; i++) {
        struct asked_period *old = &source->answers.items[i].asked;
        if (!text_equal(source->answers.items[i].about, answer.about) ||
            answer.asked.period.since < old->period.since ||
            answer.asked.period.since > settled_part(*old).until + 1 ||
            answer.asked.period.until < old->period.until)
            continue;
        *old = (struct asked_period){{old->period.since, answer.asked.period.until},
                                     answer.asked.has_unended};
        return;
    }
    index_note_memory(index, (answer.about = arena_strdup(&index->lasting, answer.about)) &&
                                 LIST_PUSH(&index->lasting, source->answers, answer));
}

static int read_kind(struct reading *reading, struct js_error *error)
{
    struct index *index = reading->index;
    struct source_file *source = reading->source;
    struct accounting_reader reader =
        accounting_reader_for(index->archive, take_record, reading, &reading->problems);
    if (source->kind == FROM_FILE)
        return accounting_file_read(&reader, &source->found, &reading->resume, error);
    struct bytes contents = {0};
    struct asked_periods asked = {0};
    int result = source->kind == FROM_SUMMARIES
                     ? day_read(index->archive, source->key, &contents, take_entry, reading,
                                &reading->problems, error)
                     : kept_accounting_read(&reader, source->key, &asked, error);
    source->answers.count = 0;
    for (size_t i = 0; i < asked.list.count; i++)
        add_answer(index, source, (struct answer){"", asked.list.items[i]});
    free(asked.list.items);
    free(contents.data);
    return result;
}

static void read_source(struct index *index, struct source_file *source)
{
    struct reading reading = start_reading(index, source);
    struct js_error failure;
    int result = source->is_gone ? 0 : read_kind(&reading, &failure);
    if (result < 0)
        index_note(index, error_set(&index->cause, -result, "%s", failure.message));
    reading.resume.appended &= result > 0;
    finish_reading(&reading);
    /* What could not be read may be readable next time, or by another user. */
    if (result > 0 || (source->n_problems && source->problems->kind == JS_PROBLEM_DAMAGED)) {
        source->stamp = file_stamp(&source->found.stored);
        source->inode = source->found.stored.inode;
        source->resume = reading.resume;
    }
}

static struct source_file *new_source(struct index *index, enum source_kind kind, const char *key)
{
    struct source_file source = {.kind = kind,
                                 .key = arena_strdup(&index->lasting, key),
                                 .number = ++index->manifest.last_number};
    struct source_file *made =
        source.key ? arena_copy(&index->lasting, &source, 1, sizeof source) : NULL;
    return index_note_memory(index, made) ? made : NULL;
}

void sources_add_records(struct index *index, enum source_kind kind,
                         const struct accounting_records *records, const struct answer *answer)
{
    struct source_files *all = sources_get(index);
    struct source_file *source = NULL;
    for (size_t i = 0; all && i < all->list.count; i++)
        source = all->list.items[i]->kind == kind ? all->list.items[i] : source;
    if (!all ||
        (!source && !((source = new_source(index, kind, "")) &&
                      index_note_memory(index, LIST_PUSH(&index->lasting, all->list, source)))))
        return;
    all->ranks = NULL;
    struct reading reading = start_reading(index, source);
    reading.resume.appended = true;
    source->n_problems = 0;
    problems_append(&reading.problems, &records->problems);
    for (size_t i = 0; i < records->list.count && index_is_good(index); i++)
        take_record(&reading, &records->list.items[i], NULL);
    finish_reading(&reading);
    if (answer)
        add_answer(index, source, *answer);
    store_sources(index);
}

void sources_add_piped(struct index *index)
{
    const struct accounting_records *piped = index->archive->accounting.piped;
    const struct source_files *all = piped ? sources_get(index) : NULL;
    for (size_t i = 0; all && i < all->list.count; i++)
        all = all->list.items[i]->kind == FROM_PIPE ? NULL : all;
    if (!all)
        return;
    index->is_unsaveable = true;
    sources_add_records(index, FROM_PIPE, piped, NULL);
}

/* ---- Finding what has changed ---- */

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
        source = new_source(refresh->index, kind, key);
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
    exposure_limit(&index->exposure, &folder);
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
        index->manifest.pruned_before = pruned_before;
        index->manifest.examined = archive_is_remote(archive) ? 0 : index->manifest.examined;
        index->is_changed = index->has_news = true;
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
            exposure_limit(&index->exposure, file);
        if (file->path && source->kind == FROM_FILE && (has_changed || index->publishes))
            exposure_limit_by_folders(&index->exposure, file->path);
        if (has_changed || source->is_gone)
            read_source(index, source);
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
    store_sources(index);
    if (index->is_unsaveable)
        sources_add_piped(index);
    names_free(&refresh.old_keys);
    accounting_files_free(&files);
    listing_free(&summaries);
}
