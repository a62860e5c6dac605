/* Opening an index, and saving it. */
#include "reader/index/index.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/thread_id.h"
#include "reader/core/stamp.h"
#include "reader/input/remote.h"

/* So long may a reader take between the manifest and its layers. */
#define KEPT_FOR (1800 * NS_PER_SECOND)

enum {
    LARGEST_MANIFEST = 1 << 28,
    MOST_OPEN_LAYERS = 48,
    READ_WHOLE = 512 << 10, /* bytes, from a server */
    READ_AHEAD = 8,         /* pages, from a server */
    MOST_ATTEMPTS = 8
};

/* ---- Failures ---- */

bool index_note(struct index *index, int result)
{
    if (result < 0 && index_is_good(index))
        error_format(&index->failure, -result, "%s", index->cause.message);
    return index_is_good(index);
}

static bool note_damage(struct index *index, const char *how)
{
    return index_note(index, error_set(&index->cause, EUCLEAN, "the index is damaged: %s", how));
}

bool index_note_sql(struct index *index, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return index_is_good(index);
    if (code == SQLITE_NOMEM)
        return index_note_memory(index, false);
    /* Our own reads note their failures themselves, so these are of SQLite's temporary files. */
    if (code == SQLITE_IOERR || code == SQLITE_FULL || code == SQLITE_CANTOPEN)
        return index_note(index, error_set(&index->cause, EIO,
                                           "cannot sort in a temporary file (see TMPDIR): %s",
                                           sqlite3_errstr(code)));
    return note_damage(index, sqlite3_errstr(code));
}

bool index_note_coder(struct index *index, const struct coder *coder)
{
    return index_note_memory(index, !coder->codec.out_of_memory) &&
           (!coder->codec.damaged || note_damage(index, "an item makes no sense"));
}

/* ---- Reading layers ---- */

static int read_remote(struct index *index, const struct place *place, struct layer_file *file,
                       uint64_t offset, size_t size, void *out)
{
    const struct layer *layer = file->layer;
    char path[PATH_MAX];
    uint64_t piece = layer->size <= READ_WHOLE ? layer->size : READ_AHEAD * size;
    uint64_t first = offset - offset % piece, rest = layer->size - first;
    if (!file->ahead.size || file->ahead_offset != first) {
        /* It never changes, so it can be cached at once. */
        struct stored_file stored = {.path = path, .size = layer->size, .examined = index->now};
        struct store_range range = {&stored, first, rest < piece ? rest : piece, NULL};
        file->ahead.size = 0;
        if (!place_path(place, place_layer(place, layer->name).text, path) ||
            bytes_reserve(&file->ahead, range.size) < 0)
            return error_no_memory(&index->cause);
        range.out = file->ahead.data;
        int result = remote_read(place->remote, &range, 1, &index->cause);
        if (result < 0)
            return result == -ENOENT || result == -ESTALE ? -EUCLEAN
                                                          : remote_failure(result, &index->cause);
        file->ahead.size = range.size;
        file->ahead_offset = first;
    }
    memcpy(out, file->ahead.data + (offset - first), size);
    return 0;
}

static int read_local(struct index *index, const struct place *place, struct layer_file *file,
                      uint64_t offset, size_t size, void *out)
{
    char path[PATH_MAX];
    if (file->fd < 0 && place_path(place, place_layer(place, file->layer->name).text, path))
        file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int result = file->fd < 0 ? -errno : file_read_at(file->fd, offset, out, size);
    return result ? error_set(&index->cause, EUCLEAN, "the index cannot be read: %s",
                              strerror(-result))
                  : 0;
}

static int read_layer(void *context, struct layer_file *file, uint64_t offset, size_t size,
                      void *out)
{
    struct index *index = context;
    const struct place *place = &index->places[file->layer->place];
    bool good = place->store ? index_note(index, (place->remote ? read_remote : read_local)(
                                                     index, place, file, offset, size, out))
                             : note_damage(index, "a layer has no place");
    return good ? 0 : -EIO;
}

/* Those that change are kept open, since they are soon removed. */
sqlite3 *index_open_layer(struct index *index, struct layer *layer)
{
    if (!index_is_good(index) || layer->file)
        return index_is_good(index) ? layer->file->database : NULL;
    if (++index->n_open_layers % MOST_OPEN_LAYERS == 0)
        for (size_t i = 0; i < index->manifest.layers.count; i++)
            if (!index->manifest.layers.items[i]->has_changing)
                layer_close(index->manifest.layers.items[i]);
    if (!index_note_sql(index, layer_open(layer, read_layer, index)))
        return NULL;
    layer->file->applications = index->archive->applications;
    return layer->file->database;
}

