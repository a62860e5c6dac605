/* Copies the samples of a survey into its table. */
#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/series/page_file.h"
#include "reader/series/survey.h"

/* What a slot of a device held last. */
struct slot_state {
    uint64_t word;
    int column;
    bool known;
};

struct filling {
    const struct survey *survey;
    struct js_table *table;
    size_t first_device;
    struct slot_state *slots; /* [stored device][slot] */
    const char **events;      /* each column's, as last seen */
    size_t *written_until; /* [device][key]: the end of the last piece that wrote columns there */
};

static void flag_devices(struct js_table *table, size_t row, const char *only_device, int only_key,
                         uint8_t flag)
{
    size_t first = only_key < 0 ? 0 : (size_t)only_key, n_times = table->info.n_times;
    size_t end = only_key < 0 ? table->info.n_keys : first + 1;
    for (size_t device = 0; device < table->info.n_devices; device++) {
        uint8_t *states = table->states + table_offset(table, device, 0) + row;
        if (!*only_device || text_equal(only_device, table->devices[device]))
            for (size_t key = first; key < end; key++)
                states[key * n_times] |= flag;
    }
}

static void flag_restarts(const struct survey *survey, struct js_table *table, size_t row)
{
    const struct kept_sample *const *samples = survey->timeline->samples.items,
                                    *sample = samples[row];
    if (instant_rebooted(samples[row - 1]->at, sample->at))
        flag_devices(table, row, "", -1, RAW_RESTARTED);
    for (size_t i = 0; i < sample->n_marks; i++) {
        const struct rec_mark *mark = &sample->marks[i];
        if (!text_equal(mark->kind, REC_MARK_PROGRAMMED))
            continue;
        if (text_equal(mark->subject, table->info.type))
            flag_devices(table, row, mark->text, -1, RAW_RESTARTED);
        else if (!*mark->subject && survey->layouts.count &&
                 survey->layouts.items[0].known->programmable)
            flag_devices(table, row, "", -1, RAW_PROGRAMMED);
    }
}

static void flag_new_events(struct filling *filling, const struct layout *layout, size_t row)
{
    for (size_t key = 0; key < layout->type->n_keys; key++) {
        int column = layout->columns[key];
        const char *event = rec_fact(layout->type->keys[key].facts, "event");
        if (column < 0 || !event)
            continue;
        if (filling->events[column] && !text_equal(filling->events[column], event))
            flag_devices(filling->table, row, "", column, RAW_REPROGRAMMED);
        filling->events[column] = event;
    }
}

/* The column that a slot feeds now. A change of word interrupts the old event and the new. */
static int follow_slot(struct filling *filling, struct layout *layout, size_t key, uint64_t word,
                       struct slot_state *slot, uint8_t *device_states)
{
    if (slot->known && slot->word == word)
        return slot->column;
    int column =
        layout_decode(layout, filling->survey->table, key, word); /* the survey has seen it */
    size_t n_times = filling->table->info.n_times;
    if (slot->known && slot->column != column) {
        if (slot->column >= 0)
            device_states[(size_t)slot->column * n_times] |= RAW_REPROGRAMMED;
        if (column >= 0)
            device_states[(size_t)column * n_times] |= RAW_REPROGRAMMED;
    }
    *slot = (struct slot_state){word, column, true};
    return column;
}

/* Its place among the table's devices, which is past their end if it is not one of them. */
static size_t position_of(const struct filling *filling, const struct placed_device *device)
{
    return filling->survey->position[device->number] - filling->first_device;
}

/* A failed read of TACC Stats gives a row of zeros, control words included. */
static bool is_failed_read(const struct block *block, size_t first_cell, size_t row)
{
    for (size_t cell = first_cell; cell < first_cell + block->type->n_keys; cell++)
        if (block_value(block, cell, row) || block_presence(block, cell, row) != 1)
            return false;
    return true;
}

