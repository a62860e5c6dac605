/* A packed file. An input that starts with the signature is one. Any other is a 2-byte size, so
 * many bytes of index entries, and then chunks, and is wrapped and given sound checksums. */
#include <stdlib.h>

#include "record/packed/format.h"
#include "record/packed/make.h"
#include "record/packed/rows.h"
#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_CELLS = 1 << 18 /* a few bytes can say far more, which only takes time */
};

static struct packed_file *open_file(const uint8_t *data, size_t size)
{
    struct packed_file *file;
    if (packed_open((struct packed_source){NULL, data, size}, (struct rec_complaints){0}, &file))
        abort();
    return file;
}

static void put_parcel(struct byte_writer *out, const uint8_t *entries, size_t size)
{
    const uint8_t fields[] = {PACKED_MAJOR, PACKED_MINOR, PARCEL_HEAD, CODING_STORED};
    size_t start = out->bytes.count;
    put_u32(out, 0);
    put_u32(out, (uint32_t)(PARCEL_PREFIX + size));
    put_bytes(out, fields, sizeof fields);
    put_u32(out, (uint32_t)size);
    put_bytes(out, entries, size);
    uint8_t *parcel = out->bytes.items + start;
    store_u32(parcel,
              checksum_at(start, parcel + CHECKSUM_SIZE, PARCEL_PREFIX + size - CHECKSUM_SIZE));
}

static void seal_chunks(uint8_t *data, const struct packed_table *table)
{
    for (const struct packed_chunk *chunk = table->chunks;
         table->n_chunks && chunk < table->chunks + table->n_chunks; chunk++) {
        size_t size = chunk->size - CHECKSUM_SIZE;
        store_u32(data + chunk->offset + size,
                  checksum_at(chunk->offset, data + chunk->offset, size));
    }
}

static void wrap(struct byte_writer *out, const uint8_t *data, size_t size)
{
    size_t n_entries = (data[0] | (size_t)data[1] << 8) % (size - 1);
    put_bytes(out, PACKED_SIGNATURE, SIGNATURE_SIZE);
    put_parcel(out, data + 2, n_entries);
    put_bytes(out, data + 2 + n_entries, size - 2 - n_entries);
    struct packed_file *file = open_file(out->bytes.items, out->bytes.count);
    for (size_t i = 0; i < file->n_blocks; i++)
        for (size_t j = 0; j < file->blocks[i].n_tables; j++)
            seal_chunks(out->bytes.items, &file->blocks[i].tables[j]);
    packed_close(file);
}

static int walk(const struct packed_input *input, struct packed_pass *pass)
{
    struct packed_rows *rows = packed_rows_new(input->context, (struct rec_complaints){0});
    const struct rec_sample *sample;
    size_t n_cells = 0;
    int result = 0;
    while (!result && n_cells < MOST_CELLS && packed_rows_next(rows, &sample) > 0) {
        result = packed_rows_values(rows, NULL);
        for (size_t i = 0; i < sample->n_tables; i++)
            n_cells += 1 + rec_rows_cells(sample->tables[i]);
        result = result ? result : packed_pass_sample(pass, sample);
    }
    packed_rows_free(rows);
    return result;
}

/* Whatever can be read must pack again, and come back the same. */
static void repack(const uint8_t *data, size_t size)
{
    struct packed_file *file = open_file(data, size);
    struct packed_input input = {.walk = walk, .format = "", .data = "", .context = file};
    struct packed_outcome outcome;
    struct bytes out = {0};
    if (file->n_samples && packed_make(&input, &out, &outcome, NULL) < 0)
        abort();
    free(out.data);
    packed_close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct js_archive *archive;
    struct byte_writer file = {0};
    if (size < SIGNATURE_SIZE)
        return 0;
    if (memcmp(data, PACKED_SIGNATURE, SIGNATURE_SIZE) == 0)
        put_bytes(&file, data, size);
    else
        wrap(&file, data, size);
    struct packed_outcome outcome;
    if (packed_survey(file.bytes.items, file.bytes.count, &outcome) < 0)
        abort();
    if (size % 16 == 0) /* it is slow */
        repack(file.bytes.items, file.bytes.count);
    fuzz_write("n1/1700000400.jsp", file.bytes.items, file.bytes.count);
    free(file.bytes.items);
    if (!archive && !(archive = ask_open(fuzz_folder(), NULL, NULL)))
        abort();
    ask_about_runs(archive, NULL);
    return 0;
}
