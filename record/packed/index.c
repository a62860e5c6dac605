#include "record/packed/index.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MOST_MEMORY = 4 * PACKED_MAX_INDEX, /* lists take more room than their bytes do */
    LARGEST_TABLE = 128 << 20           /* bytes; more than PACKED_MAX_CELLS random values take */
};

static void *make(struct byte_reader *in, size_t size)
{
    void *made = arena_alloc(in->memory, 1, size);
    if (!made)
        in->failure = -ENOMEM;
    return made;
}

static void read_header(struct packed_index *index, struct byte_reader *in)
{
    struct rec_header *header = make(in, sizeof *header);
    if (!header)
        return;
    get_header(in, header);
    require(in, *header->host);
    index->header = header;
}

static void read_type(struct packed_index *index, struct byte_reader *in)
{
    struct rec_type *type = make(in, sizeof *type);
    if (!type)
        return;
    get_type(in, type);
    if (!ARRAY_PUSH(index->types, type))
        in->failure = -ENOMEM;
}

static void read_job(struct packed_index *index, struct byte_reader *in)
{
    struct rec_job job = {.id = get_string(in, REC_MAX_NAME)};
    job.facts = get_fact_list(in);
    if (!ARRAY_PUSH(index->jobs, job))
        in->failure = -ENOMEM;
}

static void read_fault(struct packed_index *index, struct byte_reader *in)
{
    uint64_t kind = get_varint(in, UINT64_MAX);
    struct packed_fault fault = {.fault = kind > REC_ODD ? REC_DAMAGED : (enum rec_fault)kind};
    fault.sample = get_varint(in, PACKED_MAX_SAMPLES);
    fault.in_values = get_varint(in, 1);
    fault.type = get_string(in, REC_MAX_NAME);
    fault.unit = get_string(in, REC_MAX_NAME);
    fault.position = get_varint(in, UINT64_MAX);
    fault.cause = get_string(in, SIZE_MAX);
    size_t count = index->faults.count;
    require(in, count < PACKED_MAX_FAULTS &&
                    (!count || index->faults.items[count - 1].sample <= fault.sample));
    if (!in->failure && !ARRAY_PUSH(index->faults, fault))
        in->failure = -ENOMEM;
}

/* A shared host's lists would take hundreds of megabytes, so they are only checked here. */
static void read_job_list(struct packed_index *index, struct byte_reader *in,
                          struct packed_sample *sample)
{
    sample->n_jobs = (uint16_t)get_varint(in, REC_MAX_JOBS);
    sample->job_list = in->at;
    require(in, !sample->n_jobs || index->jobs.count);
    for (size_t i = 0; i < sample->n_jobs; i++)
        get_varint(in, index->jobs.count - 1);
    if (!sample->is_partial) {
        index->open_jobs = sample->job_list;
        index->n_open_jobs = sample->n_jobs;
    }
}

void packed_list_jobs(const struct packed_file *file, const struct packed_sample *sample,
                      struct rec_job *jobs, size_t count)
{
    const uint8_t *at = sample->job_list;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = 0;
        for (unsigned shift = 0; !shift || at[-1] >= 0x80; shift += 7)
            number |= (uint64_t)(*at++ & 0x7f) << shift;
        jobs[i] = file->jobs[number];
    }
}

static void read_marks(struct byte_reader *in, struct packed_sample *sample)
{
    size_t count;
    struct rec_mark *marks = get_list(in, UINT32_MAX, sizeof *marks, &count);
    for (size_t i = 0; i < count; i++) {
        marks[i].kind = get_string(in, REC_MAX_NAME);
        marks[i].subject = get_string(in, REC_MAX_NAME);
        marks[i].text = get_string(in, SIZE_MAX);
    }
    sample->marks = marks;
    sample->n_marks = (uint32_t)count;
}

