#include "reader/series/columns.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/input/packed.h"

/* From a row of an excerpt on, a table has this block; or none, if it has no shape. */
struct turn {
    size_t row;
    struct block block;
};

/* The table that is being decoded. */
struct decoding {
    const struct column_reader *reader;
    const struct excerpt *excerpt;
    struct packed_decoder *decoder;
    struct arena *memory;
    const struct packed_layout *layout;
    struct shape shape; /* with all its devices */
    struct packed_column *columns;
    bool copies; /* the excerpt's rows of each column, and does not keep all of it */
};

struct table_turns {
    ARRAY(struct turn) list;
    size_t next;
    const struct shape *latest; /* from excerpt to excerpt */
};

int columns_add_sample(struct column_reader *reader, const char *job)
{
    struct fragment *fragment = reader->fragment;
    size_t row, count = reader->excerpts.count;
    const struct packed_block *block = packed_input_place(reader->input, &row);
    struct excerpt *last = count ? &reader->excerpts.items[count - 1] : NULL;
    if (last && last->block == block && last->first_row + last->count == row)
        last->count++;
    else if (!ARRAY_RESERVE(fragment->samples, fragment->samples.count + block->n_samples - row) ||
             !ARRAY_PUSH(reader->excerpts,
                         (struct excerpt){block, row, 1, fragment->samples.count}))
        return -ENOMEM;
    if (packed_input_file(reader->input)->n_faults &&
        (!reader->wanted.type || *reader->wanted.type))
        packed_input_replay(reader->input, reader->wanted.type, &fragment->problems);
    return fragment_add_bare(fragment, reader->input, job);
}

static bool is_wanted(const struct column_reader *reader, const struct packed_table *table)
{
    const char *type = reader->wanted.type;
    return table->n_chunks && table->type->n_keys &&
           (!type || (*type && text_equal(type, table->type->name)));
}

static int fetch(const struct column_reader *reader, struct ranges *ranges)
{
    for (size_t i = 0; i < reader->excerpts.count; i++) {
        const struct packed_block *block = reader->excerpts.items[i].block;
        for (size_t j = 0;
             j < block->n_tables && (!i || block != reader->excerpts.items[i - 1].block); j++)
            if (is_wanted(reader, &block->tables[j]) &&
                !ranges_want(ranges, block->tables[j].offset, block->tables[j].size))
                return -ENOMEM;
    }
    return ranges_fetch(ranges);
}

static bool keep_column(const struct decoding *decoding, struct packed_column *column)
{
    size_t first = decoding->excerpt->first_row, count = decoding->excerpt->count;
    if (column->present && is_whole(column->present + first, count))
        column->present = NULL;
    if (column->present &&
        !(column->present = arena_copy(decoding->memory, column->present + first, count, 1)))
        return false;
    if (!column->values)
        return true;
    column->values += first;
    return !decoding->copies || (column->values = arena_copy(decoding->memory, column->values,
                                                             count, sizeof *column->values));
}

static int decode_key(const struct decoding *decoding, size_t key)
{
    const struct packed_column *columns;
    size_t n_keys = decoding->shape.type->n_keys;
    int result = packed_decode_key(decoding->decoder, key, &columns);
    for (size_t device = 0; !result && device < decoding->shape.n_devices; device++) {
        struct packed_column *column = &decoding->columns[device * n_keys + key];
        *column = columns[device];
        if (!keep_column(decoding, column))
            result = -ENOMEM;
    }
    return result;
}

static int decode_keys(struct decoding *decoding)
{
    static const uint8_t absent[PACKED_MAX_ROWS];
    const char *only = decoding->reader->wanted.key;
    size_t n_keys = decoding->shape.type->n_keys, n_devices = decoding->shape.n_devices;
    const struct known_schema *known = NULL;
    decoding->columns = arena_take(decoding->memory, n_devices * n_keys, sizeof *decoding->columns);
    if (!decoding->columns ||
        (only && !(known = schema_cache_schema(decoding->reader->schema_cache, &decoding->shape,
                                               decoding->memory))))
        return -ENOMEM;
    int result = 0;
    for (size_t key = 0; key < n_keys && !result; key++) {
        if (!known || schema_heeds_controls(known) ||
            meaning_serves(&known->keys[key].meaning, only))
            result = decode_key(decoding, key);
        else
            for (size_t device = 0; device < n_devices; device++)
                decoding->columns[device * n_keys + key] =
                    (struct packed_column){.present = absent};
    }
    return result;
}

static const struct shape *shape_of(const struct decoding *decoding,
                                    const struct packed_lineup *lineup, const struct shape *latest)
{
    const char *const *names = decoding->layout->devices;
    bool same = latest && latest->type == decoding->shape.type &&
                latest->from_tacc == decoding->shape.from_tacc &&
                latest->n_devices == lineup->count;
    for (size_t i = 0; same && i < lineup->count; i++)
        same = text_equal(latest->devices[i], names[lineup->devices[i]]);
    if (same)
        return latest;
    struct shape *shape = arena_copy(decoding->memory, &decoding->shape, 1, sizeof *shape);
    const char **devices = arena_alloc(decoding->memory, lineup->count, sizeof *devices);
    if (!shape || !devices)
        return NULL;
    for (size_t i = 0; i < lineup->count; i++)
        if (!(devices[i] = arena_strdup(decoding->memory, names[lineup->devices[i]])))
            return NULL;
    shape->devices = devices;
    shape->n_devices = lineup->count;
    return shape;
}

