/* Fetches and checks a table's chunks, and reads its layout. */
#include "record/packed/decoder.h"

#include <errno.h>
#include <stdlib.h>

#include "record/packed/format.h"

struct packed_decoder *packed_decoder_new(void)
{
    struct packed_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    memset(decoder, 0, offsetof(struct packed_decoder, codes)); /* a code is built when needed */
    decoder->kernel = kernel_best();
    return decoder;
}

void packed_decoder_free(struct packed_decoder *decoder)
{
    if (!decoder)
        return;
    arena_free(&decoder->memory);
    free(decoder->bytes.start);
    free(decoder->columns.start);
    free(decoder->values.start);
    free(decoder);
}

void packed_decoder_use(struct packed_decoder *decoder, column_kernel *kernel)
{
    decoder->kernel = kernel;
}

void packed_decoder_keep(struct packed_decoder *decoder, struct arena *memory)
{
    decoder->keeper = memory;
}

void packed_decoder_stop_after(struct packed_decoder *decoder, size_t n_rows)
{
    decoder->n_needed_rows = n_rows;
}

static bool make_room(struct room *room, size_t size)
{
    if (room->start && size <= room->size)
        return true;
    size += size / 2 + 1;
    free(room->start);
    *room = (struct room){malloc(size), size};
    return room->start;
}

static int report_damage(struct packed_decoder *decoder, size_t chunk, const char *how)
{
    if (!decoder->complained)
        rec_complain(&decoder->complaints, REC_DAMAGED, decoder->table->chunks[chunk].offset,
                     "a chunk %s; values of %s are lost for %zu samples", how,
                     decoder->table->type->name, decoder->layout.n_rows);
    decoder->complained = true;
    return -EBADMSG;
}

static void read_lineup(struct byte_reader *in, size_t n_devices, struct packed_lineup *lineup)
{
    size_t count = get_varint(in, n_devices);
    uint32_t *devices = arena_alloc(in->memory, count, sizeof *devices);
    if (!devices)
        in->failure = -ENOMEM;
    for (size_t filled = 0; devices && filled < count && !in->failure;) {
        size_t start = get_varint(in, n_devices), length = get_varint(in, n_devices - start);
        require(in, length && length <= count - filled);
        for (size_t i = 0; i < length && !in->failure; i++)
            devices[filled++] = (uint32_t)(start + i);
    }
    *lineup = (struct packed_lineup){devices, count};
}

static bool is_uniform(const struct packed_layout *layout)
{
    const struct packed_lineup *lineup = layout->lineups[0];
    if (!lineup || lineup->count != layout->n_devices)
        return false;
    for (size_t i = 0; i < lineup->count; i++)
        if (lineup->devices[i] != i)
            return false;
    for (size_t row = 1; row < layout->n_rows; row++)
        if (layout->lineups[row] != lineup)
            return false;
    return true;
}

static int find_device_presence(struct packed_decoder *decoder)
{
    const struct packed_layout *layout = &decoder->layout;
    struct presence *presence = arena_alloc(&decoder->memory, layout->n_devices, sizeof *presence);
    uint8_t *states = arena_alloc(&decoder->memory, layout->n_devices, layout->n_rows);
    if (!presence || !states)
        return -ENOMEM;
    for (size_t row = 0; row < layout->n_rows; row++) {
        for (size_t i = 0; layout->lineups[row] && i < layout->lineups[row]->count; i++) {
            size_t device = layout->lineups[row]->devices[i];
            if (states[device * layout->n_rows + row]++)
                return -EBADMSG;
            presence[device].count++;
        }
    }
    for (size_t i = 0; i < layout->n_devices; i++)
        if (presence[i].count < layout->n_rows)
            presence[i].states = states + i * layout->n_rows;
    decoder->device_presence = presence;
    return 0;
}

static int read_layout(struct packed_decoder *decoder, struct byte_reader *in)
{
    struct packed_layout *layout = &decoder->layout;
    size_t n_keys = decoder->table->type->n_keys, n_rows = layout->n_rows, n_lineups;
    const char **devices = get_list(in, PACKED_MAX_CELLS / n_rows / (n_keys ? n_keys : 1),
                                    sizeof *devices, &layout->n_devices);
    for (size_t i = 0; i < layout->n_devices; i++)
        devices[i] = get_string(in, REC_MAX_NAME);
    struct packed_lineup *lineups = get_list(in, n_rows, sizeof *lineups, &n_lineups);
    for (size_t i = 0; i < n_lineups; i++) {
        read_lineup(in, layout->n_devices, &lineups[i]);
        require(in, lineups[i].count <= REC_MAX_DEVICES);
    }
    const struct packed_lineup **of_row = arena_alloc(in->memory, n_rows, sizeof(void *));
    if (!of_row)
        return -ENOMEM;
    for (size_t row = 0; row < n_rows && !in->failure;) {
        size_t number = get_varint(in, n_lineups), length = get_varint(in, n_rows - row);
        require(in, length);
        for (size_t end = row + length; row < end; row++)
            of_row[row] = number ? &lineups[number - 1] : NULL;
    }
    if (in->failure)
        return in->failure;
    layout->devices = devices;
    layout->lineups = of_row;
    layout->uniform = is_uniform(layout);
    return layout->uniform ? 0 : find_device_presence(decoder);
}

