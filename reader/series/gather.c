#include "reader/series/gather.h"

#include <stdlib.h>

#include "base/cpulist.h"
#include "base/names.h"
#include "base/text.h"
#include "reader/series/derive.h"
#include "reader/series/layout.h"

/* What a slot of a device held last. */
struct slot_state {
    uint64_t word;
    int column;
    bool known;
};

/* A device of a file. */
struct placed_device {
    ssize_t number; /* among the table's devices in order of first sight; -1 if not the job's */
    size_t stored;  /* among the files' devices */
};

/* A shape that feeds the table. */
struct feed {
    const struct shape *shape;
    size_t layout;
    struct placed_device *devices;
};

struct gather {
    const struct js_archive *archive;
    const struct timeline *timeline;
    struct js_table *table;
    ARRAY(struct layout) layouts;
    ARRAY(struct feed) feeds;
    ARRAY(size_t) feed_of_row; /* the feed's index + 1, or 0 */
    ARRAY(const struct block *) block_of_row;
    struct names devices, stored_devices;
    size_t *position;               /* of each device in the table, by number */
    ARRAY(struct slot_state) slots; /* [stored device][slot] */
    ARRAY(const char *) events;     /* each column's, as last seen */
    struct arena scratch;
    struct cpulist cpus;
    bool has_cpus;
};