void index_release_layer(const struct layer *layer)
{
    if (layer->file && layer->file->database)
        sqlite3_db_release_memory(layer->file->database);
}

bool index_prepare(struct index *index, struct layer *layer, const char *sql,
                   sqlite3_stmt **statement)
{
    sqlite3 *database = index_open_layer(index, layer);
    return database &&
           index_note_sql(index, sql ? sqlite3_prepare_v2(database, sql, -1, statement, NULL)
                                     : SQLITE_NOMEM);
}

bool index_step(struct index *index, sqlite3_stmt *rows)
{
    int code = index_has_time(index) ? sqlite3_step(rows) : SQLITE_DONE;
    return index_note_sql(index, code) && code == SQLITE_ROW;
}

const char *index_text(struct index *index, sqlite3_stmt *row, int column)
{
    bool is_null = sqlite3_column_type(row, column) == SQLITE_NULL;
    const char *text = (const char *)sqlite3_column_text(row, column);
    index_note_memory(index, text || is_null);
    return text;
}

/* ---- Opening ---- */

/* It is left empty if there is none that can be used. */
static void load_manifest(struct index *index, enum layer_place where, struct manifest *manifest)
{
    const struct place *place = &index->places[where];
    struct bytes bytes = {0};
    char path[PATH_MAX];
    int result = place->store
                     ? store_get(place->store, place->name, LARGEST_MANIFEST, &bytes, &index->cause)
                     : -ENOENT;
    if (place->asked_for && (result == -EFBIG || (!result && !manifest_may_replace(&bytes))) &&
        place_path(place, place->name, path))
        index_note(index, error_set(&index->cause, EEXIST,
                                    "%s: it is not an index, so it is left alone", path));
    else if (place->remote && result != -ENOENT && result != -EACCES)
        index_note(index, remote_failure(result, &index->cause));
    if (!result)
        result = manifest_read(&bytes, manifest);
    index_note_memory(index, result != -ENOMEM);
    if (result < 0)
        manifest_free(manifest);
    free(bytes.data);
}

enum trust {
    TRUST_BOTH,
    TRUST_SHARED,
    TRUST_NONE
};

/* A user's own manifest holds only until the shared one is replaced. */
static void choose_manifest(struct index *index, enum trust trust)
{
    struct manifest found[N_PLACES] = {0};
    for (enum layer_place where = IN_CACHE; where < N_PLACES; where++) {
        load_manifest(index, where, &found[where]);
        index->found_ids[where] = found[where].id;
    }
    bool own_holds =
        trust == TRUST_BOTH && found[IN_CACHE].id && found[IN_CACHE].base == found[IN_SHARED].id;
    enum layer_place chosen = own_holds ? IN_CACHE : trust == TRUST_NONE ? IN_MEMORY : IN_SHARED;
    index->published = trust == TRUST_NONE ? 0 : found[IN_SHARED].indexed;
    index->manifest = found[chosen];
    index->manifest.base = found[IN_SHARED].id;
    for (enum layer_place where = IN_CACHE; where < N_PLACES; where++)
        if (where != chosen)
            manifest_free(&found[where]);
    if (!index->manifest.last_number) /* so that two indexes hardly ever number a file alike */
        index->manifest.last_number = hash_mix(1, (uint64_t)index->now) % (1 << 20);
}

static struct index *open_index(struct js_archive *archive, bool publishes, enum trust trust)
{
    struct index *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    index->archive = archive_ref(archive->parent ? archive->parent : archive);
    index->now = clock_wall();
    index->deadline = archive->deadline;
    struct place *shared = &index->places[IN_SHARED];
    char path[PATH_MAX];
    if (index_note(index, place_open_shared(archive, shared, &index->cause)) &&
        (!shared->asked_for || !shared->is_writable))
        index_note(index, place_open_cache(archive, &index->places[IN_CACHE], &index->cause));
    index->publishes = shared->store && shared->is_writable && (publishes || shared->asked_for);
    index->is_unsaveable = !index->publishes && !index->places[IN_CACHE].store;
    const char *folder = shared->store && place_path(shared, shared->name, path) ? path
                         : archive->store                                        ? archive->path
                                                                                 : NULL;
    index_note_memory(index, store_start_permissions(&index->permissions, folder, &index->lasting));
    if (index_is_good(index))
        choose_manifest(index, trust);
    index->permissions.mode &= ~index->manifest.closed;
    return index;
}

