#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/packed/rows.h"

/* One type, with its values for the whole of the current block. */
struct slot {
    struct rec_rows rows; /* first: the sample's tables point here */
    bool loaded;
    struct arena memory;
    const char **devices;
    struct packed_lineup *lineups; /* [row]; `devices` is NULL where the type was not read */
    const uint32_t *shown;         /* the lineup that `rows` has */
    size_t n_devices;
    uint64_t *values; /* [(row * n_devices + device) * n_keys + key] */
    uint8_t *states;
};

struct packed_rows {
    const struct packed_file *file;
    struct rec_complaints complaints;
    struct packed_decoder *decoder;
    const struct packed_block *block;
    size_t next_block, row;
    size_t n_cells; /* of the block, that are loaded */
    unsigned generation;
    bool has_values; /* some of the tables may be `read` */
    ARRAY(struct rec_rows *) tables;
    ARRAY(struct rec_job) jobs;
    const uint8_t *job_list; /* that they are from */
    struct rec_sample sample;
};

static struct slot *slot_at(const struct packed_rows *rows, size_t index)
{
    return (struct slot *)rows->tables.items[index];
}

struct packed_rows *packed_rows_new(const struct packed_file *file,
                                    struct rec_complaints complaints)
{
    struct packed_rows *rows = malloc(sizeof *rows);
    if (rows)
        *rows = (struct packed_rows){.file = file, .complaints = complaints};
    return rows;
}

static void drop_slots(struct packed_rows *rows)
{
    while (rows->tables.count) {
        struct slot *slot = slot_at(rows, --rows->tables.count);
        rec_rows_free(&slot->rows);
        arena_free(&slot->memory);
        free(slot);
    }
}

void packed_rows_free(struct packed_rows *rows)
{
    if (!rows)
        return;
    drop_slots(rows);
    free(rows->tables.items);
    free(rows->jobs.items);
    packed_decoder_free(rows->decoder);
    free(rows);
}

unsigned packed_rows_generation(const struct packed_rows *rows)
{
    return rows->generation;
}

static int enter_block(struct packed_rows *rows, const struct packed_block *block)
{
    bool same = rows->block && rows->block->header == block->header &&
                rows->tables.count == block->n_tables;
    for (size_t i = 0; same && i < block->n_tables; i++) {
        same = rows->tables.items[i]->type == block->tables[i].type;
        slot_at(rows, i)->loaded = false;
        arena_free(&slot_at(rows, i)->memory);
    }
    rows->block = block;
    rows->row = rows->n_cells = 0;
    if (same)
        return 0;
    rows->generation++;
    drop_slots(rows);
    for (size_t i = 0; i < block->n_tables; i++) {
        struct slot *slot = calloc(1, sizeof *slot);
        if (!slot || !ARRAY_PUSH(rows->tables, &slot->rows)) {
            free(slot);
            return -ENOMEM;
        }
        slot->rows.type = block->tables[i].type;
    }
    return 0;
}

int packed_rows_next(struct packed_rows *rows, const struct rec_sample **sample)
{
    if (rows->block && rows->row + 1 < rows->block->n_samples)
        rows->row++;
    else if (rows->next_block == rows->file->n_blocks)
        return 0;
    else if (enter_block(rows, &rows->file->blocks[rows->next_block++]) < 0)
        return -ENOMEM;
    const struct packed_sample *stored = &rows->block->samples[rows->row];
    if (stored->job_list != rows->job_list) {
        if (!ARRAY_RESERVE(rows->jobs, stored->n_jobs))
            return -ENOMEM;
        packed_list_jobs(rows->file, stored, rows->jobs.items, stored->n_jobs);
        rows->job_list = stored->job_list;
    }
    rows->sample = (struct rec_sample){.header = rows->block->header,
                                       .wall = stored->wall,
                                       .monotonic = stored->monotonic,
                                       .jobs = rows->jobs.items,
                                       .n_jobs = stored->n_jobs,
                                       .marks = stored->marks,
                                       .n_marks = stored->n_marks,
                                       .tables = rows->tables.items,
                                       .n_tables = rows->tables.count,
                                       .is_partial = stored->is_partial};
    for (size_t i = 0; rows->has_values && i < rows->tables.count; i++)
        rows->tables.items[i]->read = false;
    rows->has_values = false;
    *sample = &rows->sample;
    return 1;
}

