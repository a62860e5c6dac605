#include "reader/series/gather.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/series/derive.h"
#include "reader/series/page_file.h"
#include "reader/series/plain.h"
#include "reader/series/slices.h"

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool add_shown_types(struct type_names *types, const struct known_schema *known)
{
    for (size_t i = 0; i < known->n_shown; i++) {
        size_t at = 0;
        while (at < types->list.count && !text_equal(types->list.items[at], known->shown[i]))
            at++;
        if (at == types->list.count && !ARRAY_PUSH(types->list, known->shown[i]))
            return false;
    }
    return true;
}

/* Chunk after chunk nearly always has the same types. */
static bool was_seen(const struct chunk *before, size_t place, const struct block *block)
{
    return before && place < before->blocks.count && block->known &&
           before->blocks.items[place].known == block->known && !before->blocks.items[place].read;
}

bool gather_types(const struct js_archive *archive, struct timeline *timeline,
                  struct type_names *types)
{
    const struct chunk *before = NULL;
    for (size_t i = 0, first = 0; i < timeline->batch_ends.count;
         first = timeline->batch_ends.items[i++]) {
        const struct kept_sample *sample = timeline->samples.items[first];
        for (size_t j = 0; j < sample->chunk->blocks.count; j++) {
            const struct block *block = &sample->chunk->blocks.items[j];
            if (was_seen(before, j, block) ||
                !any_row_set(block->read, sample->row, timeline->batch_ends.items[i] - first))
                continue;
            const struct known_schema *known =
                schema_cache_schema(archive->schema_cache, block, &timeline->memory);
            if (!known || !add_shown_types(types, known))
                return false;
        }
        before = sample->chunk;
    }
    ARRAY_SORT(types->list, by_name);
    return true;
}

static bool shares_a_gpu(const struct timeline *timeline, const struct block *block)
{
    const char *in_part = rec_fact(timeline->span->facts, "gpus_in_part");
    bool shares = timeline->counts.shares_gpus || (in_part && text_equal(in_part, "yes"));
    for (size_t i = 0; !shares && i < block->n_devices; i++)
        shares = owner_has_part_of(&timeline->owner, block->devices[i].name);
    return shares;
}

static void describe_table(struct survey *survey, const struct known_schema *known,
                           const struct block *block)
{
    struct js_table *table = survey->table;
    const struct timeline *timeline = survey->timeline;
    const struct catalog_type *tacc = known->tacc, *general = known->general;
    const struct catalog_type *entry = tacc && (*tacc->about || !general) ? tacc : general;
    table->info.about = entry ? entry->about : "";
    table->info.device_about = entry ? entry->device_about : "";
    table->per_cpu = known->scope == SCOPE_CPU;
    bool own_devices =
        known->scope == SCOPE_JOB || (known->scope == SCOPE_GPU && timeline->owner.gpus);
    /* A job that is only a tree of processes has neither the host nor its CPUs to itself. */
    uint64_t cpu;
    bool is_tree = rec_fact(timeline->span->facts, "process_tree");
    table->includes_others =
        !own_devices &&
        !(table->per_cpu && (is_tree ? block->n_devices && !text_to_u64(block->devices->name, &cpu)
                                     : timeline->owner.has_cpus));
    table->info.shared = table->includes_others && (is_tree || timeline->counts.shared);
    table->info.shared |= known->scope == SCOPE_GPU && shares_a_gpu(timeline, block);
    table->info.shared |= timeline->span->step && known->scope != SCOPE_JOB;
}

static bool find_repeats(struct survey *survey, struct piece *piece)
{
    bool *seen = arena_alloc(&survey->scratch, survey->stored_devices.list.count, sizeof *seen);
    for (size_t i = 0; seen && i < piece->n_devices; i++) {
        piece->repeats_slots |= seen[piece->devices[i].stored];
        seen[piece->devices[i].stored] = true;
    }
    return seen;
}

static bool number_device(struct survey *survey, const struct layout *layout, const char *stored,
                          struct placed_device *device)
{
    const char *name = stored;
    uint64_t own;
    if (layout->per && text_to_u64(stored, &own))
        name = arena_printf(&survey->scratch, "%llu", (unsigned long long)(own / layout->per));
    ssize_t as_stored = layout->known->has_slots ? names_add(&survey->stored_devices, stored) : 0;
    ssize_t number = name ? names_add(&survey->devices, name) : -1;
    device->stored = (uint32_t)as_stored;
    device->number = (uint32_t)number;
    return as_stored >= 0 && number >= 0;
}

static bool takes_device(const struct survey *survey, const struct piece *piece, size_t place)
{
    const struct block_device *device = &piece->block->devices[place];
    return owner_has(&survey->timeline->owner, piece->block->scope, device->name, device->tag) &&
           any_row_set(device->listed, piece->first_in_block, piece->count);
}