void index_close(struct index *index)
{
    if (!index)
        return;
    manifest_free(&index->manifest);
    for (enum layer_place where = IN_CACHE; where < N_PLACES; where++)
        place_close(&index->places[where]);
    names_free(&index->keys);
    free(index->items.items);
    free(index->changed_periods.items);
    arena_free(&index->memory);
    arena_free(&index->lasting);
    js_archive_unref(index->archive);
    free(index);
}

/* Damage is believed only once the manifests are seen to have stayed as they were. */
int index_use(struct js_archive *archive, bool publishes, bool rebuilds,
              void (*use)(struct index *index, void *context), void *context, struct index **kept,
              struct js_error *error)
{
    enum trust trust = rebuilds ? TRUST_NONE : TRUST_BOTH;
    uint64_t ids_before[N_PLACES] = {0};
    for (int attempt = 1;; attempt++) {
        struct index *index = open_index(archive, publishes, trust);
        if (index && attempt > 1 && trust < TRUST_NONE &&
            memcmp(ids_before, index->found_ids, sizeof ids_before) == 0) {
            index_close(index);
            index = open_index(archive, publishes, ++trust);
        }
        if (!index)
            return error_no_memory(error);
        if (index_is_good(index))
            use(index, context);
        int code = index->failure.code;
        bool again = (code == EUCLEAN || code == ESTALE) && attempt < MOST_ATTEMPTS;
        if (code && !again)
            error_format(error, code, "%s", index->failure.message);
        for (size_t i = 0; i < N_PLACES; i++)
            ids_before[i] = code == EUCLEAN ? index->found_ids[i] : 1;
        if (!code && kept)
            *kept = index;
        else
            index_close(index);
        if (!again)
            return -code;
    }
}

/* ---- Saving ---- */

static int upload(struct index *index, struct layer *layer, enum layer_place where, mode_t mode)
{
    const struct place *from = &index->places[layer->place], *to = &index->places[where];
    int result = layer->place == IN_MEMORY
                     ? 0
                     : store_get(from->store, place_layer(from, layer->name).text, layer->size,
                                 &layer->image, &index->cause);
    if (!result && layer->place != IN_MEMORY && layer->image.size != layer->size)
        result = error_set(&index->cause, EIO, "a file of the index in the cache is cut short");
    if (!result)
        result = store_put(to->store, place_layer(to, layer->name).text, layer->image.data,
                           layer->size, mode, &index->cause);
    if (result < 0)
        return result;
    if (layer->file && layer->file->fd >= 0)
        layer_close(layer);
    layer->place = where;
    free(layer->image.data);
    layer->image = (struct bytes){0};
    return 0;
}

static bool has_layer(const struct manifest *manifest, uint64_t name)
{
    for (size_t i = 0; i < manifest->layers.count; i++)
        if (manifest->layers.items[i]->name == name)
            return true;
    return false;
}

static bool keeps_layer(const void *context, uint64_t name)
{
    const struct manifest *manifest = context;
    for (size_t i = 0; i < manifest->retired.count; i++)
        if (manifest->retired.items[i].name == name)
            return true;
    return has_layer(manifest, name);
}

/* Retires what the manifest that is being replaced has, and this one lacks. */
static bool retire_layers(struct index *index, const struct manifest *old, enum layer_place where,
                          int64_t now)
{
    struct manifest *manifest = &index->manifest;
    bool good = true;
    manifest->retired.count = 0;
    for (size_t i = 0; good && i < old->retired.count; i++)
        if (llabs(now - old->retired.items[i].since) < KEPT_FOR &&
            !has_layer(manifest, old->retired.items[i].name))
            good = ARRAY_PUSH(manifest->retired, old->retired.items[i]);
    for (size_t i = 0; good && i < old->layers.count; i++)
        if (old->layers.items[i]->place == where &&
            !has_layer(manifest, old->layers.items[i]->name))
            good = ARRAY_PUSH(manifest->retired,
                              (struct retired_layer){old->layers.items[i]->name, now});
    return good;
}