static int find_sections(struct packed_decoder *decoder, size_t chunk, const uint8_t *start,
                         const uint8_t *end)
{
    const struct packed_chunk *chunks = decoder->table->chunks;
    size_t first_key = chunk ? chunks[chunk - 1].end_key : 0, end_key = chunks[chunk].end_key;
    struct bit_reader in = {start, 0, 8 * (size_t)(end - start)};
    for (size_t key = first_key; key < end_key && in.at <= in.end; key++)
        decoder->keys[key].size = get_count(&in) - 1;
    if (in.at > in.end)
        return -EBADMSG;
    start += (in.at + 7) / 8;
    for (size_t key = first_key; key < end_key; key++) {
        if (decoder->keys[key].size > (size_t)(end - start))
            return -EBADMSG;
        decoder->keys[key].data = start;
        start += decoder->keys[key].size;
    }
    return 0;
}

static int open_chunk(struct packed_decoder *decoder, size_t number)
{
    if (decoder->chunks[number] != UNTOUCHED)
        return decoder->chunks[number] == SOUND ? 0 : -EBADMSG;
    const struct packed_chunk *chunk = &decoder->table->chunks[number];
    uint8_t *data = (uint8_t *)decoder->bytes.start + (chunk->offset - decoder->table->offset);
    int result =
        decoder->whole ? 0 : packed_read(&decoder->file->source, chunk->offset, chunk->size, data);
    if (result < 0)
        return result;
    decoder->chunks[number] = BROKEN;
    size_t size = chunk->size - CHECKSUM_SIZE;
    if (load_u32(data + size) != checksum_at(chunk->offset, data, size))
        return report_damage(decoder, number, "fails its checksum");
    struct byte_reader in = {data, data + size, &decoder->memory, 0};
    if (!number)
        result = read_layout(decoder, &in);
    if (!result)
        result = find_sections(decoder, number, in.at, in.end);
    if (result == -EBADMSG)
        return report_damage(decoder, number, "is malformed, or past a limit");
    decoder->chunks[number] = result ? UNTOUCHED : SOUND;
    return result;
}

static int start_table(struct packed_decoder *decoder)
{
    const struct packed_table *table = decoder->table;
    arena_reset(&decoder->memory);
    decoder->keys = arena_alloc(&decoder->memory, table->type->n_keys, sizeof *decoder->keys);
    decoder->chunks = arena_alloc(&decoder->memory, table->n_chunks, sizeof *decoder->chunks);
    if (!decoder->keys || !decoder->chunks || !make_room(&decoder->bytes, table->size + READ_SLACK))
        return -ENOMEM;
    for (size_t chunk = 0, key = 0; chunk < table->n_chunks; chunk++)
        for (; key < table->chunks[chunk].end_key; key++)
            decoder->keys[key].chunk = chunk;
    if (!decoder->whole)
        return 0;
    return packed_read(&decoder->file->source, table->offset, table->size, decoder->bytes.start);
}

int packed_decode_table(struct packed_decoder *decoder, const struct packed_file *file,
                        const struct packed_block *block, const struct packed_table *table,
                        bool whole, struct rec_complaints complaints,
                        const struct packed_layout **layout)
{
    decoder->file = file;
    decoder->table = table;
    decoder->whole = whole;
    decoder->complaints = complaints;
    decoder->complained = false;
    decoder->layout = (struct packed_layout){.n_rows = block->n_samples};
    decoder->device_presence = NULL;
    decoder->n_values = 0;
    int result = table->n_chunks ? start_table(decoder) : -EINVAL;
    if (result < 0 || (result = open_chunk(decoder, 0)) < 0)
        return result;
    size_t n_columns = table->type->n_keys * decoder->layout.n_devices;
    size_t n_values = n_columns * (block->n_samples + COLUMN_SLACK);
    if (!make_room(&decoder->columns, n_columns * sizeof(struct packed_column)) ||
        (!decoder->keeper && !make_room(&decoder->values, n_values * sizeof(uint64_t))))
        return -ENOMEM;
    *layout = &decoder->layout;
    return 0;
}

const uint8_t *packed_device_rows(const struct packed_decoder *decoder, size_t device)
{
    return decoder->device_presence ? decoder->device_presence[device].states : NULL;
}

int decode_key(struct packed_decoder *decoder, size_t key, unsigned depth)
{
    struct key_section *section = &decoder->keys[key];
    if (section->progress != UNTOUCHED)
        return section->progress == SOUND ? 0 : -EBADMSG;
    int result = open_chunk(decoder, section->chunk);
    if (!result)
        result = depth < DEEPEST_CHAIN ? decode_section(decoder, key, depth) : -EBADMSG;
    /* Never twice, even after a failed read: there is room for each column once. */
    section->progress = result ? BROKEN : SOUND;
    if (result == -EBADMSG)
        return report_damage(decoder, section->chunk, "is malformed, or past a limit");
    return result;
}

int packed_decode_key(struct packed_decoder *decoder, size_t key,
                      const struct packed_column **columns)
{
    *columns = columns_of(decoder, key);
    return decode_key(decoder, key, 0);
}
