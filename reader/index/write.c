/* Making layers: of the items that have changed, and of what is alive in other layers. */
#include <stdlib.h>
#include <unistd.h>

#include "base/thread_id.h"
#include "reader/core/stamp.h"
#include "reader/index/jobs.h"
#include "reader/index/rows.h"

enum {
    MERGED_AT_ONCE = 4,
    LARGEST_LAYER = 128 << 20,
    MOST_RUNS = 1 << 17,
    SMALLEST_TIER = 256 << 10
};

/* All that `show` asks of a user's earlier runs. On a server, each row would else be a request. */
#define EARLIER_RUN_COLUMNS                                                                   \
    "name, cores, nodes, hosts, gpu_count, cluster, array_id, job, number, item, has_start, " \
    "length, elapsed, running_until, watch_until, state, exit_code, rules, summary_until"

enum {
    INSERT_ITEM,
    INSERT_RUN
};

static bool execute(struct index *index, struct layer *layer, const char *sql)
{
    return index_is_good(index) &&
           index_note_sql(index, sql ? sqlite3_exec(layer->file->database, sql, NULL, NULL, NULL)
                                     : SQLITE_NOMEM);
}

static void create_tables(struct index *index, struct layer *layer)
{
    sqlite3_str *create = sqlite3_str_new(NULL), *insert = sqlite3_str_new(NULL);
#define LIST_COLUMN(name) ", \"" #name "\""
    sqlite3_str_appendf(create,
                        "BEGIN; CREATE TABLE items (id INTEGER PRIMARY KEY, key, number, changing, "
                        "data); CREATE TABLE runs (%s",
                        &RUN_COLUMNS(LIST_COLUMN)[1]);
#undef LIST_COLUMN
    sqlite3_str_appendall(insert, "INSERT INTO runs VALUES (?");
    for (size_t i = 1; i < N_RUN_COLUMNS + layer->n_metrics; i++) {
        if (i >= N_RUN_COLUMNS)
            sqlite3_str_appendf(create, ", m%d", (int)(i - N_RUN_COLUMNS));
        sqlite3_str_appendall(insert, ",?");
    }
    sqlite3_str_appendall(create, ")");
    sqlite3_str_appendall(insert, ")");
    char *creating = sqlite3_str_finish(create), *inserting = sqlite3_str_finish(insert);
    if (index_open_layer(index, layer) && execute(index, layer, creating) &&
        index_prepare(index, layer, "INSERT INTO items VALUES (?, ?, ?, ?, ?)",
                      &layer->file->statements[INSERT_ITEM]))
        index_prepare(index, layer, inserting, &layer->file->statements[INSERT_RUN]);
    sqlite3_free(creating);
    sqlite3_free(inserting);
}

/* Makes *layer unless it is there. */
static bool start_layer(struct index *index, struct layer **layer)
{
    if (*layer || !index_is_good(index))
        return index_is_good(index);
    rows_add_metrics(index);
    *layer = index_is_good(index) ? malloc(sizeof **layer) : NULL;
    index_note_memory(index, *layer);
    if (!*layer)
        return false;
    **layer =
        (struct layer){.name = hash_mix(hash_mix((uint64_t)thread_id(), (uint64_t)clock_wall()),
                                        (uintptr_t)*layer),
                       .n_metrics = index->manifest.metrics.list.count,
                       .times = NO_TIME,
                       .watch = NO_TIME,
                       .first_with_files = INT64_MAX};
    create_tables(index, *layer);
    return index_is_good(index);
}

static void run_insert(struct index *index, sqlite3_stmt *insert)
{
    if (index_is_good(index))
        index_note_sql(index, sqlite3_step(insert));
    sqlite3_reset(insert);
    sqlite3_clear_bindings(insert);
}

static void add_item(struct index *index, struct layer *layer, const struct item *item)
{
    struct item_range *range = &layer->ranges[item->kind];
    range->lowest = !range->n_live || item->number < range->lowest ? item->number : range->lowest;
    range->highest =
        !range->n_live || item->number > range->highest ? item->number : range->highest;
    range->n_live++;
    layer->weight += item->size;
    layer->has_changing |= item->is_changing;

    sqlite3_stmt *insert = layer->file->statements[INSERT_ITEM];
    sqlite3_bind_int64(insert, 1, (int64_t)++layer->n_items);
    sqlite3_bind_text(insert, 2, item->key, -1, NULL);
    sqlite3_bind_int64(insert, 3, item->number);
    sqlite3_bind_int(insert, 4, item->is_changing);
    index_note_sql(index, sqlite3_bind_blob64(insert, 5, item->data, item->size, NULL));
    run_insert(index, insert);
}