static bool copy_layout(struct slot *slot, const struct packed_layout *layout)
{
    struct arena *memory = &slot->memory;
    size_t n_cells = layout->n_rows * layout->n_devices * slot->rows.type->n_keys;
    slot->n_devices = layout->n_devices;
    slot->devices = arena_alloc(memory, layout->n_devices, sizeof *slot->devices);
    slot->lineups = arena_alloc(memory, layout->n_rows, sizeof *slot->lineups);
    slot->values = arena_alloc(memory, n_cells, sizeof *slot->values);
    slot->states = arena_alloc(memory, n_cells, 1);
    if (!slot->devices || !slot->lineups || !slot->values || !slot->states)
        return false;
    memset(slot->states, 1, n_cells);
    for (size_t i = 0; i < layout->n_devices; i++)
        if (!(slot->devices[i] = arena_strdup(memory, layout->devices[i])))
            return false;
    for (size_t row = 0; row < layout->n_rows; row++) {
        const struct packed_lineup *lineup = layout->lineups[row];
        if (row && lineup == layout->lineups[row - 1]) {
            slot->lineups[row] = slot->lineups[row - 1];
        } else if (lineup) {
            uint32_t *copy = arena_alloc(memory, lineup->count + 1, sizeof *copy);
            if (!copy)
                return false;
            memcpy(copy, lineup->devices, lineup->count * sizeof *copy);
            slot->lineups[row] = (struct packed_lineup){copy, lineup->count};
        }
    }
    return true;
}

static void copy_key(struct slot *slot, size_t key, const struct packed_column *columns,
                     size_t n_rows)
{
    size_t n_keys = slot->rows.type->n_keys, stride = slot->n_devices * n_keys;
    for (size_t device = 0; device < slot->n_devices; device++) {
        struct packed_column column = columns[device];
        uint64_t *values = slot->values + device * n_keys + key;
        uint8_t *states = slot->states + device * n_keys + key;
        for (size_t row = 0; (column.values || column.constant) && row < n_rows; row++)
            values[row * stride] = column.values ? column.values[row] : column.constant;
        for (size_t row = 0; column.present && row < n_rows; row++)
            states[row * stride] = column.present[row];
    }
}

/* Constant columns take no room in the file, but do here. */
static bool has_room(struct packed_rows *rows, const struct packed_table *table,
                     const struct packed_layout *layout)
{
    size_t n_keys = table->type->n_keys;
    size_t n_cells = layout->n_rows * layout->n_devices * (n_keys ? n_keys : 1);
    if (n_cells > PACKED_MAX_BLOCK - rows->n_cells) {
        rec_complain(&rows->complaints, REC_UNSUPPORTED, table->offset,
                     "a block has over %d values; those of %s are left out", PACKED_MAX_BLOCK,
                     table->type->name);
        return false;
    }
    rows->n_cells += n_cells;
    return true;
}

/* The keys of a row mean something together, as a control word does with its counter: so it is
 * all of the table or none. */
static int load(struct packed_rows *rows, struct slot *slot, const struct packed_table *table)
{
    slot->lineups = NULL;
    slot->shown = NULL;
    if (!table->n_chunks)
        return 0;
    if (!rows->decoder && !(rows->decoder = packed_decoder_new()))
        return -ENOMEM;
    const struct packed_layout *layout;
    int result = packed_decode_table(rows->decoder, rows->file, rows->block, table, true,
                                     rows->complaints, &layout);
    if (!result && !has_room(rows, table, layout))
        return 0;
    if (!result && !copy_layout(slot, layout))
        result = -ENOMEM;
    for (size_t key = 0; !result && key < table->type->n_keys; key++) {
        const struct packed_column *columns;
        if ((result = packed_decode_key(rows->decoder, key, &columns)) == 0)
            copy_key(slot, key, columns, layout->n_rows);
    }
    if (result < 0)
        slot->lineups = NULL;
    return result == -EBADMSG ? 0 : result;
}

