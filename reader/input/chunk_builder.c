#include "reader/input/chunk_builder.h"

#include <errno.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"

enum {
    MOST_ROWS = 128,
    MOST_CELLS = 1 << 20,
    DEVICE_COST = 32 /* in cells */
};

#define NO_DEVICE UINT32_MAX

struct staged_device {
    const char *name;
    uint32_t tag;
    uint32_t namesake;          /* the next device with this name, or NO_DEVICE */
    uint32_t revision;          /* the last list of devices that it was in, from 1 */
    uint32_t starts[MOST_ROWS]; /* of its cells in each row, + 1; or 0 */
};

/* One of the input's tables, with its rows end to end. */
struct staged_table {
    struct block block; /* with no type until a row has been read */
    uint8_t read[MOST_ROWS];
    ARRAY(struct staged_device) devices;
    struct names names;
    ARRAY(uint32_t) of_name;      /* the first device of each */
    ARRAY(uint32_t) device_order; /* the device at each place in the latest row, or NO_DEVICE */
    unsigned revision, n_lineups;
    ARRAY(uint64_t) values;
    ARRAY(uint8_t) present;
    bool lacks_cells;
};

bool chunk_builder_has_room(const struct chunk_builder *builder, const struct input *input)
{
    return !builder->chunk ||
           (builder->chunk->samples.count < MOST_ROWS && builder->n_cells < MOST_CELLS &&
            builder->generation == input->generation);
}

static bool add_device(struct chunk_builder *builder, struct staged_table *table, const char *name,
                       uint32_t tag)
{
    builder->n_cells += DEVICE_COST;
    return ARRAY_PUSH(table->devices,
                      (struct staged_device){arena_strdup(&builder->chunk->memory, name), tag,
                                             .namesake = NO_DEVICE}) &&
           table->devices.items[table->devices.count - 1].name;
}

/* Most tables have one list of devices, so names are only looked up from the second on. */
static bool index_names(struct staged_table *table)
{
    for (size_t i = table->devices.count; i-- > 0;) {
        size_t n_before = table->names.list.count;
        ssize_t number = names_add(&table->names, table->devices.items[i].name);
        if (number < 0 || !ARRAY_RESERVE(table->of_name, n_before + 1))
            return false;
        if ((size_t)number < n_before)
            table->devices.items[i].namesake = table->of_name.items[number];
        table->of_name.items[number] = (uint32_t)i;
    }
    return true;
}

/* A name that is twice in one row is two devices. -1 if memory ran out. */
static ssize_t find_device(struct chunk_builder *builder, struct staged_table *table,
                           const char *name, uint32_t tag)
{
    uint32_t fresh = (uint32_t)table->devices.count;
    if (table->n_lineups > 1) {
        size_t n_before = table->names.list.count;
        ssize_t number = names_add(&table->names, name);
        if (number < 0 || !ARRAY_RESERVE(table->of_name, n_before + 1))
            return -1;
        uint32_t *link = &table->of_name.items[number];
        if ((size_t)number == n_before)
            *link = NO_DEVICE;
        for (; *link != NO_DEVICE; link = &table->devices.items[*link].namesake)
            if (table->devices.items[*link].revision != table->n_lineups)
                return *link;
        *link = fresh;
    }
    return add_device(builder, table, name, tag) ? (ssize_t)fresh : -1;
}

static bool line_up(struct chunk_builder *builder, struct staged_table *table,
                    const struct rec_rows *rows)
{
    const struct owner *owner = table->block.from_tacc ? NULL : builder->owner;
    if (!ARRAY_RESERVE(table->device_order, rows->devices.count) ||
        (++table->n_lineups == 2 && !index_names(table)))
        return false;
    table->revision = rows->revision;
    for (size_t i = 0; i < rows->devices.count; i++) {
        const char *name = rows->devices.items[i];
        uint32_t tag = device_tag(table->block.scope, name);
        table->device_order.items[i] = NO_DEVICE;
        if (owner && !owner_has(owner, table->block.scope, name, tag))
            continue;
        ssize_t device = find_device(builder, table, name, tag);
        if (device < 0)
            return false;
        table->devices.items[device].revision = table->n_lineups;
        table->device_order.items[i] = (uint32_t)device;
    }
    return true;
}

