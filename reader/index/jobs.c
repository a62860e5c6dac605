#include "reader/index/jobs.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/index/hosts.h"
#include "reader/summaries/fingerprint.h"
#include "reader/summaries/match.h"

int64_t id_number(const char *id)
{
    return text_is_digit(*id) ? strtoll(id, NULL, 10) : 0;
}

/* ---- As bytes ---- */

static void code_file(struct coder *coder, struct span_file *file)
{
    code_text(coder, &file->path);
    CODE_NUMBER(coder, file->member);
    code_text(coder, &file->name);
    code_text(coder, &file->full_name);
    code_instant(coder, &file->first);
    code_instant(coder, &file->last);
    CODE_NUMBER(coder, file->offset);
    CODE_NUMBER(coder, file->first_position);
    CODE_NUMBER(coder, file->has_problems);
    CODE_NUMBER(coder, file->file);
}

static void code_span(struct coder *coder, struct span *span)
{
    code_text(coder, &span->info.name);
    code_text(coder, &span->info.full_name);
    code_text(coder, &span->job);
    code_flags(coder, (bool *[]){&span->info.has_begin, &span->info.has_end, NULL});
    code_time(coder, &span->info.start);
    code_instant(coder, &span->first);
    code_instant(coder, &span->last);
    code_time(coder, &span->info.end);
    CODE_SIGNED(coder, span->interval);
    span->info.interval = codec_time(&coder->codec, span->info.interval, span->interval);
    span->covered = codec_time(&coder->codec, span->covered,
                               (int64_t)((uint64_t)span->info.end - (uint64_t)span->info.start));
    CODE_NUMBER(coder, span->n_samples);
    CODE_NUMBER(coder, span->n_closed_samples);
    code_facts(coder, &span->facts);
    CODE_COUNT(coder, span->files, span->n_files);
    for (size_t i = 0; i < span->n_files; i++)
        code_file(coder, (struct span_file *)&span->files[i]);
}

/* One that the job has already is stored as its number. */
static void code_summary(struct coder *coder, const struct job *job, struct kept_summary *summary)
{
    enum {
        NONE,
        HERE,
        FIRST_STORED
    };
    size_t place = summary->frame ? HERE : NONE;
    for (size_t i = 0; i < job->summaries.count; i++)
        place = job->summaries.items[i].frame == summary->frame ? FIRST_STORED + i : place;
    if (!CODE_NUMBER(coder, place))
        return;
    CODE_NUMBER(coder, summary->rules);
    CODE_NUMBER(coder, summary->is_current);
    if (place == HERE) {
        code_bytes(coder, &summary->frame, &summary->size);
    } else if (place - FIRST_STORED < job->summaries.count) {
        summary->frame = job->summaries.items[place - FIRST_STORED].frame;
        summary->size = job->summaries.items[place - FIRST_STORED].size;
    } else {
        coder->codec.damaged = true;
    }
}

static void code_run(struct coder *coder, const struct job *job, struct run_record *run)
{
    struct js_run_info *info = &run->info;
    code_text(coder, &info->job);
    code_optional_text(coder, &run->cluster);
    code_flags(coder, (bool *[]){&info->pruned, &info->lost, &run->outgrew_summary,
                                 &run->wants_host_list, NULL});
    code_time(coder, &info->start);
    code_time(coder, &info->end);
    CODE_SIGNED(coder, info->interval);
    CODE_SIGNED(coder, run->running_until);
    code_period(coder, &run->watch);
    CODE_COUNT(coder, run->spans, info->n_hosts);
    for (size_t i = 0; i < info->n_hosts; i++)
        code_span(coder, &run->spans[i]);
    code_record(coder, &run->accounting);
    code_problems(coder, &run->problems, &run->n_problems);
    for (size_t kind = 0; kind < N_SUMMARY_KINDS; kind++)
        code_summary(coder, job, &run->summaries[kind]);
}

static void code_runs(struct coder *coder, struct job *job)
{
    CODE_LIST(coder, job->links);
    for (size_t i = 0; i < job->links.count; i++)
        code_text(coder, &job->links.items[i]);
    CODE_LIST(coder, job->summaries);
    for (size_t i = 0; i < job->summaries.count; i++) {
        CODE_NUMBER(coder, job->summaries.items[i].source);
        code_bytes(coder, &job->summaries.items[i].frame, &job->summaries.items[i].size);
    }
    CODE_LIST(coder, job->runs.list);
    for (size_t i = 0; i < job->runs.list.count; i++) {
        struct run_record *run = &job->runs.list.items[i];
        run->info.number = i + 1;
        run->info.n_runs = job->runs.list.count;
        code_run(coder, job, run);
    }
}

