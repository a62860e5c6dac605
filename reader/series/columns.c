#include "reader/series/columns.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/input/packed.h"

enum {
    FETCHED_AT_ONCE = 2 << 20,
    JOBS_LOOKED_AT = 4 /* to see whether a sample has several, unless they may share GPUs */
};

/* The table that is being decoded. */
struct decoding {
    const struct column_reader *reader;
    const struct row_range *row_range;
    struct packed_decoder *decoder;
    struct chunk *chunk;
    const struct packed_layout *layout;
    struct block block;
    size_t *places; /* of the block's devices among the table's */
    bool copies;    /* the wanted part of each column, and does not keep all of it */
};

static bool is_wanted(const struct column_reader *reader, const struct packed_table *table)
{
    const char *type = reader->wanted.type;
    return table->n_chunks && table->type->n_keys &&
           (!type || (*type && text_equal(type, table->type->name)));
}

static int fetch(struct column_reader *reader)
{
    struct ranges *ranges = &reader->file->ranges;
    ranges_forget(ranges);
    for (size_t size = 0; reader->n_fetched < reader->row_ranges.count && size < FETCHED_AT_ONCE;) {
        const struct packed_block *block = reader->row_ranges.items[reader->n_fetched++].block;
        for (size_t i = 0; i < block->n_tables; i++) {
            if (!is_wanted(reader, &block->tables[i]))
                continue;
            if (!ranges_want(ranges, block->tables[i].offset, block->tables[i].size))
                return -ENOMEM;
            size += block->tables[i].size;
        }
    }
    return ranges_fetch(ranges);
}

/* Replaces all of the table's rows with the range's, or with NULL if those are all 1. */
static bool keep_rows(const struct decoding *decoding, struct arena *memory, const uint8_t **rows)
{
    size_t first = decoding->row_range->first_row, count = decoding->row_range->count;
    if (*rows && is_whole(*rows + first, count))
        *rows = NULL;
    return !*rows || (*rows = arena_copy(memory, *rows + first, count, 1));
}

static bool keep_column(const struct decoding *decoding, struct packed_column *column)
{
    struct arena *memory = &decoding->chunk->columns;
    if (!keep_rows(decoding, memory, &column->present))
        return false;
    if (!column->values)
        return true;
    column->values += decoding->row_range->first_row;
    return !decoding->copies ||
           (column->values = arena_copy(memory, column->values, decoding->row_range->count,
                                        sizeof *column->values));
}

static int decode_keys(struct decoding *decoding)
{
    static const uint8_t absent[PACKED_MAX_ROWS];
    const char *only = decoding->reader->wanted.key;
    const struct known_schema *known = decoding->block.known;
    size_t n_keys = known->type->n_keys, n_devices = decoding->block.n_devices;
    struct packed_column *kept =
        arena_take(&decoding->chunk->columns, n_devices * n_keys, sizeof *kept);
    if (!(decoding->block.columns = kept))
        return -ENOMEM;
    for (size_t key = 0; key < n_keys; key++) {
        const struct packed_column *columns = NULL;
        bool is_needed =
            !only || schema_uses_controls(known) || meaning_serves(&known->keys[key].meaning, only);
        int result = is_needed ? packed_decode_key(decoding->decoder, key, &columns) : 0;
        if (result < 0)
            return result;
        for (size_t device = 0; device < n_devices; device++) {
            struct packed_column *column = &kept[device * n_keys + key];
            *column = is_needed ? columns[decoding->places[device]]
                                : (struct packed_column){.present = absent};
            if (is_needed && !keep_column(decoding, column))
                return -ENOMEM;
        }
    }
    return 0;
}

static bool choose_devices(struct decoding *decoding)
{
    const struct packed_layout *layout = decoding->layout;
    const struct row_range *row_range = decoding->row_range;
    const struct owner *owner = decoding->reader->owner;
    struct arena *memory = &decoding->chunk->memory;
    struct block *block = &decoding->block;
    struct block_device *devices = arena_take(memory, layout->n_devices, sizeof *devices);
    decoding->places = arena_take(&decoding->chunk->columns, layout->n_devices, sizeof(size_t));
    if (!(block->devices = devices) || !decoding->places)
        return false;
    for (size_t i = 0; i < layout->n_devices; i++) {
        struct block_device device = {layout->devices[i], packed_device_rows(decoding->decoder, i),
                                      device_tag(block->scope, layout->devices[i])};
        if (!any_row_set(device.listed, row_range->first_row, row_range->count) ||
            (owner && !owner_has(owner, block->scope, device.name, device.tag)))
            continue;
        if (!(device.name = arena_strdup(memory, device.name)) ||
            !keep_rows(decoding, memory, &device.listed))
            return false;
        decoding->places[block->n_devices] = i;
        devices[block->n_devices++] = device;
    }
    decoding->copies = 2 * row_range->count * block->n_devices < layout->n_rows * layout->n_devices;
    return true;
}