static int show_row(struct slot *slot, size_t row)
{
    const struct packed_lineup *lineup = &slot->lineups[row];
    if (slot->shown != lineup->devices) {
        rec_rows_begin(&slot->rows);
        for (size_t i = 0; i < lineup->count; i++) {
            const char *name = slot->devices[lineup->devices[i]];
            struct rec_row added;
            if (rec_rows_add(&slot->rows, name, strlen(name), &added) < 0)
                return -ENOMEM;
        }
        rec_rows_end(&slot->rows);
        slot->shown = lineup->devices;
    }
    size_t n_keys = slot->rows.type->n_keys;
    for (size_t i = 0; i < lineup->count; i++) {
        size_t from = (row * slot->n_devices + lineup->devices[i]) * n_keys;
        memcpy(slot->rows.values.items + i * n_keys, slot->values + from,
               n_keys * sizeof *slot->values);
        memcpy(slot->rows.present.items + i * n_keys, slot->states + from, n_keys);
    }
    slot->rows.read = true;
    return 0;
}

int packed_rows_values(struct packed_rows *rows, const char *type)
{
    rows->has_values = true;
    for (size_t i = 0; i < rows->tables.count; i++) {
        struct slot *slot = slot_at(rows, i);
        if (type && !text_equal(type, slot->rows.type->name))
            continue;
        int result = slot->loaded ? 0 : load(rows, slot, &rows->block->tables[i]);
        slot->loaded = !result;
        if (!result && slot->lineups && slot->lineups[rows->row].devices)
            result = show_row(slot, rows->row);
        if (result < 0)
            return result;
    }
    return 0;
}

static bool tables_match(const struct rec_rows *source, const struct rec_rows *packed)
{
    if (source->read != packed->read || !rec_type_equal(source->type, packed->type))
        return false;
    if (!source->read)
        return true;
    if (source->devices.count != packed->devices.count)
        return false;
    for (size_t i = 0; i < source->devices.count; i++)
        if (!text_equal(source->devices.items[i], packed->devices.items[i]))
            return false;
    for (size_t i = 0; i < rec_rows_cells(source); i++) {
        uint8_t state = source->present.items[i] > REC_AFTER_UNKNOWN ? 1 : source->present.items[i];
        if (state != packed->present.items[i] ||
            (state && source->values.items[i] != packed->values.items[i]))
            return false;
    }
    return true;
}

static bool samples_match(const struct rec_sample *a, const struct rec_sample *b)
{
    if (a->wall != b->wall || a->monotonic != b->monotonic || a->n_jobs != b->n_jobs ||
        a->n_marks != b->n_marks || a->n_tables != b->n_tables || a->is_partial != b->is_partial ||
        !rec_header_equal(a->header, b->header))
        return false;
    for (size_t i = 0; i < a->n_jobs; i++)
        if (!rec_job_equal(&a->jobs[i], &b->jobs[i]))
            return false;
    for (size_t i = 0; i < a->n_marks; i++)
        if (!text_equal(a->marks[i].kind, b->marks[i].kind) ||
            !text_equal(a->marks[i].subject, b->marks[i].subject) ||
            !text_equal(a->marks[i].text, b->marks[i].text))
            return false;
    for (size_t i = 0; i < a->n_tables; i++)
        if (!tables_match(a->tables[i], b->tables[i]))
            return false;
    return true;
}

int packed_rows_match(struct packed_rows *rows, const struct rec_sample *sample)
{
    const struct rec_sample *packed;
    int result = packed_rows_next(rows, &packed);
    if (result <= 0)
        return result;
    result = packed_rows_values(rows, NULL);
    return result < 0 ? result : samples_match(sample, packed);
}
