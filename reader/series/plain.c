#include "reader/series/plain.h"

#include "reader/series/carry.h"

static uint64_t highest_plain_value(const struct column *column)
{
    uint64_t fitting = UINT64_MAX / column->scale;
    if (column->key.kind == JS_GAUGE)
        return fitting;
    uint64_t below_all_ones = counter_all_ones(&column->rules) - 1;
    return fitting < below_all_ones ? fitting : below_all_ones;
}

static bool rises_plainly(const struct column *column, uint64_t from, uint64_t to,
                          const struct kept_sample *earlier, const struct kept_sample *later)
{
    return to == from || (to > from && rise_is_possible(&column->rules, to - from,
                                                        instant_elapsed(earlier->at, later->at)));
}

static bool is_plain(const struct chunk *chunk, const struct packed_column *cell,
                     const struct column *column)
{
    const struct kept_sample *samples = chunk->samples.items;
    uint64_t highest = highest_plain_value(column);
    if (cell->present || !cell->values)
        return !cell->present && cell->constant <= highest;
    for (size_t row = 0; row < chunk->samples.count; row++)
        if (cell->values[row] > highest ||
            (row && column->key.kind == JS_COUNTER &&
             !rises_plainly(column, cell->values[row - 1], cell->values[row], &samples[row - 1],
                            &samples[row])))
            return false;
    return true;
}

bool find_plain_keys(struct chunk *chunk)
{
    for (size_t i = 0; i < chunk->blocks.count; i++) {
        struct block *block = &chunk->blocks.items[i];
        const struct known_schema *known = block->known;
        size_t n_keys = block->type->n_keys;
        if (known->scope != SCOPE_NODE || known->has_controls || !known->names_differ)
            continue;
        bool *plain = arena_take(&chunk->memory, n_keys, sizeof *plain);
        if (!(block->plain = plain))
            return false;
        for (size_t key = 0; key < n_keys; key++) {
            const struct meaning *meaning = &known->keys[key].meaning;
            plain[key] =
                !meaning->is_timer && !meaning->column.facts.count && !meaning->column.rules.zeroed;
            for (size_t device = 0; plain[key] && device < block->n_devices; device++)
                plain[key] =
                    is_plain(chunk, &block->columns[device * n_keys + key], &meaning->column);
        }
    }
    return true;
}

/* Whether all rows have the type, with one list of devices, and nothing starts anew. */
static bool is_steady(const struct survey *survey)
{
    const struct piece *pieces = survey->pieces.items;
    size_t n_rows = 0;
    if (survey->layouts.count != 1 || survey->timeline->restarts.count)
        return false;
    for (const struct piece *piece = pieces; piece < pieces + survey->pieces.count; piece++) {
        if (!piece->block->plain || piece->devices != pieces->devices ||
            piece->n_devices != survey->devices.list.count ||
            piece->n_devices != piece->block->n_devices)
            return false;
        n_rows += piece->count;
    }
    return n_rows == survey->timeline->n_rows;
}

static bool stays_plain(const struct survey *survey, size_t key, const struct column *column)
{
    const struct kept_sample *const *samples = survey->timeline->samples.items;
    for (size_t i = 0; i < survey->pieces.count; i++) {
        const struct piece *piece = &survey->pieces.items[i];
        size_t n_keys = piece->block->type->n_keys;
        if (!piece->block->plain[key])
            return false;
        for (size_t cell = key;
             i && column->key.kind == JS_COUNTER && cell < piece->n_devices * n_keys;
             cell += n_keys) {
            const struct piece *before = piece - 1;
            if (!rises_plainly(
                    column,
                    block_value(before->block, cell, before->first_in_block + before->count - 1),
                    block_value(piece->block, cell, piece->first_in_block),
                    samples[piece->first - 1], samples[piece->first]))
                return false;
        }
    }
    return true;
}

bool set_plain_keys_aside(struct survey *survey)
{
    const struct timeline *timeline = survey->timeline;
    struct js_table *table = survey->table;
    if (!is_steady(survey) || (table->carry && table->carry->list.count))
        return true;
    struct layout *layout = survey->layouts.items;
    bool may_hide_wraps = timeline->counts.n_gaps || !timeline->span->interval;
    size_t n_kept = 0;
    for (size_t key = 0; key < layout->type->n_keys; key++) {
        if (layout->columns[key] < 0)
            continue;
        struct column column = table->columns.items[layout->columns[key]];
        if ((may_hide_wraps && column.rules.width < 64) ||
            table->choice.is_needed(table->choice.context, &column) ||
            !stays_plain(survey, key, &column)) {
            layout->columns[key] = (int)n_kept;
            table->columns.items[n_kept++] = column;
            continue;
        }
        layout->columns[key] = NO_COLUMN;
        if (!ARRAY_PUSH(table->plain_columns, column))
            return false;
    }
    table->columns.count = n_kept;
    return true;
}
