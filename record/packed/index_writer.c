#include "record/packed/index_writer.h"

#include <stdlib.h>

#include "base/text.h"

struct indexed_sample {
    int64_t wall, monotonic;
    unsigned flags;
    size_t extras_end;
};

struct indexed_job {
    struct rec_job job;
    size_t number;
};

void index_end_entry(struct index_writer *index, enum entry_kind kind)
{
    put_varint(&index->entries, kind);
    put_varint(&index->entries, index->entry.bytes.count);
    move_bytes(&index->entries, &index->entry);
}

bool index_has_header(const struct index_writer *index, const struct rec_header *header)
{
    return index->header.host && rec_header_equal(&index->header, header);
}

void index_add_header(struct index_writer *index, const struct rec_header *header)
{
    struct arena *memory = &index->header_memory;
    arena_reset(memory);
    struct rec_header copy = {.host = arena_strdup(memory, header->host),
                              .boot_id = arena_strdup(memory, header->boot_id),
                              .interval = header->interval};
    bool copied = copy.host && copy.boot_id && rec_facts_copy(memory, header->facts, &copy.facts);
    index->header = copied ? copy : (struct rec_header){0};
    index->out_of_memory |= !copied;
    put_header(&index->entry, header);
    index_end_entry(index, ENTRY_HEADER);
}

ssize_t index_add_type(struct index_writer *index, const struct rec_type *type)
{
    size_t count = index->types.count;
    for (size_t i = count; i > 0 && count - i < 2 * REC_MAX_TYPES; i--)
        if (rec_type_equal(index->types.items[i - 1], type))
            return (ssize_t)i - 1;
    const struct rec_type *copy = rec_type_copy(&index->memory, type);
    if (!copy || !ARRAY_PUSH(index->types, copy))
        return -1;
    put_type(&index->entry, type);
    index_end_entry(index, ENTRY_TYPE);
    return (ssize_t)count;
}

void index_add_fault(struct index_writer *index, const struct packed_fault *fault, size_t sample)
{
    put_varint(&index->entry, fault->fault);
    put_varint(&index->entry, sample);
    put_varint(&index->entry, fault->in_values);
    put_string(&index->entry, fault->type);
    put_string(&index->entry, fault->unit);
    put_varint(&index->entry, fault->position);
    put_string(&index->entry, fault->cause);
    index_end_entry(index, ENTRY_FAULT);
}

bool index_has_jobs(const struct index_writer *index, const struct rec_sample *sample)
{
    if (index->jobs.count != sample->n_jobs)
        return false;
    for (size_t i = 0; i < sample->n_jobs; i++)
        if (!rec_job_equal(&index->jobs.items[i].job, &sample->jobs[i]))
            return false;
    return true;
}

/* Jobs keep their order, so the search starts after the last one found. */
static size_t number_job(struct index_writer *index, const struct rec_job *job, size_t *next)
{
    for (size_t i = 0; i < index->jobs.count; i++) {
        size_t at = (*next + i) % index->jobs.count;
        if (rec_job_equal(&index->jobs.items[at].job, job)) {
            *next = at + 1;
            return index->jobs.items[at].number;
        }
    }
    put_string(&index->entry, job->id);
    put_fact_list(&index->entry, job->facts);
    index_end_entry(index, ENTRY_JOB);
    return index->n_jobs++;
}

static bool replace_jobs(struct index_writer *index, const struct rec_sample *sample)
{
    struct arena memory = {0};
    struct indexed_job *jobs = arena_alloc(&memory, sample->n_jobs, sizeof *jobs);
    bool ok = jobs && ARRAY_RESERVE(index->jobs, sample->n_jobs);
    put_varint(&index->extras, sample->n_jobs);
    for (size_t i = 0, next = 0; ok && i < sample->n_jobs; i++) {
        jobs[i].number = number_job(index, &sample->jobs[i], &next);
        jobs[i].job.id = arena_strdup(&memory, sample->jobs[i].id);
        ok = jobs[i].job.id && rec_facts_copy(&memory, sample->jobs[i].facts, &jobs[i].job.facts);
        put_varint(&index->extras, jobs[i].number);
    }
    arena_free(&index->jobs_memory);
    index->jobs_memory = memory;
    index->jobs.count = ok ? sample->n_jobs : 0;
    if (ok)
        memcpy(index->jobs.items, jobs, sample->n_jobs * sizeof *jobs);
    return ok;
}

/* It leaves the list that whole samples go by. */
static void add_partial_jobs(struct index_writer *index, const struct rec_sample *sample)
{
    put_varint(&index->extras, sample->n_jobs);
    for (size_t i = 0, next = 0; i < sample->n_jobs; i++)
        put_varint(&index->extras, number_job(index, &sample->jobs[i], &next));
}

void index_add_sample(struct index_writer *index, const struct rec_sample *sample)
{
    unsigned flags = sample->monotonic ? SAMPLE_HAS_MONOTONIC : 0;
    if (sample->is_partial) {
        flags |= SAMPLE_IS_PARTIAL | SAMPLE_HAS_JOBS;
        add_partial_jobs(index, sample);
    } else if (!index_has_jobs(index, sample)) {
        flags |= SAMPLE_HAS_JOBS;
        index->out_of_memory |= !replace_jobs(index, sample);
    }
    if (sample->n_marks) {
        flags |= SAMPLE_HAS_MARKS;
        put_varint(&index->extras, sample->n_marks);
    }
    for (size_t i = 0; i < sample->n_marks; i++) {
        put_string(&index->extras, sample->marks[i].kind);
        put_string(&index->extras, sample->marks[i].subject);
        put_string(&index->extras, sample->marks[i].text);
    }
    struct indexed_sample indexed = {sample->wall, sample->monotonic, flags,
                                     index->extras.bytes.count};
    index->out_of_memory |= !ARRAY_PUSH(index->samples, indexed) || index->extras.out_of_memory;
}

void index_start_block(struct index_writer *index)
{
    struct byte_writer *out = &index->entry;
    uint64_t unit = 0, ticks = 0, pace = 0, offset = 0;
    for (size_t i = 0; i < index->samples.count; i++)
        unit = common_divisor((uint64_t)index->samples.items[i].wall, unit);
    unit += !unit;
    put_varint(out, unit);
    put_varint(out, index->samples.count);
    for (size_t i = 0, start = 0; i < index->samples.count; i++) {
        const struct indexed_sample *sample = &index->samples.items[i];
        uint64_t rise = (uint64_t)sample->wall / unit - ticks;
        put_varint(out, sample->flags);
        put_varint(out, zigzag(rise - pace));
        ticks += rise;
        pace = i ? rise : 0;
        if (sample->monotonic) {
            put_varint(out, zigzag((uint64_t)(sample->monotonic - sample->wall) - offset));
            offset = (uint64_t)(sample->monotonic - sample->wall);
        }
        if (sample->extras_end > start)
            put_bytes(out, index->extras.bytes.items + start, sample->extras_end - start);
        start = sample->extras_end;
    }
    index->samples.count = index->extras.bytes.count = 0;
}

void index_writer_free(struct index_writer *index)
{
    free(index->entries.bytes.items);
    free(index->entry.bytes.items);
    free(index->extras.bytes.items);
    free(index->samples.items);
    free(index->types.items);
    free(index->jobs.items);
    arena_free(&index->memory);
    arena_free(&index->header_memory);
    arena_free(&index->jobs_memory);
}