/* A piece that has the devices of the one before it shares their list. */
static bool place_devices(struct survey *survey, struct piece *piece)
{
    const struct layout *layout = &survey->layouts.items[piece->layout];
    const struct block *block = piece->block;
    const struct piece *before =
        survey->pieces.count ? &survey->pieces.items[survey->pieces.count - 1] : NULL;
    struct placed_device *devices = NULL;
    size_t n_same = 0;
    for (size_t i = 0; i < block->n_devices; i++) {
        if (!takes_device(survey, piece, i))
            continue;
        if (!devices && before && before->layout == piece->layout && n_same < before->n_devices &&
            before->devices[n_same].place == i &&
            text_equal(before->block->devices[i].name, block->devices[i].name)) {
            piece->devices = before->devices;
            piece->n_devices = ++n_same;
            continue;
        }
        if (!devices) {
            if (!(devices =
                      arena_take(&survey->scratch, n_same + block->n_devices - i, sizeof *devices)))
                return false;
            for (size_t j = 0; j < n_same; j++)
                devices[j] = piece->devices[j];
            piece->devices = devices;
        }
        devices[piece->n_devices].place = (uint32_t)i;
        if (!number_device(survey, layout, block->devices[i].name, &devices[piece->n_devices++]))
            return false;
    }
    return !layout->known->has_slots || find_repeats(survey, piece);
}

static bool find_layout(struct survey *survey, struct piece *piece)
{
    struct known_schema *known =
        schema_cache_schema(survey->archive->schema_cache, piece->block, &survey->table->memory);
    if (!known)
        return false;
    for (piece->layout = survey->layouts.count; piece->layout--;)
        if (survey->layouts.items[piece->layout].known == known)
            return true;
    piece->layout = survey->layouts.count;
    describe_table(survey, known, piece->block);
    return ARRAY_PUSH(survey->layouts, (struct layout){0}) &&
           layout_make(known, survey->table, &survey->layouts.items[piece->layout]) == 0;
}

/* 1, 0 or -ENOMEM. */
static int is_shown_in(struct survey *survey, const struct block *block)
{
    const struct known_schema *known =
        schema_cache_schema(survey->archive->schema_cache, block, &survey->scratch);
    for (size_t i = 0; known && i < known->n_shown; i++)
        if (text_equal(known->shown[i], survey->table->info.type))
            return 1;
    return known ? 0 : -ENOMEM;
}

/* 1 if the rows have a block for the table, 0 if not, or -ENOMEM. */
static int find_block(struct survey *survey, const struct chunk *chunk, const char *stored_name,
                      struct piece *rows)
{
    for (size_t i = 0; i < chunk->blocks.count; i++) {
        const struct block *block = rows->block = &chunk->blocks.items[i];
        int found =
            stored_name ? text_equal(block->type->name, stored_name) : is_shown_in(survey, block);
        if (found && any_row_set(block->read, rows->first_in_block, rows->count))
            return found;
    }
    return 0;
}

/* Makes every column that the piece needs, in the file's order. */
static int add_columns(struct survey *survey, struct layout *layout, const struct piece *piece)
{
    const struct block *block = piece->block;
    size_t n_keys = layout->type->n_keys, row = piece->first_in_block,
           n_devices = layout->known->has_slots ? block->n_devices : 1;
    for (size_t device = 0; device < n_devices; device++) {
        for (size_t key = 0; key < n_keys; key++) {
            int control = layout->known->keys[key].control, column = 0;
            size_t cell = device * n_keys + (size_t)control;
            if (control < 0 && layout->columns[key] == NOT_ROUTED)
                column = layout_route(layout, survey->table, key);
            else if (control >= 0 && block_presence(block, cell, row))
                column = layout_decode(layout, survey->table, key, block_value(block, cell, row));
            if (column == -ENOMEM)
                return -ENOMEM;
        }
    }
    return 0;
}

/* Whether the piece can need no column that the one before it did not. */
static bool has_same_controls(const struct layout *layout, const struct piece *before,
                              const struct piece *piece)
{
    const struct block *a = before->block, *b = piece->block;
    size_t n_keys = layout->type->n_keys, n_cells = b->n_devices * n_keys;
    if (before->layout != piece->layout ||
        (layout->known->has_slots && a->n_devices != b->n_devices))
        return false;
    for (size_t key = 0; layout->known->has_slots && key < n_keys; key++)
        for (size_t cell = (size_t)layout->known->keys[key].control; cell < n_cells; cell += n_keys)
            if (block_value(a, cell, before->first_in_block) !=
                    block_value(b, cell, piece->first_in_block) ||
                !block_presence(a, cell, before->first_in_block))
                return false;
    return true;
}

