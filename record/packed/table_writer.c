#include "record/packed/table_writer.h"

#include <stdlib.h>

#include "base/text.h"
#include "record/packed/bits.h"

enum {
    USUAL_CHUNK = 4096 /* bytes; more only for a single key */
};

/* A name that one row has twice is two devices. Numbers are from 1 here, and 0 is none. */
struct name_use {
    size_t first_device, last_device, last_lineup;
};

struct table_device {
    const char *name;
    size_t namesake;
};

static size_t lineup_start(const struct table_writer *table, size_t number)
{
    return number > 1 ? table->lineup_ends.items[number - 2] : 0;
}

static bool has_last_lineup(const struct table_writer *table, const struct rec_rows *rows)
{
    size_t start = lineup_start(table, table->lineup_ends.count);
    if (!table->lineup_ends.count || table->members.count - start != rows->devices.count)
        return false;
    for (size_t i = 0; i < rows->devices.count; i++)
        if (!text_equal(table->devices.items[table->members.items[start + i]].name,
                        rows->devices.items[i]))
            return false;
    return true;
}

size_t table_writer_cells_with(const struct table_writer *table, const struct rec_rows *rows)
{
    size_t n_devices = table->devices.count, n_keys = table->type->n_keys;
    if (rows->read && !has_last_lineup(table, rows))
        n_devices += rows->devices.count;
    return n_devices * (n_keys ? n_keys : 1) * (table->lineup_of_row.count + 1);
}

static bool add_member(struct table_writer *table, const char *name)
{
    ssize_t number = names_add(&table->names, name);
    if (number < 0 || !ARRAY_RESERVE(table->uses, table->names.list.count) ||
        !ARRAY_RESERVE(table->devices, table->devices.count + 1))
        return false;
    struct name_use *use = &table->uses.items[number];
    size_t lineup = table->lineup_ends.count + 1;
    size_t *device = use->last_lineup == lineup
                         ? &table->devices.items[use->last_device - 1].namesake
                         : &use->first_device;
    if (!*device) {
        table->devices.items[table->devices.count].name = table->names.list.items[number];
        *device = ++table->devices.count;
    }
    use->last_device = *device;
    use->last_lineup = lineup;
    return ARRAY_PUSH(table->members, (uint32_t)(*device - 1));
}

bool table_writer_add(struct table_writer *table, const struct rec_rows *rows)
{
    if (!rows->read)
        return ARRAY_PUSH(table->lineup_of_row, 0);
    if (!has_last_lineup(table, rows)) {
        for (size_t i = 0; i < rows->devices.count; i++)
            if (!add_member(table, rows->devices.items[i]))
                return false;
        if (!ARRAY_PUSH(table->lineup_ends, table->members.count))
            return false;
    }
    size_t start = table->values.count, n_cells = rec_rows_cells(rows);
    if (!ARRAY_RESERVE(table->values, start + n_cells) ||
        !ARRAY_RESERVE(table->states, start + n_cells))
        return false;
    for (size_t i = 0; i < n_cells; i++) {
        uint8_t state = rows->present.items[i];
        table->values.items[start + i] = state ? rows->values.items[i] : 0;
        table->states.items[start + i] = state > REC_AFTER_UNKNOWN ? 1 : state;
    }
    table->values.count += n_cells;
    return ARRAY_PUSH(table->lineup_of_row, (uint32_t)table->lineup_ends.count);
}

static void write_layout(const struct table_writer *table, struct byte_writer *out)
{
    put_varint(out, table->devices.count);
    for (size_t i = 0; i < table->devices.count; i++)
        put_string(out, table->devices.items[i].name);
    put_varint(out, table->lineup_ends.count);
    const uint32_t *members = table->members.items, *lineups = table->lineup_of_row.items;
    for (size_t i = 0, at = 0; i < table->lineup_ends.count; i++) {
        size_t end = table->lineup_ends.items[i];
        put_varint(out, end - at);
        for (size_t start = at; start < end; start = at) {
            while (at < end && members[at] - members[start] == at - start)
                at++;
            put_varint(out, members[start]);
            put_varint(out, at - start);
        }
    }
    for (size_t row = 0, end = 0; row < table->lineup_of_row.count; row = end) {
        while (end < table->lineup_of_row.count && lineups[end] == lineups[row])
            end++;
        put_varint(out, lineups[row]);
        put_varint(out, end - row);
    }
}

