/* Finding items, and changing them. Each is live in at most one layer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reader/index/index.h"

enum {
    MANY_JOBS = 500
};

static bool find_in(struct index *index, struct layer *layer, struct item *item,
                    struct arena *memory)
{
    sqlite3 *database = index_open_layer(index, layer);
    sqlite3_stmt **find = database ? layer->file->statements : NULL;
    if (!find ||
        (!*find && !index_note_sql(
                       index, sqlite3_prepare_v2(
                                  database, "SELECT id, data FROM items WHERE key = ? AND live(id)",
                                  -1, find, NULL))))
        return false;
    /* Ids come in no useful order, so a long update keeps the layer's pages. */
    if (index->n_changed_jobs > MANY_JOBS && !layer->file->has_large_cache)
        layer->file->has_large_cache =
            sqlite3_exec(database, "PRAGMA cache_size = -24000", NULL, NULL, NULL) == SQLITE_OK;
    int code = sqlite3_bind_text(*find, 1, item->key, -1, NULL);
    code = code ? code : sqlite3_step(*find);
    if (index_note_sql(index, code) && code == SQLITE_ROW) {
        const void *data = sqlite3_column_blob(*find, 1);
        item->id = sqlite3_column_int64(*find, 0);
        item->stored_size = item->size = (size_t)sqlite3_column_bytes(*find, 1);
        item->data = data ? arena_copy(memory, data, item->size, 1) : NULL;
        item->layer = index->latest_found = layer;
        index_note_memory(index, item->data);
    }
    sqlite3_reset(*find);
    return code == SQLITE_ROW;
}

/* How unlikely the layer is to have it; UINT64_MAX if it cannot. Jobs that end together have
 * nearly the same ids, so a layer's are dense, but for a few that ran or waited long. */
static uint64_t sparseness(const struct layer *layer, const struct item *item)
{
    const struct item_range *range = &layer->ranges[item->kind];
    if (!range->n_live || item->number < range->lowest || item->number > range->highest)
        return UINT64_MAX;
    return ((uint64_t)range->highest - (uint64_t)range->lowest) / range->n_live / 4;
}

static void find(struct index *index, struct item *item, struct arena *memory)
{
    const struct manifest *manifest = &index->manifest;
    struct layer *latest = index->latest_found;
    if (latest && sparseness(latest, item) < UINT64_MAX && find_in(index, latest, item, memory))
        return;
    for (uint64_t next, tried = 0; tried < UINT64_MAX && index_is_good(index); tried = next) {
        next = UINT64_MAX;
        for (size_t i = manifest->layers.count; i-- > 0;) {
            struct layer *layer = manifest->layers.items[i];
            uint64_t own = sparseness(layer, item);
            if (own == tried && layer != latest && find_in(index, layer, item, memory))
                return;
            next = own > tried && own < next ? own : next;
        }
    }
}

static bool start_item(struct index *index, struct item *item, const char *name,
                       struct arena *memory)
{
    size_t length = strlen(name);
    char *key = arena_take(memory, length + 2, 1);
    if (key) {
        *key = (char)('a' + item->kind);
        memcpy(key + 1, name, length + 1);
    }
    return index_note_memory(index, (item->key = key));
}

struct item index_fetch(struct index *index, enum item_kind kind, const char *name, int64_t number,
                        struct arena *memory)
{
    struct item item = {.kind = kind, .number = number};
    ssize_t known = start_item(index, &item, name, memory) && index->only_jobs
                        ? names_find(&index->keys, item.key)
                        : -1;
    if (known >= 0 && (item.size = index->items.items[known]->size))
        index_note_memory(
            index, (item.data = arena_copy(memory, index->items.items[known]->data, item.size, 1)));
    else if (index_is_good(index))
        find(index, &item, memory);
    return index_is_good(index) ? item : (struct item){0};
}

struct item *index_item(struct index *index, enum item_kind kind, const char *name, int64_t number)
{
    char key[PATH_MAX + 1];
    *key = (char)('a' + kind);
    *(char *)mempcpy(key + 1, name, strnlen(name, PATH_MAX - 1)) = '\0';
    ssize_t known = names_find(&index->keys, key);
    if (known >= 0 || !index_is_good(index))
        return index_is_good(index) ? index->items.items[known] : NULL;

    struct item found = index_fetch(index, kind, key + 1, number, &index->memory);
    struct item *item = arena_copy(&index->memory, &found, 1, sizeof found);
    return index_note_memory(index, item && ARRAY_PUSH(index->items, item) &&
                                        names_add(&index->keys, key) >= 0)
               ? item
               : NULL;
}

void item_set(struct index *index, struct item *item, const void *data, size_t size,
              bool is_changing)
{
    if (!item || (size == item->size && (!size || memcmp(data, item->data, size) == 0)))
        return;
    item->data = size ? arena_copy(&index->memory, data, size, 1) : NULL;
    item->size = item->data ? size : 0;
    item->is_changed = true;
    item->is_changing = is_changing;

    index_note_memory(index, item->size == size);
}

void item_set_coded(struct index *index, struct item *item, struct coder *coder, bool is_changing)
{
    codec_seal(&coder->codec);
    if (index_note_coder(index, coder))
        item_set(index, item, coder->codec.out.data, coder->codec.out.size, is_changing);
    free(coder->codec.out.data);
}

bool index_read_state(struct index *index, enum manifest_state state, struct coder *coder,
                      struct arena *memory)
{
    const struct bytes *bytes = &index->manifest.states[state];
    const void *copy = bytes->size ? arena_copy(memory, bytes->data, bytes->size, 1) : NULL;
    if (copy)
        coder_start(coder, index->archive, copy, bytes->size, memory);
    return bytes->size && index_note_memory(index, copy);
}

void index_set_state(struct index *index, enum manifest_state state, struct coder *coder)
{
    struct bytes *old = &index->manifest.states[state], *fresh = &coder->codec.out;
    codec_seal(&coder->codec);
    if (index_note_coder(index, coder) &&
        (old->size != fresh->size || memcmp(old->data, fresh->data, old->size) != 0)) {
        struct bytes unused = *old;
        *old = *fresh;
        *fresh = unused;
        index->is_changed = true;
    }
    free(fresh->data);
}