static void close_layers(const struct place *place, const struct manifest *manifest, mode_t mode)
{
    char path[PATH_MAX];
    for (size_t i = 0, n_live = manifest->layers.count;
         !place->remote && i < n_live + manifest->retired.count; i++)
        if (place_path(place,
                       place_layer(place, i < n_live ? manifest->layers.items[i]->name
                                                     : manifest->retired.items[i - n_live].name)
                           .text,
                       path))
            chmod(path, mode);
}

static int replace_manifest(struct index *index, enum layer_place where, const struct manifest *old,
                            mode_t mode)
{
    struct manifest *manifest = &index->manifest;
    const struct place *place = &index->places[where];
    struct bytes bytes = {0};
    manifest->written = clock_wall();
    manifest->id =
        hash_mix(hash_mix(old->id, (uint64_t)manifest->written), (uint64_t)thread_id()) | 2;
    manifest->closed = 0644 & ~index->permissions.mode;
    int result =
        retire_layers(index, old, where, manifest->written) && manifest_write(manifest, &bytes)
            ? store_put(place->store, place->name, bytes.data, bytes.size, mode, &index->cause)
            : error_no_memory(&index->cause);
    free(bytes.data);
    if (result < 0)
        return result;
    index->found_ids[where] = manifest->id;
    if (where == IN_SHARED && manifest->closed != old->closed)
        close_layers(place, manifest, mode);
    for (size_t i = 0; i < old->retired.count; i++)
        if (!keeps_layer(manifest, old->retired.items[i].name))
            store_remove(place->store, place_layer(place, old->retired.items[i].name).text, NULL);
    place_sweep(place, manifest->written - 2 * KEPT_FOR, keeps_layer, manifest);
    return 0;
}

/* Of two writers the last wins, unless the other may have removed its layers. Then `index` starts
 * again. */
static int save_in(struct index *index, enum layer_place where)
{
    struct manifest *manifest = &index->manifest, old = {0};
    mode_t mode = where == IN_SHARED ? index->permissions.mode : 0600;
    index_merge_layers(index, where);
    load_manifest(index, where, &old);
    int result = index_is_good(index) ? 0 : -index->failure.code;
    for (size_t i = 0; !result && old.id != index->found_ids[where] && i < manifest->layers.count;
         i++)
        if (manifest->layers.items[i]->place == where &&
            !keeps_layer(&old, manifest->layers.items[i]->name))
            result = error_set(&index->cause, ESTALE,
                               "another process has replaced the index meanwhile");
    if (!result && !old.id)
        place_prepare(index->archive, &index->places[where], where == IN_CACHE);
    for (size_t i = 0; !result && i < manifest->layers.count; i++)
        if (manifest->layers.items[i]->place < where)
            result = upload(index, manifest->layers.items[i], where, mode);
    if (!result)
        result = replace_manifest(index, where, &old, mode);
    if (!result && where == IN_SHARED)
        manifest->base = manifest->id;
    manifest_free(&old);
    return result;
}

enum layer_place index_save(struct index *index)
{
    bool is_published = index->manifest.id && index->manifest.id == index->found_ids[IN_SHARED];
    if (!index->publishes && !index->places[IN_CACHE].store)
        error_format(
            &index->cause, ENOENT,
            "there is no place for an index: the archive must be a folder, and either it or "
            "$XDG_CACHE_HOME or $HOME must be yours");
    if (!index_is_good(index) || index->is_unsaveable)
        return IN_MEMORY;
    if (!index->is_changed && index->manifest.closed == (0644 & ~index->permissions.mode) &&
        (is_published || !index->publishes))
        return is_published ? IN_SHARED : index->manifest.id ? IN_CACHE : IN_MEMORY;
    enum layer_place where = index->publishes ? IN_SHARED : IN_CACHE;
    int result = index->places[where].store ? save_in(index, where) : -ENOENT;
    /* Only a server's refusal shows that it is not ours to write to. */
    if (where == IN_SHARED && index->places[where].remote &&
        (result == -EACCES || result == -ENOTSUP || result == -ENOENT)) {
        index->publishes = false;
        return index_save(index);
    }
    index->is_unsaveable = result < 0;
    index->is_changed = result < 0;
    return result < 0 ? IN_MEMORY : where;
}