static void code_part(struct coder *coder, struct job_part *part)
{
    code_text(coder, &part->host);
    code_section_id(coder, &part->id);
    code_flags(coder, (bool *[]){&part->begun, &part->ended, &part->carried, &part->leads, NULL});
    code_time(coder, &part->period.since);
    code_instant(coder, &part->first);
    if (part->begun)
        code_instant(coder, &part->begin);
    code_instant(coder, &part->last);
    code_time(coder, &part->period.until);
    code_facts(coder, &part->facts);
    CODE_NUMBER(coder, part->first_row);
    CODE_NUMBER(coder, part->last_row);
    CODE_NUMBER(coder, part->offset);
}

static void code_job(struct coder *coder, struct job *job)
{
    code_runs(coder, job);
    CODE_LIST(coder, job->parts);
    for (size_t i = 0; i < job->parts.count; i++) {
        job->parts.items[i].job = job->id;
        code_part(coder, &job->parts.items[i]);
    }
    CODE_LIST(coder, job->records);
    for (size_t i = 0; i < job->records.count; i++) {
        CODE_NUMBER(coder, job->records.items[i].source);
        code_time(coder, &job->records.items[i].written);
        code_record(coder, &job->records.items[i].record);
        coder->codec.damaged |= !job->records.items[i].record.id;
    }
}

static void decode(struct index *index, const struct item *item,
                   void (*code)(struct coder *, struct job *), struct job *job,
                   struct arena *memory)
{
    job->id = item->key + 1;
    if (!item->size)
        return;
    struct coder coder;
    coder_start(&coder, index->archive, item->data, item->size, memory);
    code(&coder, job);
    index_note_coder(index, &coder);
}

struct job job_fetch(struct index *index, const char *id, struct arena *memory)
{
    struct job job = {0};
    struct item item = index_fetch(index, ITEM_JOB, id, id_number(id), memory);
    if (item.key)
        decode(index, &item, code_runs, &job, memory);
    return index_is_good(index) ? job : (struct job){0};
}

struct job *job_get(struct index *index, const char *id)
{
    struct item *item = index_item(index, ITEM_JOB, id, id_number(id));
    if (item && !item->decoded &&
        index_note_memory(index,
                          (item->decoded = arena_alloc(&index->memory, 1, sizeof(struct job))))) {
        struct job *job = item->decoded;
        job->item = item;
        decode(index, item, code_job, job, &index->memory);
        index->n_changed_jobs++;
    }
    return item && index_is_good(index) ? item->decoded : NULL;
}

void job_store(struct index *index, struct job *job, bool force)
{
    bool is_changing = false;
    for (size_t i = 0; i < job->runs.list.count; i++) {
        const struct run_record *run = &job->runs.list.items[i];
        is_changing |= run->watch.until == INT64_MAX ||
                       (run->running_until > index->now && !run->accounting.end);
    }
    if (!job->links.count && !job->parts.count && !job->records.count && !job->summaries.count &&
        !job->runs.list.count) {
        item_set(index, job->item, NULL, 0, false);
        return;
    }
    struct coder coder;
    coder_start(&coder, index->archive, NULL, 0, NULL);
    code_job(&coder, job);
    item_set_coded(index, job->item, &coder, is_changing);
    job->item->is_changed |= force;
    job->item->is_changing = is_changing;
}

/* ---- Changes ---- */

struct job *job_edit(struct index *index, const char *id)
{
    struct job *job = job_get(index, id);
    if (job)
        job->is_unmatched = true;
    return job;
}

static bool copy_facts(struct rec_facts *facts, struct arena *memory)
{
    struct rec_fact *copies =
        facts->count ? arena_copy(memory, facts->items, facts->count, sizeof *copies) : NULL;
    bool good = copies || !facts->count;
    for (size_t i = 0; good && i < facts->count; i++)
        good = (copies[i].name = arena_strdup(memory, copies[i].name)) &&
               (copies[i].value = arena_strdup(memory, copies[i].value));
    facts->items = copies;
    return good;
}

void job_add_part(struct index *index, const struct job_part *part)
{
    struct job *job = job_edit(index, part->job);
    struct job_part copy = *part;
    if (!job || !index_note_memory(index, (copy.host = arena_strdup(&index->memory, part->host)) &&
                                              copy_facts(&copy.facts, &index->memory)))
        return;
    copy.job = job->id;
    for (size_t i = job->parts.count; i-- > 0;) {
        struct job_part *old = &job->parts.items[i];
        if (section_id_equal(old->id, part->id) && old->first_row == part->first_row &&
            part_is_cut(old) == part_is_cut(part)) {
            *old = copy;
            return;
        }
    }
    index_note_memory(index, LIST_PUSH(&index->memory, job->parts, copy));
}