static bool start_table(struct chunk_builder *builder, struct staged_table *table,
                        const struct input *input, const struct rec_type *type)
{
    struct block *block = &table->block;
    block->from_tacc = header_is_tacc(input->sample->header);
    block->scope = block->from_tacc
                       ? SCOPE_NODE
                       : scope_of(type, catalog_type(builder->types, type->name), false);
    return (block->type = rec_type_copy(&builder->chunk->memory, type));
}

/* Copies the places from `first` to `end` of a row. */
static bool stage_cells(struct staged_table *table, const struct rec_rows *rows, size_t first,
                        size_t end, size_t row)
{
    size_t n_keys = rows->type->n_keys, count = (end - first) * n_keys, at = table->values.count;
    const uint8_t *present = rows->present.items + first * n_keys;
    if (!ARRAY_RESERVE(table->values, at + count) || !ARRAY_RESERVE(table->present, at + count))
        return false;
    memcpy(table->values.items + at, rows->values.items + first * n_keys, count * sizeof(uint64_t));
    memcpy(table->present.items + at, present, count);
    table->lacks_cells |= memchr(present, 0, count) || memchr(present, REC_AFTER_UNKNOWN, count);
    for (size_t i = first; i < end; i++, at += n_keys)
        table->devices.items[table->device_order.items[i]].starts[row] = (uint32_t)at + 1;
    table->values.count = at;
    return true;
}

static bool stage_row(struct chunk_builder *builder, struct staged_table *table,
                      const struct input *input, const struct rec_rows *rows, size_t row)
{
    if ((!table->block.type && !start_table(builder, table, input, rows->type)) ||
        ((!table->n_lineups || table->revision != rows->revision) &&
         !line_up(builder, table, rows)))
        return false;
    size_t n_before = table->values.count;
    table->read[row] = 1;
    for (size_t first = 0, end = 0; first < rows->devices.count; first = ++end) {
        while (end < rows->devices.count && table->device_order.items[end] != NO_DEVICE)
            end++;
        if (end > first && !stage_cells(table, rows, first, end, row))
            return false;
    }
    builder->n_cells += table->values.count - n_before;
    return true;
}

int chunk_builder_add(struct chunk_builder *builder, struct input *input,
                      const struct problems *problems)
{
    const struct rec_sample *sample = input->sample;
    if (!builder->chunk && !(builder->chunk = chunk_new()))
        return -ENOMEM;
    struct chunk *chunk = builder->chunk;
    size_t row = chunk->samples.count, n_complaints = input->n_complaints;
    builder->generation = input->generation;
    chunk->offset = input->offset;
    if (problems)
        problems_append(&chunk->problems, problems);
    input->n_complaints = 0; /* each job has its own allowance of them */
    bool good = (builder->type && !*builder->type) ||
                input_values(input, builder->type, &chunk->problems) == 0;
    input->n_complaints = n_complaints;
    good = good && chunk_place_problems(chunk, (uint32_t)row) &&
           ARRAY_RESERVE(builder->tables, sample->n_tables);
    for (; good && builder->tables.count < sample->n_tables; builder->tables.count++)
        good = chunk_note_type(chunk, sample->tables[builder->tables.count]->type);
    good = good && chunk_add_sample(chunk, input->at, sample);
    for (size_t i = 0; good && i < sample->n_tables; i++) {
        if (!sample->tables[i]->read || !rec_rows_cells(sample->tables[i]))
            continue;
        good = stage_row(builder, &builder->tables.items[i], input, sample->tables[i], row);
        chunk->samples.items[row].n_types++;
    }
    return good ? 0 : -ENOMEM;
}

/* Leaves *kept NULL if all rows are 1. */
static bool keep_rows(struct arena *memory, const uint8_t *rows, size_t n_rows,
                      const uint8_t **kept)
{
    bool are_all_one = rows[0] == 1 && memcmp(rows, rows + 1, n_rows - 1) == 0;
    *kept = are_all_one ? NULL : arena_copy(memory, rows, n_rows, 1);
    return are_all_one || *kept;
}

