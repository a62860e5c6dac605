/* Cuts samples into blocks, and lays out the file. */
#include <errno.h>
#include <stdlib.h>

#include "record/packed/index_writer.h"
#include "record/packed/table_writer.h"
#include "record/packed/writer.h"

/* Longer blocks would be a little smaller, but a job's reader would fetch more of other jobs. */
enum {
    MOST_ROWS = 128,
    ROWS_BEFORE_A_JOB_ENDS_ONE = 64,
    MOST_BLOCK_CELLS = 1 << 20,
    /* Most columns have nothing in a partial sample, and each costs some bytes in every block. */
    MOST_ROWS_WITH_PARTIAL = 256,
    MOST_CELLS_WITH_PARTIAL = PACKED_MAX_CELLS,
    DEFLATE_LEVEL = 9,
    /* A stored footer opens faster. It may be this part of the file, and so large. */
    STORED_FOOTER_SHARE = 20,
    LARGEST_STORED_FOOTER = PACKED_FIRST_READ - 64
};

struct packed_writer {
    struct packed_sink sink;
    uint64_t offset;
    int failure;
    size_t n_samples, n_faults;
    size_t n_whole; /* of the samples of the block at hand */
    bool has_partial;
    struct index_writer index;
    struct byte_writer footer, parcel;
    ARRAY(struct table_writer) tables;
    struct written_chunks chunks;
    struct key_encoder *encoder;
    struct libdeflate_compressor *compressor;
};

static void fail(struct packed_writer *writer, int failure)
{
    if (!writer->failure)
        writer->failure = failure;
}

static int status(struct packed_writer *writer)
{
    const struct index_writer *index = &writer->index;
    if (index->out_of_memory || index->entries.out_of_memory || writer->footer.out_of_memory)
        fail(writer, -ENOMEM);
    if (writer->footer.bytes.count + index->entries.bytes.count + index->extras.bytes.count >
        PACKED_MAX_INDEX)
        fail(writer, -E2BIG);
    return writer->failure;
}

static void emit(struct packed_writer *writer, const void *data, size_t size)
{
    if (!status(writer) && size)
        fail(writer, writer->sink.write(writer->sink.context, data, size));
    writer->offset += size;
}

struct packed_writer *packed_writer_new(struct packed_sink sink, struct rec_facts origin)
{
    struct packed_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->sink = sink;
    writer->encoder = key_encoder_new();
    writer->compressor = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    put_fact_list(&writer->index.entry, origin);
    index_end_entry(&writer->index, ENTRY_ORIGIN);
    if (writer->encoder && writer->compressor && !status(writer))
        return writer;
    packed_writer_free(writer);
    return NULL;
}

static void drop_tables(struct packed_writer *writer)
{
    while (writer->tables.count)
        table_writer_free(&writer->tables.items[--writer->tables.count]);
}

void packed_writer_free(struct packed_writer *writer)
{
    if (!writer)
        return;
    drop_tables(writer);
    free(writer->tables.items);
    index_writer_free(&writer->index);
    free(writer->footer.bytes.items);
    free(writer->parcel.bytes.items);
    free(writer->chunks.out.bytes.items);
    free(writer->chunks.ends.items);
    key_encoder_free(writer->encoder);
    libdeflate_free_compressor(writer->compressor);
    free(writer);
}

/* Returns its size. */
static size_t write_parcel(struct packed_writer *writer, enum parcel_kind kind,
                           const struct byte_writer *entries, bool deflate)
{
    if (!writer->offset)
        emit(writer, PACKED_SIGNATURE, SIGNATURE_SIZE);
    size_t size = entries->bytes.count;
    if (status(writer) || !ARRAY_RESERVE(writer->parcel.bytes, PARCEL_PREFIX + size)) {
        fail(writer, -ENOMEM);
        return 0;
    }
    uint8_t *parcel = writer->parcel.bytes.items, *body = parcel + PARCEL_PREFIX;
    size_t deflated = deflate ? libdeflate_deflate_compress(writer->compressor,
                                                            entries->bytes.items, size, body, size)
                              : 0;
    if (!deflated)
        memcpy(body, entries->bytes.items, size);
    size_t total = PARCEL_PREFIX + (deflated ? deflated : size);
    store_u32(parcel + PARCEL_SIZE_AT, (uint32_t)total);
    parcel[PARCEL_MAJOR_AT] = writer->has_partial ? 2 : 1;
    parcel[PARCEL_MINOR_AT] = PACKED_MINOR;
    parcel[PARCEL_KIND_AT] = (uint8_t)kind;
    parcel[PARCEL_CODING_AT] = deflated ? CODING_DEFLATE : CODING_STORED;
    store_u32(parcel + PARCEL_INFLATED_AT, (uint32_t)size);
    store_u32(parcel, checksum_at(writer->offset, parcel + CHECKSUM_SIZE, total - CHECKSUM_SIZE));
    emit(writer, parcel, total);
    return total;
}