/* The row that has been bound, of the item that was added last. */
static void add_run(struct index *index, struct layer *layer)
{
    sqlite3_stmt *insert = layer->file->statements[INSERT_RUN];
    sqlite3_bind_int64(insert, 1 + RUN_item, (int64_t)layer->n_items);
    run_insert(index, insert);
    layer->n_runs++;
}

static void measure_runs(struct index *index, struct layer *layer)
{
    sqlite3_stmt *row = NULL;
    if (index_prepare(
            index, layer,
            "SELECT min(time), max(time), min(time - watch_before), max(watch_until), "
            "max(wants_host_list), "
            "ifnull(min(CASE WHEN has_files THEN time END), 9223372036854775807) FROM runs",
            &row) &&
        index_note_sql(index, sqlite3_step(row))) {
        layer->times = (struct period){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
        layer->watch = (struct period){sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)};
        layer->wants_host_lists = sqlite3_column_int(row, 4);
        layer->first_with_files = sqlite3_column_int64(row, 5);
    }
    sqlite3_finalize(row);
}

/* It goes into the manifest, or is freed. A few runs are found as fast without indexes. */
static void finish_layer(struct index *index, struct layer *layer)
{
    enum {
        FEW_RUNS = 500
    };
    if (!layer)
        return;
    if (layer->n_runs)
        measure_runs(index, layer);
    if (layer->n_runs > FEW_RUNS)
        execute(index, layer,
                "CREATE INDEX by_time ON runs (time);"
                "CREATE INDEX by_user ON runs (user, time, " EARLIER_RUN_COLUMNS ");"
                "CREATE INDEX by_array ON runs (array_id) WHERE array_id NOTNULL;"
                "CREATE INDEX by_account ON runs (account, time);"
                "CREATE INDEX by_owner ON runs (owner) WHERE owner != '';"
                "CREATE INDEX by_owner_account ON runs (owner_account) WHERE owner_account != '';"
                "CREATE INDEX by_watch ON runs (watch_until)");
    execute(index, layer, "CREATE UNIQUE INDEX by_key ON items (key); COMMIT");
    layer_close(layer);
    if (!index_is_good(index) ||
        !index_note_memory(index, ARRAY_PUSH(index->manifest.layers, layer)))
        layer_free(layer);
    index->is_changed = true;
}

static void mark_dead(struct index *index, const struct item *item)
{
    struct layer *layer = item->layer;
    if (!layer ||
        !index_note_memory(index, layer->dead || (layer->dead = calloc(layer->n_items / 8 + 1, 1))))
        return;
    layer->dead[item->id / 8] |= (uint8_t)(1 << item->id % 8);
    layer->n_dead++;
    layer->dead_weight += item->stored_size;
    layer->ranges[item->kind].n_live--;
    index->is_changed = true;
}

static void drop_dead_layers(struct index *index)
{
    struct manifest *manifest = &index->manifest;
    size_t n_kept = 0;
    for (size_t i = 0; i < manifest->layers.count; i++) {
        struct layer *layer = manifest->layers.items[i];
        if (layer->n_dead < layer->n_items)
            manifest->layers.items[n_kept++] = layer;
        else
            layer_free(layer);
    }
    manifest->layers.count = n_kept;
    index->latest_found = NULL;
}

void index_write_layer(struct index *index)
{
    struct layer *layer = NULL;
    for (size_t i = 0; i < index->items.count && index_is_good(index); i++) {
        const struct item *item = index->items.items[i];
        if (item->is_changed)
            mark_dead(index, item);
        if (!item->is_changed || !item->size || !start_layer(index, &layer))
            continue;
        add_item(index, layer, item);
        const struct job *job = item->kind == ITEM_JOB ? item->decoded : NULL;
        for (size_t j = 0; job && j < job->runs.list.count; j++) {
            row_bind(index, layer->file->statements[INSERT_RUN], &job->runs, j);
            add_run(index, layer);
        }
    }
    finish_layer(index, layer);
    drop_dead_layers(index);
    for (size_t i = 0; index->n_changed_jobs && i < index->manifest.layers.count; i++)
        index_release_layer(index->manifest.layers.items[i]);
    names_free(&index->keys);
    index->keys = (struct names){0};
    index->items.count = index->n_changed_jobs = 0;
    arena_free(&index->memory);
}

/* ---- Merging ---- */

static void copy_run(struct index *index, sqlite3_stmt *row, struct layer *to)
{
    for (int i = 1, count = sqlite3_column_count(row); i < count; i++)
        if (sqlite3_column_type(row, i) != SQLITE_NULL)
            index_note_sql(index, sqlite3_bind_value(to->file->statements[INSERT_RUN], i + 1,
                                                     sqlite3_column_value(row, i)));
    add_run(index, to);
}