static void read_samples(struct packed_index *index, struct byte_reader *in,
                         struct packed_block *block)
{
    uint64_t unit = get_varint(in, UINT64_MAX), ticks = 0, pace = 0, offset = 0;
    struct packed_sample *samples =
        get_list(in, PACKED_MAX_ROWS, sizeof *samples, &block->n_samples);
    require(in, block->n_samples && block->n_samples <= PACKED_MAX_SAMPLES - index->n_samples);
    for (size_t i = 0; i < block->n_samples && !in->failure; i++) {
        uint64_t flags = get_varint(in, 2 * SAMPLE_IS_PARTIAL - 1);
        uint64_t rise = pace + unzigzag(get_varint(in, UINT64_MAX));
        ticks += rise;
        pace = i ? rise : 0;
        uint64_t wall = ticks * unit, monotonic = 0;
        if (flags & SAMPLE_HAS_MONOTONIC)
            monotonic = wall + (offset += unzigzag(get_varint(in, UINT64_MAX)));
        if (wall > REC_MAX_TIME || monotonic > REC_MAX_TIME)
            require(in, false);
        samples[i] = (struct packed_sample){.wall = (int64_t)wall,
                                            .monotonic = (int64_t)monotonic,
                                            .job_list = index->open_jobs,
                                            .n_jobs = (uint16_t)index->n_open_jobs,
                                            .is_partial = flags & SAMPLE_IS_PARTIAL};
        if (flags & SAMPLE_HAS_JOBS)
            read_job_list(index, in, &samples[i]);
        if (flags & SAMPLE_HAS_MARKS)
            read_marks(in, &samples[i]);
    }
    block->samples = samples;
}

static void read_table(const struct packed_index *index, struct byte_reader *in,
                       struct packed_table *table)
{
    size_t number = get_varint(in, SIZE_MAX), end_key = 0;
    require(in, number < index->types.count);
    if (in->failure)
        return;
    table->type = index->types.items[number];
    size_t n_keys = table->type->n_keys;
    struct packed_chunk *chunks = get_list(in, n_keys + 1, sizeof *chunks, &table->n_chunks);
    for (size_t i = 0; i < table->n_chunks; i++) {
        end_key += get_varint(in, n_keys - end_key);
        uint32_t size = (uint32_t)get_varint(in, LARGEST_TABLE - table->size);
        require(in, size >= CHECKSUM_SIZE);
        chunks[i] = (struct packed_chunk){table->offset + table->size, size, (uint32_t)end_key};
        table->size += size;
    }
    require(in, !table->n_chunks || end_key == n_keys);
    table->chunks = chunks;
}

static void read_block(struct packed_index *index, struct byte_reader *in)
{
    struct packed_block block = {
        .header = index->header, .first_sample = index->n_samples, .offset = index->offset};
    require(in, block.header);
    read_samples(index, in, &block);
    struct packed_table *tables = get_list(in, REC_MAX_TYPES, sizeof *tables, &block.n_tables);
    for (size_t i = 0; i < block.n_tables; i++) {
        tables[i].offset = block.offset + block.size;
        read_table(index, in, &tables[i]);
        block.size += tables[i].size;
    }
    block.tables = tables;
    if (!in->failure && !ARRAY_PUSH(index->blocks, block))
        in->failure = -ENOMEM;
    if (in->failure)
        return;
    index->offset += block.size;
    index->n_samples += block.n_samples;
}

static void read_entry(struct packed_index *index, uint64_t kind, struct byte_reader *in)
{
    if (kind == ENTRY_ORIGIN)
        index->origin = get_fact_list(in);
    else if (kind == ENTRY_HEADER)
        read_header(index, in);
    else if (kind == ENTRY_TYPE)
        read_type(index, in);
    else if (kind == ENTRY_JOB)
        read_job(index, in);
    else if (kind == ENTRY_FAULT)
        read_fault(index, in);
    else if (kind == ENTRY_BLOCK)
        read_block(index, in);
    else if (kind == ENTRY_GAP)
        index->offset += get_varint(in, UINT32_MAX);
}

int index_read(struct packed_index *index, const uint8_t *entries, size_t size)
{
    struct byte_reader in = {entries, entries + size, &index->memory, 0};
    while (in.at < in.end) {
        uint64_t kind = get_varint(&in, UINT64_MAX), length = get_varint(&in, UINT64_MAX);
        if (in.failure || length > (size_t)(in.end - in.at))
            return -EBADMSG;
        struct byte_reader entry = {in.at, in.at + length, &index->memory, 0};
        read_entry(index, kind, &entry);
        require(&entry, index->memory.bytes <= MOST_MEMORY);
        if (entry.failure)
            return entry.failure;
        in.at = entry.end;
    }
    return 0;
}

void index_free(struct packed_index *index)
{
    free(index->blocks.items);
    free(index->faults.items);
    free(index->types.items);
    free(index->jobs.items);
    arena_free(&index->memory);
    *index = (struct packed_index){.offset = SIGNATURE_SIZE};
}