/* For how many of the piece's rows its control words stay as they are in the first. */
static size_t count_steady_rows(const struct layout *layout, const struct piece *piece)
{
    const struct block *block = piece->block;
    size_t n_keys = layout->type->n_keys, first = piece->first_in_block, end = first + piece->count;
    for (size_t key = 0; end > first + 1 && schema_uses_controls(layout->known) && key < n_keys;
         key++) {
        if (layout->type->keys[key].kind != REC_CONTROL)
            continue;
        for (size_t cell = key; cell < block->n_devices * n_keys; cell += n_keys)
            for (size_t row = first + 1;
                 (block->columns[cell].values || block->columns[cell].present) && row < end; row++)
                if (block_value(block, cell, row) != block_value(block, cell, first) ||
                    block_presence(block, cell, row) != block_presence(block, cell, first))
                    end = row;
    }
    return end - first;
}

/* Adds the rows, as several pieces if their control words change. */
static int add_rows(struct survey *survey, struct piece rest)
{
    if (!find_layout(survey, &rest) || !place_devices(survey, &rest))
        return -ENOMEM;
    struct layout *layout = &survey->layouts.items[rest.layout];
    while (rest.count) {
        struct piece piece = rest;
        size_t n_before = survey->pieces.count;
        piece.count = count_steady_rows(layout, &rest);
        if ((!(n_before &&
               has_same_controls(layout, &survey->pieces.items[n_before - 1], &piece)) &&
             add_columns(survey, layout, &piece) < 0) ||
            !ARRAY_PUSH(survey->pieces, piece))
            return -ENOMEM;
        rest.first += piece.count;
        rest.first_in_block += piece.count;
        rest.count -= piece.count;
    }
    return 0;
}

static int find_pieces(struct survey *survey)
{
    const struct timeline *timeline = survey->timeline;
    const char *stored_name = stored_type(survey->archive->schema_cache, survey->table->info.type);
    for (size_t i = 0, first = 0; i < timeline->batch_ends.count;
         first = timeline->batch_ends.items[i++]) {
        const struct kept_sample *sample = timeline->samples.items[first];
        struct piece rows = {.first = first,
                             .count = timeline->batch_ends.items[i] - first,
                             .first_in_block = sample->row};
        int found = find_block(survey, sample->chunk, stored_name, &rows);
        if (found < 0 || (found && add_rows(survey, rows) < 0))
            return -ENOMEM;
        if (i % PIECES_BETWEEN_RELEASES == 0)
            page_file_release_pages(timeline->page_file);
    }
    return 0;
}

static int naturally(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static int size_table(struct survey *survey)
{
    struct js_table *table = survey->table;
    size_t n_devices = table->info.n_devices = survey->devices.list.count;
    const struct catalog_type *general =
        survey->layouts.count ? survey->layouts.items[0].known->general : NULL;
    if (add_sum_columns(table, general) < 0)
        return -ENOMEM;
    table->info.n_keys = table->columns.count;
    table->devices = arena_alloc(&table->memory, n_devices, sizeof *table->devices);
    survey->position = arena_alloc(&survey->scratch, n_devices, sizeof *survey->position);
    table->stored = arena_alloc(&table->memory, table->info.n_times, sizeof *table->stored);
    if (!table->devices || !survey->position || !table->stored)
        return -ENOMEM;
    for (size_t i = 0; i < n_devices; i++)
        if (!(table->devices[i] = arena_strdup(&table->memory, survey->devices.list.items[i])))
            return -ENOMEM;
    array_sort(table->devices, n_devices, sizeof *table->devices, naturally);
    for (size_t i = 0; i < n_devices; i++)
        survey->position[names_find(&survey->devices, table->devices[i])] = i;
    return 0;
}

static void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->layouts.count; i++)
        layout_free(&survey->layouts.items[i]);
    free(survey->layouts.items);
    free(survey->pieces.items);
    names_free(&survey->devices);
    names_free(&survey->stored_devices);
    arena_free(&survey->scratch);
}

int gather_table(const struct table_request *request, struct js_table **table,
                 struct js_error *error)
{
    const struct timeline *timeline = request->timeline;
    struct js_table *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->only_key = request->wanted.key;
    made->host = timeline->span->info.name;
    made->margins = request->margins;
    made->choice = request->choice;
    made->carry = request->carry;
    made->info = (struct js_table_info){.type = request->wanted.type,
                                        .about = "",
                                        .device_about = "",
                                        .n_times = timeline->n_rows,
                                        .times = timeline->times.items};
    struct survey survey = {.archive = request->archive, .timeline = timeline, .table = made};
    int result = find_pieces(&survey) < 0 ||
                         (request->choice.counts_others && !set_plain_keys_aside(&survey)) ||
                         size_table(&survey) < 0
                     ? error_no_memory(error)
                     : 0;
    if (!result)
        result = make_all_series(request, &survey, error);
    survey_free(&survey);
    if (result < 0)
        table_free(made);
    else
        *table = made;
    return result;
}