/* Items that are changing go into a layer of their own, so that the others' layers stay alive, and
 * have a bounded period. Runs lie in the order of their items. */
static void copy_layer(struct index *index, struct layer *from, struct layer *to[2])
{
    sqlite3_stmt *items = NULL, *runs = NULL;
    bool had_changing = from->has_changing;
    from->has_changing = true; /* so that it stays open */
    bool has_run =
        index_prepare(index, from,
                      "SELECT id, key, number, changing, data FROM items WHERE live(id)", &items) &&
        index_prepare(index, from, "SELECT * FROM runs WHERE live(item)", &runs) &&
        index_step(index, runs);
    while (index_step(index, items)) {
        struct item item = {.key = (const char *)sqlite3_column_text(items, 1),
                            .number = sqlite3_column_int64(items, 2),
                            .is_changing = sqlite3_column_int(items, 3),
                            .data = sqlite3_column_blob(items, 4),
                            .size = (size_t)sqlite3_column_bytes(items, 4)};
        if (!index_note_memory(index, item.key && item.data) ||
            !start_layer(index, &to[item.is_changing]))
            break;
        item.kind = (enum item_kind)((unsigned char)(*item.key - 'a') % N_ITEM_KINDS);
        add_item(index, to[item.is_changing], &item);
        for (; has_run && sqlite3_column_int64(runs, RUN_item) == sqlite3_column_int64(items, 0);
             has_run = index_step(index, runs))
            copy_run(index, runs, to[item.is_changing]);
    }
    sqlite3_finalize(items);
    sqlite3_finalize(runs);
    layer_close(from);
    from->has_changing = had_changing;
}

static uint64_t live_size(const struct layer *layer)
{
    return (uint64_t)((double)layer->size *
                      (1 - (double)layer->dead_weight / (double)(layer->weight + 1)));
}

static bool is_mostly_dead(const struct layer *layer)
{
    return layer->dead_weight > layer->weight / 2 || layer->n_dead > layer->n_items / 2;
}

/* Layers of one tier are of much the same size. -1 for one that is large enough. */
static int tier_of(const struct layer *layer)
{
    if (layer->has_changing)
        return 0;
    if (live_size(layer) > LARGEST_LAYER / 2 || layer->n_runs > MOST_RUNS / 2)
        return -1;
    int tier = 1;
    for (uint64_t size = SMALLEST_TIER; size < live_size(layer); size *= MERGED_AT_ONCE)
        tier++;
    return tier;
}

/* Returns how many to merge with this one, which is the first of them; 0 if it is not time yet. */
static size_t choose_layers(const struct manifest *manifest, size_t first, enum layer_place place,
                            struct layer **chosen)
{
    struct layer *own = chosen[0] = manifest->layers.items[first];
    uint64_t size = live_size(own), n_runs = own->n_runs;
    size_t count = 1;
    for (size_t i = first + 1;
         i < manifest->layers.count && tier_of(own) >= 0 && count < MERGED_AT_ONCE; i++) {
        struct layer *other = manifest->layers.items[i];
        if (other->place > place || tier_of(other) != tier_of(own))
            continue;
        size += live_size(other);
        n_runs += other->n_runs;
        if (size > LARGEST_LAYER || n_runs > MOST_RUNS)
            return count > 1 || own->has_changing || is_mostly_dead(own) ? count : 0;
        chosen[count++] = other;
    }
    return count == MERGED_AT_ONCE ? count : is_mostly_dead(own);
}

void index_merge_layers(struct index *index, enum layer_place place)
{
    struct manifest *manifest = &index->manifest;
    size_t n_changing_made = 0;
    for (size_t i = 0; i < manifest->layers.count && index_is_good(index); i++) {
        struct layer *chosen[MERGED_AT_ONCE], *made[2] = {NULL, NULL};
        const struct layer *own = manifest->layers.items[i];
        /* Merging leaves a changing layer that may be as large as before, so it is done once. */
        size_t count = own->place > place || (own->has_changing && n_changing_made)
                           ? 0
                           : choose_layers(manifest, i, place, chosen);
        for (size_t j = 0; j < count; j++)
            copy_layer(index, chosen[j], made);
        n_changing_made += made[1] != NULL;
        finish_layer(index, made[0]);
        finish_layer(index, made[1]);
        for (size_t j = 0; j < count && index_is_good(index); j++)
            chosen[j]->n_dead = chosen[j]->n_items;
        if (count) {
            drop_dead_layers(index);
            i = SIZE_MAX;
        }
    }
}