static bool make_columns(struct chunk *chunk, const struct staged_table *table,
                         const struct staged_device *staged, struct block_device *device,
                         struct packed_column *columns)
{
    size_t n_rows = chunk->samples.count, n_keys = table->block.type->n_keys;
    uint32_t starts[MOST_ROWS], any = 0;
    uint8_t listed[MOST_ROWS] = {0}, present[MOST_ROWS] = {0};
    for (size_t row = 0; !any; row++)
        any = staged->starts[row];
    for (size_t row = 0; row < n_rows; row++) {
        listed[row] = staged->starts[row] != 0;
        starts[row] = (listed[row] ? staged->starts[row] : any) - 1;
    }
    *device = (struct block_device){staged->name, .tag = staged->tag};
    if (!keep_rows(&chunk->memory, listed, n_rows, &device->listed))
        return false;
    uint64_t *room = NULL;
    for (size_t key = 0; key < n_keys; key++) {
        const uint64_t *values = table->values.items + key;
        uint64_t first = values[any - 1], differences = 0;
        if (!room && !(room = arena_take(&chunk->columns, n_rows, sizeof *room)))
            return false;
        for (size_t row = 0; row < n_rows; row++)
            differences |= (room[row] = values[starts[row]]) ^ first;
        columns[key] = (struct packed_column){differences ? room : NULL, device->listed, first};
        room = differences ? NULL : room;
        for (size_t row = 0; table->lacks_cells && row < n_rows; row++)
            present[row] = listed[row] ? table->present.items[starts[row] + key] : 0;
        if (table->lacks_cells && memcmp(present, listed, n_rows) != 0 &&
            !keep_rows(&chunk->columns, present, n_rows, &columns[key].present))
            return false;
    }
    return true;
}

static bool make_block(struct chunk *chunk, const struct staged_table *table)
{
    struct block block = table->block;
    size_t n_keys = block.type->n_keys, n_devices = block.n_devices = table->devices.count;
    struct block_device *devices = arena_take(&chunk->memory, n_devices, sizeof *devices);
    struct packed_column *columns =
        arena_take(&chunk->columns, n_devices * n_keys, sizeof *columns);
    block.devices = devices;
    block.columns = columns;
    bool good = devices && columns &&
                keep_rows(&chunk->memory, table->read, chunk->samples.count, &block.read);
    for (size_t i = 0; good && i < n_devices; i++)
        good =
            make_columns(chunk, table, &table->devices.items[i], &devices[i], columns + i * n_keys);
    return good && ARRAY_PUSH(chunk->blocks, block);
}

int chunk_builder_finish(struct chunk_builder *builder, struct chunk **chunk)
{
    bool good = true;
    for (size_t i = 0; i < builder->tables.count; i++) {
        struct staged_table *table = &builder->tables.items[i];
        good = good && (!table->block.type || make_block(builder->chunk, table));
        names_free(&table->names);
        memset(table->read, 0, sizeof table->read);
        table->block.type = NULL;
        table->devices.count = table->values.count = table->n_lineups = 0;
        table->lacks_cells = false;
    }
    if (!good)
        chunk_unref(builder->chunk);
    *chunk = good ? builder->chunk : NULL;
    builder->chunk = NULL;
    builder->tables.count = builder->n_cells = 0;
    return good ? 0 : -ENOMEM;
}

void chunk_builder_free(struct chunk_builder *builder)
{
    for (size_t i = 0; i < builder->tables.capacity; i++) {
        struct staged_table *table = &builder->tables.items[i];
        names_free(&table->names);
        free(table->devices.items);
        free(table->of_name.items);
        free(table->device_order.items);
        free(table->values.items);
        free(table->present.items);
    }
    free(builder->tables.items);
    chunk_unref(builder->chunk);
    *builder = (struct chunk_builder){builder->types, builder->type, .owner = builder->owner};
}