static bool transpose(const struct table_writer *table, struct arena *memory,
                      struct column_table *columns)
{
    size_t n_keys = table->type->n_keys, n_devices = table->devices.count;
    size_t n_rows = table->lineup_of_row.count, n_cells = n_keys * n_devices * n_rows;
    uint64_t *values = arena_alloc(memory, n_cells, sizeof *values);
    uint8_t *states = arena_alloc(memory, n_cells, 1);
    uint8_t *listed = arena_alloc(memory, n_devices, n_rows);
    if (!values || !states || !listed)
        return false;
    for (size_t row = 0, from = 0; row < n_rows; row++) {
        size_t lineup = table->lineup_of_row.items[row];
        size_t end = lineup ? table->lineup_ends.items[lineup - 1] : 0;
        for (size_t i = lineup_start(table, lineup); i < end; i++) {
            size_t to = table->members.items[i] * n_rows + row;
            listed[to] = 1;
            for (size_t key = 0; key < n_keys; key++, from++, to += n_devices * n_rows) {
                values[to] = table->values.items[from];
                states[to] = table->states.items[from];
            }
        }
    }
    *columns = (struct column_table){n_keys, n_devices, n_rows, values, states, listed};
    return true;
}

/* `bounds` has the start of each key's section, and then the end of the last. */
static void write_chunks(const struct table_writer *table, const uint8_t *sections,
                         const size_t *bounds, struct written_chunks *chunks,
                         struct byte_writer *entry)
{
    struct byte_writer *out = &chunks->out, list = {0};
    size_t n_keys = table->type->n_keys, n_chunks = 0;
    for (size_t key = 0; !n_chunks || key < n_keys; n_chunks++) {
        size_t start = out->bytes.count, first = key;
        if (!n_chunks)
            write_layout(table, out);
        struct bit_writer sizes = {.out = out};
        for (; key < n_keys; key++) {
            if ((key > first || !n_chunks) && bounds[key + 1] - bounds[first] > USUAL_CHUNK)
                break;
            put_count(&sizes, bounds[key + 1] - bounds[key] + 1);
        }
        finish_bits(&sizes);
        if (bounds[key] > bounds[first])
            put_bytes(out, sections + bounds[first], bounds[key] - bounds[first]);
        put_u32(out, 0);
        out->out_of_memory |= !ARRAY_PUSH(chunks->ends, out->bytes.count);
        put_varint(&list, key - first);
        put_varint(&list, out->bytes.count - start);
    }
    put_varint(entry, n_chunks);
    move_bytes(entry, &list);
    free(list.bytes.items);
}

bool table_writer_write(const struct table_writer *table, struct key_encoder *encoder,
                        struct written_chunks *chunks, struct byte_writer *entry)
{
    put_varint(entry, table->type_number);
    if (!table->lineup_ends.count) {
        put_varint(entry, 0);
        return true;
    }
    struct arena memory = {0};
    struct column_table columns;
    struct byte_writer sections = {0};
    size_t *bounds = arena_alloc(&memory, table->type->n_keys + 1, sizeof *bounds);
    bool ok = bounds && transpose(table, &memory, &columns);
    for (size_t key = 0; ok && key < table->type->n_keys; key++) {
        encode_key(encoder, &columns, key, &sections);
        bounds[key + 1] = sections.bytes.count;
        ok = !sections.out_of_memory;
    }
    if (ok)
        write_chunks(table, sections.bytes.items, bounds, chunks, entry);
    free(sections.bytes.items);
    arena_free(&memory);
    return ok && !chunks->out.out_of_memory;
}

void table_writer_free(struct table_writer *table)
{
    names_free(&table->names);
    free(table->uses.items);
    free(table->devices.items);
    free(table->members.items);
    free(table->lineup_ends.items);
    free(table->lineup_of_row.items);
    free(table->values.items);
    free(table->states.items);
    *table = (struct table_writer){0};
}