static bool make_block(const struct decoding *decoding, const struct packed_lineup *lineup,
                       struct table_turns *turns, struct block *block)
{
    size_t n_keys = decoding->shape.type->n_keys;
    block->shape = turns->latest = shape_of(decoding, lineup, turns->latest);
    block->columns = decoding->columns;
    if (decoding->layout->uniform)
        return block->shape;
    struct packed_column *columns =
        arena_take(decoding->memory, lineup->count * n_keys, sizeof *columns);
    for (size_t i = 0; columns && i < lineup->count; i++)
        memcpy(columns + i * n_keys, decoding->columns + lineup->devices[i] * n_keys,
               n_keys * sizeof *columns);
    block->columns = columns;
    return block->shape && columns;
}

/* A type that is read now and then comes back with the lineup that it had. */
static bool find_turns(const struct decoding *decoding, struct table_turns *turns)
{
    const struct packed_lineup *const *lineups =
        decoding->layout->lineups + decoding->excerpt->first_row;
    const struct packed_lineup *latest = NULL;
    struct block block = {0};
    for (size_t row = 0; row < (decoding->layout->uniform ? 1 : decoding->excerpt->count); row++) {
        if (row && lineups[row] == lineups[row - 1])
            continue;
        bool is_read = lineups[row] && lineups[row]->count;
        if (is_read && lineups[row] != latest &&
            !make_block(decoding, latest = lineups[row], turns, &block))
            return false;
        if (!ARRAY_PUSH(turns->list, (struct turn){row, is_read ? block : (struct block){0}}))
            return false;
    }
    return true;
}

/* As by row, damage costs all of the table, since keys mean something together. */
static int decode_table(struct decoding *decoding, const struct packed_table *table,
                        struct table_turns *turns)
{
    const struct input *input = decoding->reader->input;
    const struct packed_block *block = decoding->excerpt->block;
    int result =
        packed_decode_table(decoding->decoder, packed_input_file(input), block, table, true,
                            input_complaints(decoding->reader->input), &decoding->layout);
    if (!result) {
        decoding->shape =
            (struct shape){table->type, decoding->layout->devices, decoding->layout->n_devices,
                           header_is_tacc(block->header)};
        result = decode_keys(decoding);
    }
    if (!result && !find_turns(decoding, turns))
        result = -ENOMEM;
    return result == -EBADMSG ? 0 : result;
}

/* Samples share a list of blocks until one of the tables takes a turn. */
static bool share_blocks(struct fragment *fragment, const struct excerpt *excerpt,
                         struct table_turns *tables)
{
    size_t n_tables = excerpt->block->n_tables;
    for (size_t row = 0; row < excerpt->count;) {
        size_t end = excerpt->count, n_blocks = 0;
        struct block *blocks = arena_take(&fragment->memory, n_tables + 1, sizeof *blocks);
        if (!blocks)
            return false;
        for (struct table_turns *turns = tables; turns < tables + n_tables; turns++) {
            turns->next +=
                turns->next < turns->list.count && turns->list.items[turns->next].row == row;
            if (turns->next && turns->list.items[turns->next - 1].block.shape)
                blocks[n_blocks++] = turns->list.items[turns->next - 1].block;
            if (turns->next < turns->list.count && turns->list.items[turns->next].row < end)
                end = turns->list.items[turns->next].row;
        }
        for (; row < end; row++) {
            struct kept_sample *sample = &fragment->samples.items[excerpt->first_sample + row];
            sample->blocks = blocks;
            sample->n_blocks = n_blocks;
            sample->row = (uint32_t)row;
        }
    }
    return true;
}

static int decode_excerpt(const struct column_reader *reader, const struct excerpt *excerpt,
                          struct packed_decoder *decoder, struct table_turns *turns)
{
    const struct packed_block *block = excerpt->block;
    struct decoding decoding = {reader, excerpt, decoder, &reader->fragment->memory,
                                .copies = 2 * excerpt->count < block->n_samples};
    int result = 0;
    packed_decoder_keep(decoder, decoding.copies ? NULL : decoding.memory);
    packed_decoder_stop_after(decoder, excerpt->first_row + excerpt->count);
    for (size_t i = 0; i < block->n_tables && !result; i++) {
        turns[i].list.count = turns[i].next = 0;
        if (is_wanted(reader, &block->tables[i]))
            result = decode_table(&decoding, &block->tables[i], &turns[i]);
    }
    packed_decoder_keep(decoder, NULL);
    packed_decoder_stop_after(decoder, 0);
    return result < 0 || share_blocks(reader->fragment, excerpt, turns) ? result : -ENOMEM;
}

static int decode_all(const struct column_reader *reader, struct packed_decoder *decoder)
{
    ARRAY(struct table_turns) turns = {0};
    int result = 0;
    for (size_t i = 0; i < reader->excerpts.count && !result; i++) {
        const struct excerpt *excerpt = &reader->excerpts.items[i];
        result = ARRAY_RESERVE(turns, excerpt->block->n_tables)
                     ? decode_excerpt(reader, excerpt, decoder, turns.items)
                     : -ENOMEM;
    }
    for (size_t i = 0; i < turns.capacity; i++)
        free(turns.items[i].list.items);
    free(turns.items);
    return result;
}

int columns_finish(struct column_reader *reader, struct ranges *ranges, struct loader *loader)
{
    struct fragment *fragment = reader->fragment;
    if (!loader->decoder && !(loader->decoder = packed_decoder_new()))
        return -ENOMEM;
    reader->input->problems = &fragment->problems;
    int result = fetch(reader, ranges);
    if (!result)
        result = decode_all(reader, loader->decoder);
    fragment->file = packed_input_release(reader->input);
    return fragment->problems.out_of_memory ? -ENOMEM : result;
}