/* Copies one row of a device whose control words cannot be taken as they are. */
static void fill_row(struct filling *filling, const struct piece *piece,
                     const struct placed_device *device, size_t step)
{
    struct js_table *table = filling->table;
    const struct block *block = piece->block;
    struct layout *layout = &filling->survey->layouts.items[piece->layout];
    const struct known_key *keys = layout->known->keys;
    size_t n_keys = layout->type->n_keys, first = device->place * n_keys;
    size_t row = piece->first_in_block + step;
    size_t offset = table_offset(table, position_of(filling, device), 0) + piece->first + step;
    struct slot_state *slots = filling->slots + (size_t)device->stored * MOST_SLOTS;
    uint64_t *values = table->values + offset;
    uint8_t *states = table->states + offset;
    bool failed = is_failed_read(block, first, row);
    for (size_t key = 0; key < n_keys; key++) {
        int column = layout->columns[key];
        if (keys[key].control >= 0) {
            struct slot_state *slot = &slots[keys[key].slot];
            size_t control = first + (size_t)keys[key].control;
            if (!failed && block_presence(block, control, row))
                column = follow_slot(filling, layout, key, block_value(block, control, row), slot,
                                     states);
            else
                column = slot->known ? slot->column : NO_COLUMN;
        }
        uint8_t presence = block_presence(block, first + key, row);
        size_t at = (size_t)column * table->info.n_times;
        /* What is present already is a repeated line, or an event in two slots. */
        if (column < 0 || !presence || states[at] & JS_PRESENT)
            continue;
        values[at] = block_value(block, first + key, row);
        states[at] |= (failed ? RAW_BAD_READ : JS_PRESENT) |
                      (presence == REC_AFTER_UNKNOWN ? RAW_REPROGRAMMED : 0);
    }
}

/* As fill_row would, for each of the piece's rows. */
static void merge_column(const struct piece *piece, size_t cell, uint64_t *values, uint8_t *states)
{
    for (size_t i = 0; i < piece->count; i++) {
        uint8_t presence = block_presence(piece->block, cell, piece->first_in_block + i);
        if (!presence || states[i] & JS_PRESENT)
            continue;
        values[i] = block_value(piece->block, cell, piece->first_in_block + i);
        states[i] |= JS_PRESENT | (presence == REC_AFTER_UNKNOWN ? RAW_REPROGRAMMED : 0);
    }
}

/* Gives a series the piece's rows of a cell, or leaves it flat while they all have one value. */
static void copy_column(struct filling *filling, const struct piece *piece, size_t cell,
                        size_t series)
{
    const struct packed_column *from = &piece->block->columns[cell];
    struct js_table *table = filling->table;
    uint64_t *values = table->values + series * table->info.n_times;
    uint8_t *states = table->states + series * table->info.n_times;
    size_t first = piece->first, until = filling->written_until[series];
    bool has_gaps = from->present && !is_whole(from->present + piece->first_in_block, piece->count);
    bool was_flat = table->flat[series];
    filling->written_until[series] = first + piece->count;
    table->flat[series] = !from->values && !has_gaps && until == first &&
                          (!first || (was_flat && *values == from->constant));
    if (table->flat[series]) {
        *values = from->constant;
        return;
    }
    if (was_flat)
        spell_out_flat(values, states, until);
    if (has_gaps || until > first) {
        merge_column(piece, cell, values + first, states + first);
        return;
    }
    if (from->values)
        memcpy(values + first, from->values + piece->first_in_block, piece->count * sizeof *values);
    else
        best_kernels()->fill(values + first, piece->count, from->constant);
    uint8_t flags = states[first]; /* no later row can have any yet */
    memset(states + first, JS_PRESENT, piece->count);
    states[first] |= flags;
}

/* Only counters that are flat to the end stay so. */
static void settle_flat_series(const struct filling *filling)
{
    struct js_table *table = filling->table;
    size_t n_times = table->info.n_times, series = 0;
    for (size_t device = 0; device < table->info.n_devices; device++) {
        for (size_t key = 0; key < table->info.n_keys; key++, series++) {
            size_t until = filling->written_until[series];
            if (table->flat[series] &&
                (until < n_times || table->columns.items[key].key.kind == JS_GAUGE)) {
                spell_out_flat(table->values + series * n_times, table->states + series * n_times,
                               until);
                table->flat[series] = false;
            }
        }
    }
}