static void link_one_way(struct index *index, struct job *from, const struct job *to)
{
    for (size_t i = 0; i < from->links.count; i++)
        if (text_equal(from->links.items[i], to->id))
            return;
    index_note_memory(index, LIST_PUSH(&index->memory, from->links, to->id));
}

static void link_ids(struct index *index, struct job *job, const char *id)
{
    struct job *other = id && !text_equal(id, job->id) ? job_edit(index, id) : NULL;
    if (other) {
        link_one_way(index, job, other);
        link_one_way(index, other, job);
    }
}

/* A record that is repeated moves to the end, where it is believed most. */
void job_add_record(struct index *index, struct job *job, struct job_record record)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < job->records.count; i++)
        if (job->records.items[i].source != record.source ||
            !record_is_same(&job->records.items[i].record, &record.record))
            job->records.items[n_kept++] = job->records.items[i];
    job->records.count = n_kept;
    if (index_note_memory(index, record_copy_text(&record.record, &index->memory) &&
                                     LIST_PUSH(&index->memory, job->records, record)))
        link_ids(index, job, record.record.raw_id);
}

void job_forget_unended(struct job *job, uint64_t source, const struct accounting_record *newer)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < job->records.count; i++) {
        const struct job_record *old = &job->records.items[i];
        if (old->source != source || old->record.end ||
            (old->record.start && old->record.start != newer->start) ||
            clusters_differ(old->record.facts[ACCOUNTING_CLUSTER],
                            newer->facts[ACCOUNTING_CLUSTER]))
            job->records.items[n_kept++] = *old;
    }
    job->records.count = n_kept;
}

void job_add_summary(struct index *index, struct job *job, struct job_summary summary,
                     const char *other_id)
{
    summary.frame = arena_copy(&index->memory, summary.frame, summary.size, 1);
    if (index_note_memory(index,
                          summary.frame && LIST_PUSH(&index->memory, job->summaries, summary)))
        link_ids(index, job, other_id);
}

void job_forget_source(struct job *job, uint64_t source)
{
    size_t n_records = 0, n_summaries = 0;
    for (size_t i = 0; i < job->records.count; i++)
        if (job->records.items[i].source != source)
            job->records.items[n_records++] = job->records.items[i];
    for (size_t i = 0; i < job->summaries.count; i++)
        if (job->summaries.items[i].source != source)
            job->summaries.items[n_summaries++] = job->summaries.items[i];
    job->records.count = n_records;
    job->summaries.count = n_summaries;
}

/* ---- Runs ---- */

uint64_t run_fingerprint(const struct run_record *run)
{
    const struct accounting_record *record = &run->accounting;
    uint64_t hash =
        hash_mix(hash_mix(samples_fingerprint(run), run_count_losses(run)), run->n_problems);
    hash = hash_mix(hash_mix(hash, (uint64_t)record->start), (uint64_t)record->end);
    hash = hash_mix(hash, record->hosts ? names_hash(record->hosts) : 0);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        hash = hash_mix(hash, record->facts[i] ? names_hash(record->facts[i]) : 0);
    for (size_t i = 0; i < run->info.n_hosts; i++)
        for (size_t j = 0; j < run->spans[i].n_files; j++)
            hash = hash_mix(hash, run->spans[i].files[j].file);
    return hash;
}

int job_open_run(struct index *index, struct js_archive *archive, const char *id, size_t number,
                 struct js_run **run)
{
    struct arena memory = {0};
    struct job job = job_fetch(index, id, &memory);
    for (size_t i = 0; i < job.runs.list.count; i++) {
        struct run_record *one = &job.runs.list.items[i];
        one->info.lost &= one->info.end >= index->manifest.pruned_before;
        if (one->info.pruned && !one->n_problems &&
            !rules_are_current(archive, one->summaries[SUMMARY_STORED].rules))
            index_note_memory(index,
                              run_warn(one, SUMMARIES_FOLDER,
                                       summary_too_old(id, "the metrics or rules changed", &memory),
                                       &memory));
    }
    int result = !index_is_good(index) ? -index->failure.code
                 : !number || number > job.runs.list.count
                     ? -ENOENT
                     : run_new(archive, &job.runs, number - 1, &memory, run, &index->cause);
    arena_free(&memory);
    if (!result && !archive->view.user)
        hosts_add_general_problems(index, &(*run)->problems);
    if (!result && !index_note_memory(index, !(*run)->problems.out_of_memory)) {
        js_run_unref(*run);
        *run = NULL;
        result = -index->failure.code;
    }
    index_note_memory(index, result != -ENOMEM);
    return result;
}