static const char *scope_of(const struct layout *layout)
{
    const struct knowledge *known = &layout->knowledge;
    const char *stated = rec_fact(layout->type->facts, "scope");
    if (layout->from_tacc) /* it knows of no job's own devices */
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

static bool is_jobs_device(const struct gather *gather, const char *scope, const char *device)
{
    const struct span *span = gather->timeline->span;
    uint64_t cpu;
    if (text_equal(scope, "cpu"))
        return !gather->has_cpus || !text_to_u64(device, &cpu) || cpulist_has(&gather->cpus, cpu);
    if (text_equal(scope, "job")) {
        size_t length = strlen(span->job);
        return text_starts(device, span->job) && (!device[length] || device[length] == '/');
    }
    const char *gpus = text_equal(scope, "gpu") ? rec_fact(span->facts, "gpus") : NULL;
    return !gpus || is_listed(gpus, device);
}

static void describe_table(struct gather *gather, const struct layout *layout,
                           const struct shape *shape)
{
    struct js_table *table = gather->table;
    const struct catalog_type *tacc = layout->knowledge.tacc, *general = layout->knowledge.general;
    const struct catalog_type *entry = tacc && (*tacc->about || !general) ? tacc : general;
    const char *scope = scope_of(layout);
    bool has_gpus = rec_fact(gather->timeline->span->facts, "gpus");
    table->info.about = entry ? entry->about : "";
    table->info.device_about = entry ? entry->device_about : "";
    table->per_cpu = text_equal(scope, "cpu");
    bool own_devices = text_equal(scope, "job") || (text_equal(scope, "gpu") && has_gpus);
    /* A job that is only a tree of processes has neither the host nor its CPUs to itself. */
    uint64_t cpu;
    if (rec_fact(gather->timeline->span->facts, "process_tree"))
        table->info.shared =
            !own_devices && (!table->per_cpu || text_to_u64(shape->devices[0], &cpu));
    else
        table->info.shared =
            gather->timeline->shared && !own_devices && !(table->per_cpu && gather->has_cpus);
}

static int place_devices(struct gather *gather, struct feed *feed)
{
    const struct layout *layout = &gather->layouts.items[feed->layout];
    const char *scope = scope_of(layout);
    feed->devices = arena_alloc(&gather->scratch, feed->shape->n_devices, sizeof *feed->devices);
    if (!feed->devices)
        return -ENOMEM;
    for (size_t i = 0; i < feed->shape->n_devices; i++) {
        const char *stored = feed->shape->devices[i], *name = stored;
        uint64_t number;
        feed->devices[i].number = -1;
        if (!is_jobs_device(gather, scope, stored))
            continue;
        if (layout->per && text_to_u64(stored, &number))
            name =
                arena_printf(&gather->scratch, "%llu", (unsigned long long)(number / layout->per));
        ssize_t stored_number = layout->has_slots ? names_add(&gather->stored_devices, stored) : 0;
        if (!name || stored_number < 0 ||
            (feed->devices[i].number = names_add(&gather->devices, name)) < 0)
            return -ENOMEM;
        feed->devices[i].stored = (size_t)stored_number;
    }
    return ARRAY_RESERVE(gather->slots, gather->stored_devices.list.count * MOST_SLOTS) ? 0
                                                                                        : -ENOMEM;
}

/* The shape's feed + 1, or -ENOMEM. Shapes follow one another, or two monitors' take turns. */
static ssize_t feed_of(struct gather *gather, const struct shape *shape)
{
    for (size_t i = gather->feeds.count; i > 0 && i + 4 > gather->feeds.count; i--)
        if (gather->feeds.items[i - 1].shape == shape)
            return (ssize_t)i;
    struct feed feed = {.shape = shape, .layout = gather->layouts.count};
    while (feed.layout && gather->layouts.items[feed.layout - 1].type != shape->type)
        feed.layout--;
    if (!feed.layout--) {
        feed.layout = gather->layouts.count;
        if (!ARRAY_PUSH(gather->layouts, (struct layout){0}) ||
            layout_make(gather->archive, shape, gather->table,
                        &gather->layouts.items[feed.layout]) < 0)
            return -ENOMEM;
        describe_table(gather, &gather->layouts.items[feed.layout], shape);
    }
    if (place_devices(gather, &feed) < 0 || !ARRAY_PUSH(gather->feeds, feed))
        return -ENOMEM;
    return (ssize_t)gather->feeds.count;
}

static bool is_shown_in(const struct js_archive *archive, const struct shape *shape,
                        const char *type)
{
    struct shown_types shown = shown_types(archive, shape);
    for (size_t i = 0; i < shown.count; i++)
        if (text_equal(shown.names[i], type))
            return true;
    return false;
}

static const struct block *find_block(const struct gather *gather, const struct kept_sample *sample,
                                      const char *stored_name)
{
    for (size_t i = 0; i < sample->n_blocks && gather->feeds.count; i++)
        if (sample->blocks[i].shape == gather->feeds.items[gather->feeds.count - 1].shape)
            return &sample->blocks[i];
    for (size_t i = 0; i < sample->n_blocks; i++) {
        const struct shape *shape = sample->blocks[i].shape;
        if (stored_name ? text_equal(shape->type->name, stored_name)
                        : is_shown_in(gather->archive, shape, gather->table->info.type))
            return &sample->blocks[i];
    }
    return NULL;
}

static bool is_present(const struct block *block, size_t cell)
{
    return !block->present || block->present[cell];
}

/* Makes every column that the block needs, in the file's order. */
static int survey_block(struct gather *gather, const struct feed *feed, const struct block *block)
{
    struct layout *layout = &gather->layouts.items[feed->layout];
    size_t n_keys = layout->type->n_keys,
           n_devices = layout->has_slots ? feed->shape->n_devices : 1;
    for (size_t device = 0; device < n_devices; device++) {
        for (size_t key = 0; key < n_keys; key++) {
            const struct route *route = &layout->routes[key];
            size_t control = device * n_keys + (size_t)route->control;
            int column = 0;
            if (route->control < 0 && route->column == NOT_ROUTED)
                column = layout_route(layout, gather->table, key);
            else if (route->control >= 0 && is_present(block, control))
                column = layout_decode(layout, gather->table, key, block->values[control]);
            if (column == -ENOMEM)
                return -ENOMEM;
        }
    }
    return 0;
}

/* Whether the block can need no column that the one before it did not. */
static bool has_same_controls(const struct layout *layout, const struct block *before,
                              const struct block *block)
{
    if (!before || before->shape != block->shape ||
        (layout->has_slots && (before->present || block->present)))
        return false;
    size_t n_keys = layout->type->n_keys, n_cells = block->shape->n_devices * n_keys;
    for (size_t key = 0; layout->has_slots && key < n_keys; key++)
        for (size_t cell = (size_t)layout->routes[key].control; cell < n_cells; cell += n_keys)
            if (before->values[cell] != block->values[cell])
                return false;
    return true;
}

static int survey(struct gather *gather)
{
    const char *stored_name = stored_type(gather->archive, gather->table->info.type);
    size_t n_rows = gather->timeline->samples.count;
    const struct block *before = NULL;
    if (!ARRAY_RESERVE(gather->feed_of_row, n_rows) || !ARRAY_RESERVE(gather->block_of_row, n_rows))
        return -ENOMEM;
    for (size_t row = 0; row < n_rows; row++) {
        const struct block *block =
            find_block(gather, gather->timeline->samples.items[row], stored_name);
        if (!block)
            continue;
        ssize_t number = feed_of(gather, block->shape);
        if (number < 0)
            return -ENOMEM;
        const struct feed *feed = &gather->feeds.items[number - 1];
        if (!has_same_controls(&gather->layouts.items[feed->layout], before, block) &&
            survey_block(gather, feed, block) < 0)
            return -ENOMEM;
        gather->feed_of_row.items[row] = (size_t)number;
        gather->block_of_row.items[row] = before = block;
    }
    return 0;
}

static int naturally(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static int size_table(struct gather *gather)
{
    struct js_table *table = gather->table;
    size_t n_devices = table->info.n_devices = gather->devices.list.count;
    const struct catalog_type *general =
        gather->layouts.count ? gather->layouts.items[0].knowledge.general : NULL;
    if (add_sum_columns(table, general) < 0)
        return -ENOMEM;
    table->info.n_keys = table->columns.count;
    table->devices = arena_alloc(&table->memory, n_devices, sizeof *table->devices);
    gather->position = arena_alloc(&gather->scratch, n_devices, sizeof *gather->position);
    table->stored = arena_alloc(&table->memory, table->info.n_times, sizeof *table->stored);
    if (!table->devices || !gather->position || !table->stored ||
        !ARRAY_RESERVE(gather->events, table->columns.count))
        return -ENOMEM;
    for (size_t i = 0; i < n_devices; i++)
        if (!(table->devices[i] = arena_strdup(&table->memory, gather->devices.list.items[i])))
            return -ENOMEM;
    array_sort(table->devices, n_devices, sizeof *table->devices, naturally);
    for (size_t i = 0; i < n_devices; i++)
        gather->position[names_find(&gather->devices, table->devices[i])] = i;
    return 0;
}

static void flag_devices(struct js_table *table, size_t row, const char *only_device, int only_key,
                         uint8_t flag)
{
    for (size_t device = 0; device < table->info.n_devices; device++)
        for (size_t key = 0; key < table->info.n_keys; key++)
            if ((only_key < 0 || (size_t)only_key == key) &&
                (!*only_device || text_equal(only_device, table->devices[device])))
                table->states[table_offset(table, device, key) + row] |= flag;
}

static void flag_restarts(struct gather *gather, size_t row)
{
    struct js_table *table = gather->table;
    const struct kept_sample *const *samples = gather->timeline->samples.items,
                                    *sample = samples[row];
    if (instant_rebooted(samples[row - 1]->at, sample->at))
        flag_devices(table, row, "", -1, RAW_RESTARTED);
    for (size_t i = 0; i < sample->n_marks; i++) {
        const struct rec_mark *mark = &sample->marks[i];
        if (!text_equal(mark->kind, REC_MARK_PROGRAMMED))
            continue;
        if (text_equal(mark->subject, table->info.type))
            flag_devices(table, row, mark->text, -1, RAW_RESTARTED);
        else if (!*mark->subject && gather->layouts.count && gather->layouts.items[0].programmable)
            flag_devices(table, row, "", -1, RAW_PROGRAMMED);
    }
}

static void flag_new_events(struct gather *gather, const struct layout *layout, size_t row)
{
    for (size_t key = 0; key < layout->type->n_keys; key++) {
        int column = layout->routes[key].column;
        const char *event = rec_fact(layout->type->keys[key].facts, "event");
        if (column < 0 || !event)
            continue;
        if (gather->events.items[column] && !text_equal(gather->events.items[column], event))
            flag_devices(gather->table, row, "", column, RAW_REPROGRAMMED);
        gather->events.items[column] = event;
    }
}

/* The column that a slot feeds now. A change of word interrupts the old event and the new. */
static int follow_slot(struct gather *gather, struct layout *layout, size_t key, uint64_t word,
                       struct slot_state *slot, uint8_t *device_states)
{
    if (slot->known && slot->word == word)
        return slot->column;
    int column = layout_decode(layout, gather->table, key, word); /* the survey has seen it */
    size_t n_times = gather->table->info.n_times;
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

static void fill_device(struct gather *gather, const struct feed *feed, const struct block *block,
                        size_t device, size_t row)
{
    struct js_table *table = gather->table;
    struct layout *layout = &gather->layouts.items[feed->layout];
    size_t n_keys = layout->type->n_keys, n_times = table->info.n_times, first = device * n_keys;
    size_t offset = table_offset(table, gather->position[feed->devices[device].number], 0) + row;
    const uint64_t *in = block->values + first;
    const uint8_t *present = block->present ? block->present + first : NULL;
    const struct route *routes = layout->routes;
    struct slot_state *slots = gather->slots.items + feed->devices[device].stored * MOST_SLOTS;
    uint64_t *values = table->values + offset;
    uint8_t *states = table->states + offset;
    if (!layout->has_controls && !present) { /* most types, without the cases below */
        for (size_t key = 0; key < n_keys; key++) {
            size_t at = (size_t)routes[key].column * n_times;
            if (routes[key].column >= 0 && !(states[at] & JS_PRESENT)) {
                values[at] = in[key];
                states[at] |= JS_PRESENT;
            }
        }
        return;
    }
    /* A failed read gives a row of zeros, control words included. */
    bool failed = layout->from_tacc && layout->has_controls && !present && all_zero(in, n_keys);
    for (size_t key = 0; key < n_keys; key++) {
        int column = routes[key].column, control = routes[key].control;
        if (control >= 0) {
            struct slot_state *slot = &slots[routes[key].slot];
            if (!failed && (!present || present[control]))
                column = follow_slot(gather, layout, key, in[control], slot, states);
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

static void fill(struct gather *gather)
{
    size_t last_layout = SIZE_MAX;
    for (size_t row = 0; row < gather->table->info.n_times; row++) {
        if (row)
            flag_restarts(gather, row);
        if (!gather->feed_of_row.items[row])
            continue;
        const struct feed *feed = &gather->feeds.items[gather->feed_of_row.items[row] - 1];
        if (feed->layout != last_layout)
            flag_new_events(gather, &gather->layouts.items[feed->layout], row);
        last_layout = feed->layout;
        gather->table->stored[row] = feed->shape->type;
        for (size_t device = 0; device < feed->shape->n_devices; device++)
            if (feed->devices[device].number >= 0)
                fill_device(gather, feed, gather->block_of_row.items[row], device, row);
    }
}

static void gather_free(struct gather *gather)
{
    for (size_t i = 0; i < gather->layouts.count; i++)
        layout_free(&gather->layouts.items[i]);
    free(gather->layouts.items);
    free(gather->feeds.items);
    free(gather->feed_of_row.items);
    free(gather->block_of_row.items);
    free(gather->slots.items);
    free(gather->events.items);
    names_free(&gather->devices);
    names_free(&gather->stored_devices);
    arena_free(&gather->scratch);
}

int gather_table(const struct js_archive *archive, const struct timeline *timeline,
                 const char *type, struct js_table **table, struct js_error *error)
{
    struct js_table *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->host = timeline->span->info.name;
    made->info = (struct js_table_info){.type = type,
                                        .about = "",
                                        .device_about = "",
                                        .n_times = timeline->samples.count,
                                        .times = timeline->times};
    struct gather gather = {.archive = archive, .timeline = timeline, .table = made};
    const char *cpus = rec_fact(timeline->span->facts, "cpus");
    gather.has_cpus = cpus && *cpus && cpulist_parse(&gather.cpus, cpus);

    int result = survey(&gather) < 0 || size_table(&gather) < 0 ? error_no_memory(error) : 0;
    if (!result)
        result = table_allocate(made, made->info.n_times, &made->values, &made->states, error);
    if (!result)
        fill(&gather);
    gather_free(&gather);
    if (result < 0)
        table_free(made);
    else
        *table = made;
    return result;
}