static void fill_columns(struct filling *filling, const struct piece *piece,
                         const struct placed_device *device)
{
    struct js_table *table = filling->table;
    struct layout *layout = &filling->survey->layouts.items[piece->layout];
    const struct known_key *keys = layout->known->keys;
    size_t n_keys = layout->type->n_keys, first = device->place * n_keys;
    size_t position = position_of(filling, device);
    struct slot_state *slots = filling->slots + (size_t)device->stored * MOST_SLOTS;
    uint8_t *states = table->states + table_offset(table, position, 0) + piece->first;
    for (size_t key = 0; key < n_keys; key++) {
        int column = layout->columns[key];
        if (keys[key].control >= 0) {
            uint64_t word =
                block_value(piece->block, first + (size_t)keys[key].control, piece->first_in_block);
            column = follow_slot(filling, layout, key, word, &slots[keys[key].slot], states);
        }
        if (column >= 0)
            copy_column(filling, piece, first + key,
                        position * table->info.n_keys + (size_t)column);
    }
}

/* Whether each device's control words were read, and show that its rows are no failed reads. */
static bool has_sound_controls(const struct layout *layout, const struct piece *piece)
{
    size_t n_keys = layout->type->n_keys, row = piece->first_in_block;
    for (size_t device = 0; device < piece->block->n_devices; device++) {
        size_t first = device * n_keys;
        uint64_t any = 0;
        if (!any_row_set(piece->block->devices[device].listed, row, 1))
            continue;
        for (size_t key = 0; key < n_keys; key++) {
            if (layout->type->keys[key].kind != REC_CONTROL)
                continue;
            if (!block_presence(piece->block, first + key, row))
                return false;
            any |= block_value(piece->block, first + key, row);
        }
        if (!any)
            return false;
    }
    return true;
}

static bool is_filled(const struct filling *filling, const struct piece *piece, size_t device)
{
    return position_of(filling, &piece->devices[device]) < filling->table->info.n_devices &&
           any_row_set(piece->block->devices[piece->devices[device].place].listed,
                       piece->first_in_block, piece->count);
}

static void fill_piece(struct filling *filling, const struct piece *piece)
{
    const struct layout *layout = &filling->survey->layouts.items[piece->layout];
    const struct rec_type *type = layout->type, **stored = filling->table->stored + piece->first;
    const uint8_t *read = piece->block->read;
    for (size_t i = 0, count = piece->count; i < count; i++)
        stored[i] = !read || read[piece->first_in_block + i] ? type : NULL;
    bool by_rows = schema_uses_controls(layout->known) &&
                   (piece->repeats_slots || !has_sound_controls(layout, piece));
    for (size_t step = 0; step < (by_rows ? piece->count : 1); step++) {
        for (size_t device = 0; device < piece->n_devices; device++) {
            if (!is_filled(filling, piece, device))
                continue;
            if (by_rows)
                fill_row(filling, piece, &piece->devices[device], step);
            else
                fill_columns(filling, piece, &piece->devices[device]);
        }
    }
}

int fill_table(const struct survey *survey, struct js_table *table, size_t first_device)
{
    size_t n_series = table->info.n_devices * table->info.n_keys;
    struct arena *memory = &table->memory;
    struct filling filling = {
        survey,
        table,
        first_device,
        .slots = arena_alloc(memory, survey->stored_devices.list.count * MOST_SLOTS,
                             sizeof *filling.slots),
        .events = arena_alloc(memory, table->info.n_keys, sizeof *filling.events),
        .written_until = arena_alloc(memory, n_series, sizeof(size_t))};
    table->flat = arena_alloc(memory, n_series, sizeof *table->flat);
    if (!filling.slots || !filling.events || !filling.written_until || !table->flat)
        return -ENOMEM;
    for (size_t i = 0; i < survey->pieces.count; i++) {
        const struct piece *piece = &survey->pieces.items[i];
        if (!i || piece->layout != piece[-1].layout)
            flag_new_events(&filling, &survey->layouts.items[piece->layout], piece->first);
        fill_piece(&filling, piece);
        if (i % PIECES_BETWEEN_RELEASES == 0)
            page_file_release_pages(survey->timeline->page_file);
    }
    settle_flat_series(&filling);
    for (size_t i = 0; i < survey->timeline->restarts.count; i++)
        flag_restarts(survey, table, survey->timeline->restarts.items[i]);
    return 0;
}
