#include "reader/series/gather.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/series/derive.h"
#include "reader/series/survey.h"

static const char *scope_of(const struct layout *layout)
{
    const struct known_schema *known = layout->known;
    const char *stated = rec_fact(layout->type->facts, "scope");
    if (known->from_tacc) /* it knows of no job's own devices */
        return known->general && text_equal(known->general->scope, "cpu") ? "cpu" : "node";
    return stated ? stated : known->general ? known->general->scope : "node";
}

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list; length && (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

static bool is_jobs_device(const struct survey *survey, const char *scope, const char *device)
{
    const struct span *span = survey->timeline->span;
    uint64_t cpu;
    if (text_equal(scope, "cpu"))
        return !survey->has_cpus || !text_to_u64(device, &cpu) || cpulist_has(&survey->cpus, cpu);
    if (text_equal(scope, "job")) {
        size_t length = strlen(span->job);
        return text_starts(device, span->job) && (!device[length] || device[length] == '/');
    }
    const char *gpus = text_equal(scope, "gpu") ? rec_fact(span->facts, "gpus") : NULL;
    return !gpus || is_listed(gpus, device);
}

static void describe_table(struct survey *survey, const struct layout *layout,
                           const struct shape *shape)
{
    struct js_table *table = survey->table;
    const struct catalog_type *tacc = layout->known->tacc, *general = layout->known->general;
    const struct catalog_type *entry = tacc && (*tacc->about || !general) ? tacc : general;
    const char *scope = scope_of(layout);
    bool has_gpus = rec_fact(survey->timeline->span->facts, "gpus");
    table->info.about = entry ? entry->about : "";
    table->info.device_about = entry ? entry->device_about : "";
    table->per_cpu = text_equal(scope, "cpu");
    bool own_devices = text_equal(scope, "job") || (text_equal(scope, "gpu") && has_gpus);
    /* A job that is only a tree of processes has neither the host nor its CPUs to itself. */
    uint64_t cpu;
    if (rec_fact(survey->timeline->span->facts, "process_tree"))
        table->info.shared =
            !own_devices && (!table->per_cpu || text_to_u64(shape->devices[0], &cpu));
    else
        table->info.shared =
            survey->timeline->shared && !own_devices && !(table->per_cpu && survey->has_cpus);
}

static int find_repeats(struct survey *survey, struct feed *feed)
{
    bool *seen = arena_alloc(&survey->scratch, survey->stored_devices.list.count, sizeof *seen);
    for (size_t i = 0; seen && i < feed->shape->n_devices; i++) {
        if (feed->devices[i].number >= 0) {
            feed->repeats_slots |= seen[feed->devices[i].stored];
            seen[feed->devices[i].stored] = true;
        }
    }
    return seen ? 0 : -ENOMEM;
}

static int place_devices(struct survey *survey, struct feed *feed)
{
    const struct layout *layout = &survey->layouts.items[feed->layout];
    const char *scope = scope_of(layout);
    feed->devices = arena_alloc(&survey->scratch, feed->shape->n_devices, sizeof *feed->devices);
    if (!feed->devices)
        return -ENOMEM;
    for (size_t i = 0; i < feed->shape->n_devices; i++) {
        const char *stored = feed->shape->devices[i], *name = stored;
        uint64_t number;
        feed->devices[i].number = -1;
        if (!is_jobs_device(survey, scope, stored))
            continue;
        if (layout->per && text_to_u64(stored, &number))
            name =
                arena_printf(&survey->scratch, "%llu", (unsigned long long)(number / layout->per));
        ssize_t stored_number =
            layout->known->has_slots ? names_add(&survey->stored_devices, stored) : 0;
        if (!name || stored_number < 0 ||
            (feed->devices[i].number = names_add(&survey->devices, name)) < 0)
            return -ENOMEM;
        feed->devices[i].stored = (size_t)stored_number;
    }
    return layout->known->has_slots ? find_repeats(survey, feed) : 0;
}

/* The shape's feed + 1, or -ENOMEM. Shapes follow one another, or two monitors' take turns. */
static ssize_t feed_of(struct survey *survey, const struct shape *shape)
{
    for (size_t i = survey->feeds.count; i > 0 && i + 4 > survey->feeds.count; i--)
        if (survey->feeds.items[i - 1].shape == shape)
            return (ssize_t)i;
    struct feed feed = {.shape = shape, .layout = survey->layouts.count};
    while (feed.layout && survey->layouts.items[feed.layout - 1].type != shape->type)
        feed.layout--;
    if (!feed.layout--) {
        feed.layout = survey->layouts.count;
        if (!ARRAY_PUSH(survey->layouts, (struct layout){0}) ||
            layout_make(survey->archive->schema_cache, shape, survey->table,
                        &survey->layouts.items[feed.layout]) < 0)
            return -ENOMEM;
        describe_table(survey, &survey->layouts.items[feed.layout], shape);
    }
    if (place_devices(survey, &feed) < 0 || !ARRAY_PUSH(survey->feeds, feed))
        return -ENOMEM;
    return (ssize_t)survey->feeds.count;
}

/* 1, 0 or -ENOMEM. */
static int is_shown_in(struct survey *survey, const struct shape *shape)
{
    const struct known_schema *known =
        schema_cache_schema(survey->archive->schema_cache, shape, &survey->scratch);
    for (size_t i = 0; known && i < known->n_shown; i++)
        if (text_equal(known->shown[i], survey->table->info.type))
            return 1;
    return known ? 0 : -ENOMEM;
}

/* 1 if the sample has a block for the table, 0 if not, or -ENOMEM. */
static int find_block(struct survey *survey, const struct kept_sample *sample,
                      const char *stored_name, const struct block **block)
{
    const struct block *end = sample->blocks + sample->n_blocks;
    for (*block = sample->blocks; *block < end && survey->feeds.count; ++*block)
        if ((*block)->shape == survey->feeds.items[survey->feeds.count - 1].shape)
            return 1;
    for (*block = sample->blocks; *block < end; ++*block) {
        const struct shape *shape = (*block)->shape;
        int found =
            stored_name ? text_equal(shape->type->name, stored_name) : is_shown_in(survey, shape);
        if (found)
            return found;
    }
    return 0;
}

/* Makes every column that the piece needs, in the file's order. */
static int add_columns(struct survey *survey, struct layout *layout, const struct piece *piece)
{
    const struct block *block = piece->block;
    size_t n_keys = layout->type->n_keys, row = piece->first_in_block,
           n_devices = layout->known->has_slots ? block->shape->n_devices : 1;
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
    size_t n_keys = layout->type->n_keys, n_cells = b->shape->n_devices * n_keys;
    if (a->shape != b->shape)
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
    for (size_t key = 0; end > first + 1 && schema_heeds_controls(layout->known) && key < n_keys;
         key++) {
        if (layout->type->keys[key].kind != REC_CONTROL)
            continue;
        for (size_t cell = key; cell < block->shape->n_devices * n_keys; cell += n_keys)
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
    ssize_t number = feed_of(survey, rest.block->shape);
    if (number < 0)
        return -ENOMEM;
    rest.feed = (size_t)number - 1;
    struct layout *layout = &survey->layouts.items[survey->feeds.items[rest.feed].layout];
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
        int found = find_block(survey, sample, stored_name, &rows.block);
        if (found < 0 || (found && add_rows(survey, rows) < 0))
            return -ENOMEM;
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
    free(survey->feeds.items);
    free(survey->pieces.items);
    names_free(&survey->devices);
    names_free(&survey->stored_devices);
    arena_free(&survey->scratch);
}

int gather_table(const struct js_archive *archive, const struct timeline *timeline,
                 struct wanted wanted, struct js_table **table, struct js_error *error)
{
    struct js_table *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->only_key = wanted.key;
    made->host = timeline->span->info.name;
    made->info = (struct js_table_info){.type = wanted.type,
                                        .about = "",
                                        .device_about = "",
                                        .n_times = timeline->samples.count,
                                        .times = timeline->times};
    struct survey survey = {.archive = archive, .timeline = timeline, .table = made};
    const char *cpus = rec_fact(timeline->span->facts, "cpus");
    survey.has_cpus = cpus && *cpus && cpulist_parse(&survey.cpus, cpus);

    int result = find_pieces(&survey) < 0 || size_table(&survey) < 0 ? error_no_memory(error) : 0;
    if (!result)
        result = table_allocate(made, made->info.n_times, &made->values, &made->states, error);
    if (!result && fill_table(&survey) < 0)
        result = error_no_memory(error);
    survey_free(&survey);
    if (result < 0)
        table_free(made);
    else
        *table = made;
    return result;
}