/* The footer repeats the head, behind an entry that says how much room the head takes. */
static void write_head(struct packed_writer *writer)
{
    struct index_writer *index = &writer->index;
    uint8_t gap[VARINT_MAX];
    size_t size = write_parcel(writer, PARCEL_HEAD, &index->entries, true);
    size_t length = (size_t)(varint_put(gap, size) - gap);
    put_varint(&writer->footer, ENTRY_GAP);
    put_varint(&writer->footer, length);
    put_bytes(&writer->footer, gap, length);
    move_bytes(&writer->footer, &index->entries);
}

static void write_block(struct packed_writer *writer)
{
    struct index_writer *index = &writer->index;
    struct written_chunks *chunks = &writer->chunks;
    chunks->out.bytes.count = chunks->ends.count = writer->n_whole = 0;
    index_start_block(index);
    put_varint(&index->entry, writer->tables.count);
    for (size_t i = 0; i < writer->tables.count && !writer->failure; i++)
        if (!table_writer_write(&writer->tables.items[i], writer->encoder, chunks, &index->entry))
            fail(writer, -ENOMEM);
    index_end_entry(index, ENTRY_BLOCK);
    drop_tables(writer);
    write_head(writer);
    for (size_t i = 0, start = 0; i < chunks->ends.count && !writer->failure; i++) {
        uint8_t *chunk = chunks->out.bytes.items + start;
        size_t size = chunks->ends.items[i] - start - CHECKSUM_SIZE;
        store_u32(chunk + size, checksum_at(writer->offset + start, chunk, size));
        start = chunks->ends.items[i];
    }
    emit(writer, chunks->out.bytes.items, chunks->out.bytes.count);
}

static bool fits_block(const struct packed_writer *writer, const struct rec_sample *sample)
{
    const struct index_writer *index = &writer->index;
    size_t n_rows = index->samples.count, n_cells = 0;
    if (writer->n_whole == MOST_ROWS || n_rows == MOST_ROWS_WITH_PARTIAL ||
        sample->n_tables != writer->tables.count || !index_has_header(index, sample->header) ||
        (writer->n_whole >= ROWS_BEFORE_A_JOB_ENDS_ONE && !index_has_jobs(index, sample)))
        return false;
    for (size_t i = 0; i < sample->n_tables; i++) {
        if (!rec_type_equal(writer->tables.items[i].type, sample->tables[i]->type))
            return false;
        n_cells += table_writer_cells_with(&writer->tables.items[i], sample->tables[i]);
    }
    return n_cells <= (n_rows > writer->n_whole ? MOST_CELLS_WITH_PARTIAL : MOST_BLOCK_CELLS);
}

static void start_block(struct packed_writer *writer, const struct rec_sample *sample)
{
    struct index_writer *index = &writer->index;
    if (!index_has_header(index, sample->header))
        index_add_header(index, sample->header);
    for (size_t i = 0; i < sample->n_tables && !writer->failure; i++) {
        ssize_t number = index_add_type(index, sample->tables[i]->type);
        if (number < 0 ||
            !ARRAY_PUSH(writer->tables, (struct table_writer){.type = index->types.items[number],
                                                              .type_number = (size_t)number}))
            fail(writer, -ENOMEM);
    }
}

static bool is_within_limits(const struct rec_sample *sample)
{
    for (size_t i = 0; i < sample->n_tables; i++)
        if (sample->tables[i]->type->n_keys > REC_MAX_KEYS)
            return false;
    return sample->n_tables <= REC_MAX_TYPES && sample->n_jobs <= REC_MAX_JOBS &&
           (uint64_t)sample->wall <= REC_MAX_TIME && (uint64_t)sample->monotonic <= REC_MAX_TIME;
}

int packed_writer_add(struct packed_writer *writer, const struct rec_sample *sample)
{
    if (!is_within_limits(sample) || writer->n_samples++ == PACKED_MAX_SAMPLES)
        fail(writer, -E2BIG);
    if (!status(writer) && writer->index.samples.count && !fits_block(writer, sample))
        write_block(writer);
    if (!status(writer) && !writer->index.samples.count)
        start_block(writer, sample);
    writer->has_partial |= sample->is_partial;
    writer->n_whole += !sample->is_partial;
    if (!status(writer))
        index_add_sample(&writer->index, sample);
    for (size_t i = 0; i < sample->n_tables && !writer->failure; i++)
        if (!table_writer_add(&writer->tables.items[i], sample->tables[i]))
            fail(writer, -ENOMEM);
    return status(writer);
}

int packed_writer_add_fault(struct packed_writer *writer, const struct packed_fault *fault)
{
    if (writer->n_faults++ < PACKED_MAX_FAULTS)
        index_add_fault(&writer->index, fault, writer->n_samples);
    return status(writer);
}

int packed_writer_finish(struct packed_writer *writer)
{
    if (status(writer))
        return writer->failure;
    if (writer->index.samples.count)
        write_block(writer);
    else
        write_head(writer);
    size_t size = writer->footer.bytes.count;
    bool deflate = size > LARGEST_STORED_FOOTER || size > writer->offset / STORED_FOOTER_SHARE;
    uint8_t trailer[TRAILER_SIZE];
    store_u32(trailer, (uint32_t)write_parcel(writer, PARCEL_FOOTER, &writer->footer, deflate));
    memcpy(trailer + 4, PACKED_SIGNATURE, SIGNATURE_SIZE);
    emit(writer, trailer, sizeof trailer);
    return status(writer);
}
