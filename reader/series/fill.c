/* Copies the samples of a survey into its table, by row or by column as they are stored. */
#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/series/survey.h"

/* What a slot of a device held last. */
struct slot_state {
    uint64_t word;
    int column;
    bool known;
};

struct filling {
    struct survey *survey;
    struct js_table *table;
    struct slot_state *slots; /* [stored device][slot] */
    const char **events;      /* each column's, as last seen */
    size_t *written_until; /* [device][key]: the end of the last piece that wrote columns there */
    ARRAY(uint64_t) row_values;
    ARRAY(uint8_t) row_present;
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

static void flag_restarts(const struct survey *survey, size_t row)
{
    struct js_table *table = survey->table;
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
    int column = layout_decode(layout, filling->table, key, word); /* the survey has seen it */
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

static bool all_zero(const uint64_t *values, size_t count)
{
    while (count && !values[count - 1])
        count--;
    return !count;
}

static size_t offset_of(const struct filling *filling, const struct feed *feed, size_t device)
{
    return table_offset(filling->table, filling->survey->position[feed->devices[device].number], 0);
}

static void fill_row(struct filling *filling, const struct feed *feed, const struct block *block,
                     size_t device, size_t row)
{
    struct js_table *table = filling->table;
    struct layout *layout = &filling->survey->layouts.items[feed->layout];
    const struct known_schema *known = layout->known;
    size_t n_keys = layout->type->n_keys, n_times = table->info.n_times, first = device * n_keys;
    const uint64_t *in = block->values + first;
    const uint8_t *present = block->present ? block->present + first : NULL;
    const int *columns = layout->columns;
    struct slot_state *slots = filling->slots + feed->devices[device].stored * MOST_SLOTS;
    uint64_t *values = table->values + offset_of(filling, feed, device) + row;
    uint8_t *states = table->states + offset_of(filling, feed, device) + row;
    if (!known->has_controls && !present) { /* most types, without the cases below */
        for (size_t key = 0; key < n_keys; key++) {
            size_t at = (size_t)columns[key] * n_times;
            if (columns[key] >= 0 && !(states[at] & JS_PRESENT)) {
                values[at] = in[key];
                states[at] |= JS_PRESENT;
            }
        }
        return;
    }
    /* A failed read gives a row of zeros, control words included. */
    bool failed = known->from_tacc && known->has_controls && !present && all_zero(in, n_keys);
    for (size_t key = 0; key < n_keys; key++) {
        int column = columns[key], control = known->keys[key].control;
        if (control >= 0) {
            struct slot_state *slot = &slots[known->keys[key].slot];
            if (!failed && (!present || present[control]))
                column = follow_slot(filling, layout, key, in[control], slot, states);
            else
                column = slot->known ? slot->column : NO_COLUMN;
        }
        if (column < 0 || (present && !present[key]))
            continue;
        size_t at = (size_t)column * n_times;
        if (states[at] & JS_PRESENT) /* a repeated line, or an event in two slots */
            continue;
        values[at] = in[key];
        states[at] |= failed ? RAW_BAD_READ : JS_PRESENT;
        if (present && present[key] == REC_AFTER_UNKNOWN)
            states[at] |= RAW_REPROGRAMMED;
    }
}

/* Takes one row out of a block's columns. */
static bool cut_row(struct filling *filling, const struct block *block, size_t row,
                    struct block *cut)
{
    size_t n_cells = block->shape->n_devices * block->shape->type->n_keys;
    if (!ARRAY_RESERVE(filling->row_values, n_cells) ||
        !ARRAY_RESERVE(filling->row_present, n_cells))
        return false;
    *cut = (struct block){.shape = block->shape, .values = filling->row_values.items};
    for (size_t cell = 0; cell < n_cells; cell++) {
        filling->row_values.items[cell] = block_value(block, cell, row);
        if ((filling->row_present.items[cell] = block_presence(block, cell, row)) != 1)
            cut->present = filling->row_present.items;
    }
    return true;
}

static bool fill_by_rows(struct filling *filling, const struct piece *piece)
{
    const struct feed *feed = &filling->survey->feeds.items[piece->feed];
    for (size_t i = 0; i < piece->count; i++) {
        struct block block = *piece->block;
        if (block.columns && !cut_row(filling, piece->block, piece->first_in_block + i, &block))
            return false;
        for (size_t device = 0; device < feed->shape->n_devices; device++)
            if (feed->devices[device].number >= 0)
                fill_row(filling, feed, &block, device, piece->first + i);
    }
    return true;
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
    bool was_flat = table->flat[series];
    filling->written_until[series] = first + piece->count;
    table->flat[series] = !from->values && !from->present && until == first &&
                          (!first || (was_flat && *values == from->constant));
    if (table->flat[series]) {
        *values = from->constant;
        return;
    }
    if (was_flat)
        spell_out_flat(values, states, until);
    if (from->present || until > first) {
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

static void fill_columns(struct filling *filling, const struct piece *piece, size_t device)
{
    struct js_table *table = filling->table;
    const struct feed *feed = &filling->survey->feeds.items[piece->feed];
    struct layout *layout = &filling->survey->layouts.items[feed->layout];
    const struct known_key *keys = layout->known->keys;
    size_t n_keys = layout->type->n_keys, first = device * n_keys;
    size_t position = filling->survey->position[feed->devices[device].number];
    struct slot_state *slots = filling->slots + feed->devices[device].stored * MOST_SLOTS;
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
    for (size_t first = 0; first < piece->block->shape->n_devices * n_keys; first += n_keys) {
        uint64_t any = 0;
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

static bool fill_piece(struct filling *filling, const struct piece *piece)
{
    const struct feed *feed = &filling->survey->feeds.items[piece->feed];
    const struct layout *layout = &filling->survey->layouts.items[feed->layout];
    for (size_t i = 0; i < piece->count; i++)
        filling->table->stored[piece->first + i] = layout->type;
    if (!piece->block->columns || feed->repeats_slots ||
        (schema_heeds_controls(layout->known) && !has_sound_controls(layout, piece)))
        return fill_by_rows(filling, piece);
    for (size_t device = 0; device < feed->shape->n_devices; device++)
        if (feed->devices[device].number >= 0)
            fill_columns(filling, piece, device);
    return true;
}

int fill_table(struct survey *survey)
{
    struct js_table *table = survey->table;
    struct arena *scratch = &survey->scratch;
    struct filling filling = {
        survey, table,
        .slots = arena_alloc(scratch, survey->stored_devices.list.count * MOST_SLOTS,
                             sizeof *filling.slots),
        .events = arena_alloc(scratch, table->info.n_keys, sizeof *filling.events),
        .written_until =
            arena_alloc(scratch, table->info.n_devices * table->info.n_keys, sizeof(size_t))};
    table->flat = arena_alloc(&table->memory, table->info.n_devices * table->info.n_keys,
                              sizeof *table->flat);
    bool good = filling.slots && filling.events && filling.written_until && table->flat;
    size_t last_layout = SIZE_MAX;
    for (size_t i = 0; good && i < survey->pieces.count; i++) {
        const struct piece *piece = &survey->pieces.items[i];
        size_t layout = survey->feeds.items[piece->feed].layout;
        if (layout != last_layout)
            flag_new_events(&filling, &survey->layouts.items[layout], piece->first);
        last_layout = layout;
        good = fill_piece(&filling, piece);
    }
    if (good)
        settle_flat_series(&filling);
    for (size_t i = 0; i < survey->timeline->restarts.count; i++)
        flag_restarts(survey, survey->timeline->restarts.items[i]);
    free(filling.row_values.items);
    free(filling.row_present.items);
    return good ? 0 : -ENOMEM;
}
