/* Reading one source's records or summaries into the jobs that they name. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/index/sources.h"
#include "reader/summaries/days.h"

struct source_reading {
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

static void list_new_jobs(struct source_reading *reading)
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
static void make_room(struct source_reading *reading)
{
    struct index *index = reading->index;
    if (!index_is_full(index))
        return;
    list_new_jobs(reading);
    index_commit(index);
    if (index_is_heavy(index)) {
        sources_store(index);
        index_save(index);
    }
}

/* NULL if the job is not wanted, or after a failure. */
static struct job *open_job(struct source_reading *reading, const char *id, const char *other_id)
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
    struct source_reading *reading = context;
    struct job *job = open_job(reading, record->id, record->raw_id);
    const struct stored_file *file = &reading->source->found.stored;
    /* A site's file may have been copied or appended to since this row was written. */
    int64_t written = reading->source->kind == FROM_FILE ? 0
                      : file->path                       ? file->modified
                                                         : reading->index->now;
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
    struct source_reading *reading = context;
    struct job *job = open_job(reading, entry->info.job, entry_other_id(entry));
    if (job)
        job_add_summary(
            reading->index, job,
            (struct job_summary){reading->source->number, entry->frame, entry->frame_size},
            entry_other_id(entry));
    return pass_on_failure(reading->index, error);
}

static struct source_reading start_reading(struct index *index, struct source_file *source)
{
    struct source_reading reading = {.index = index,
                                     .source = source,
                                     .resume = source->resume,
                                     .first_new_chunk = source->end_chunk};
    reading.resume.appended = false;
    source->stamp = 0;
    source->resume = (struct accounting_resume){0};
    return reading;
}

/* Those of the chunk's jobs that the source no longer names. */
static void forget_chunk(struct source_reading *reading, uint64_t chunk)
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

static void keep_problems(struct source_reading *reading)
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

static void finish_reading(struct source_reading *reading)
{
    struct source_file *source = reading->source;
    while (!reading->resume.appended && source->first_chunk < reading->first_new_chunk &&
           index_is_good(reading->index)) {
        forget_chunk(reading, source->first_chunk++);
        make_room(reading);
    }
    list_new_jobs(reading);
    keep_problems(reading);
    reading->index->has_other_changes = true;
    names_free(&reading->jobs);
    problems_free(&reading->problems);
}

/* One that goes on from another takes its place. */
static void add_answer(struct index *index, struct source_file *source, struct sacct_answer answer)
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

static int read_kind(struct source_reading *reading, struct js_error *error)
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
        add_answer(index, source, (struct sacct_answer){"", asked.list.items[i]});
    free(asked.list.items);
    free(contents.data);
    return result;
}

void sources_read(struct index *index, struct source_file *source)
{
    struct source_reading reading = start_reading(index, source);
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

struct source_file *sources_new(struct index *index, enum source_kind kind, const char *key)
{
    struct source_file source = {.kind = kind,
                                 .key = arena_strdup(&index->lasting, key),
                                 .number = ++index->manifest.last_number};
    struct source_file *made =
        source.key ? arena_copy(&index->lasting, &source, 1, sizeof source) : NULL;
    return index_note_memory(index, made) ? made : NULL;
}

void sources_add_records(struct index *index, enum source_kind kind,
                         const struct accounting_records *records,
                         const struct sacct_answer *answer)
{
    struct source_files *all = sources_get(index);
    struct source_file *source = NULL;
    for (size_t i = 0; all && i < all->list.count; i++)
        source = all->list.items[i]->kind == kind ? all->list.items[i] : source;
    if (!all ||
        (!source && !((source = sources_new(index, kind, "")) &&
                      index_note_memory(index, LIST_PUSH(&index->lasting, all->list, source)))))
        return;
    all->ranks = NULL;
    struct source_reading reading = start_reading(index, source);
    reading.resume.appended = true;
    source->n_problems = 0;
    problems_append(&reading.problems, &records->problems);
    for (size_t i = 0; i < records->list.count && index_is_good(index); i++)
        take_record(&reading, &records->list.items[i], NULL);
    finish_reading(&reading);
    if (answer)
        add_answer(index, source, *answer);
    sources_store(index);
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