/* As by row, damage costs all of the table, since keys mean something together. */
static int decode_table(struct decoding *decoding, const struct packed_table *table)
{
    struct input *input = &decoding->reader->file->input;
    const struct row_range *row_range = decoding->row_range;
    struct chunk *chunk = decoding->chunk;
    packed_decoder_keep(decoding->decoder, &chunk->columns);
    int result = packed_decode_table(decoding->decoder, packed_input_file(input), row_range->block,
                                     table, true, input_complaints(input), &decoding->layout);
    if (result < 0)
        return result;
    uint8_t *read = arena_take(&chunk->columns, decoding->layout->n_rows, 1);
    if (!read)
        return -ENOMEM;
    for (size_t row = row_range->first_row; row < row_range->first_row + row_range->count; row++)
        read[row] = decoding->layout->lineups[row] && decoding->layout->lineups[row]->count;
    decoding->block.read = read;
    if (!any_row_set(read, row_range->first_row, row_range->count))
        return 0;
    if (!keep_rows(decoding, &chunk->memory, &decoding->block.read) || !choose_devices(decoding))
        return -ENOMEM;
    struct arena passing = {0};
    packed_decoder_keep(decoding->decoder, decoding->copies ? &passing : &chunk->columns);
    result = decode_keys(decoding);
    arena_free(&passing);
    for (size_t row = 0; !result && row < row_range->count; row++)
        chunk->samples.items[row].n_types += read[row_range->first_row + row];
    return result || ARRAY_PUSH(chunk->blocks, decoding->block) ? result : -ENOMEM;
}

/* The block's type is the schema cache's, so that the chunk outlasts the file. */
static bool describe_block(struct column_reader *reader, const struct packed_block *stored,
                           size_t place, struct chunk *chunk, struct block *block)
{
    struct block *latest = &reader->described.items[place];
    *block =
        (struct block){stored->tables[place].type, .from_tacc = header_is_tacc(stored->header)};
    if (latest->type == block->type && latest->from_tacc == block->from_tacc)
        *block = *latest;
    if (!(block->known = schema_cache_schema(reader->schema_cache, block, &chunk->memory)))
        return false;
    if (!block->from_tacc)
        block->scope = block->known->scope;
    if (block->known->schema_cache)
        *latest = *block;
    block->type = block->known->type;
    return true;
}

static bool add_samples(const struct column_reader *reader, const struct row_range *row_range,
                        struct chunk *chunk)
{
    struct input *input = &reader->file->input;
    const struct packed_file *file = packed_input_file(input);
    const struct packed_block *block = row_range->block;
    const char *type = reader->wanted.type;
    ARRAY(struct rec_job) jobs = {0};
    bool good = ARRAY_RESERVE(chunk->samples, row_range->count);
    input_note_header(input, block->header);
    for (size_t i = 0; good && i < block->n_tables; i++)
        good = chunk_note_type(chunk, block->tables[i].type);
    for (size_t row = 0; good && row < row_range->count; row++) {
        const struct packed_sample *stored = &block->samples[row_range->first_row + row];
        size_t n_jobs = chunk->has_gpus || stored->is_partial || stored->n_jobs < JOBS_LOOKED_AT
                            ? stored->n_jobs
                            : JOBS_LOOKED_AT;
        if (!(good = ARRAY_RESERVE(jobs, n_jobs + 1)))
            break;
        struct rec_sample sample = {
            block->header,          .jobs = jobs.items,         .n_jobs = n_jobs,
            .marks = stored->marks, .n_marks = stored->n_marks, .is_partial = stored->is_partial};
        if (!row || stored->job_list != stored[-1].job_list)
            packed_list_jobs(file, stored, jobs.items, n_jobs);
        good =
            chunk_add_sample(chunk, input_instant(input, stored->wall, stored->monotonic), &sample);
        if (!file->n_faults || (type && !*type))
            continue;
        input->n_complaints = 0;
        packed_input_replay(input, block->first_sample + row_range->first_row + row, type);
        good = good && chunk_place_problems(chunk, (uint32_t)row);
    }
    free(jobs.items);
    return good;
}

static int decode_tables(struct column_reader *reader, const struct row_range *row_range,
                         struct chunk *chunk)
{
    struct packed_decoder *decoder = reader->file->loader->decoder;
    const struct packed_block *block = row_range->block;
    int result = 0;
    reader->file->input.n_complaints = 0;
    packed_decoder_stop_after(decoder, row_range->first_row + row_range->count);
    for (size_t i = 0; i < block->n_tables && (!result || result == -EBADMSG); i++) {
        struct decoding decoding = {reader, row_range, decoder, .chunk = chunk};
        if (is_wanted(reader, &block->tables[i]))
            result = describe_block(reader, block, i, chunk, &decoding.block)
                         ? decode_table(&decoding, &block->tables[i])
                         : -ENOMEM;
    }
    packed_decoder_keep(decoder, NULL);
    packed_decoder_stop_after(decoder, 0);
    return result == -EBADMSG ? 0 : result;
}

int columns_read(struct column_reader *reader, struct chunk *chunk)
{
    struct sample_file *file = reader->file;
    const struct row_range *row_range = &reader->row_ranges.items[reader->next];
    if ((!file->loader->decoder && !(file->loader->decoder = packed_decoder_new())) ||
        !ARRAY_RESERVE(reader->described, row_range->block->n_tables))
        return -ENOMEM;
    int result = reader->next++ == reader->n_fetched ? fetch(reader) : 0;
    file->input.problems = &chunk->problems;
    if (!result)
        result = add_samples(reader, row_range, chunk) ? decode_tables(reader, row_range, chunk)
                                                       : -ENOMEM;
    file->input.problems = file->problems;
    return result || chunk_place_problems(chunk, EVERY_ROW) ? result : -ENOMEM;
}

void columns_free(struct column_reader *reader)
{
    free(reader->row_ranges.items);
    free(reader->described.items);
    *reader = (struct column_reader){0};
}
