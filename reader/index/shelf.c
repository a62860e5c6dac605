#include "reader/index/shelf.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/store.h"
#include "reader/runs/files.h"
#include "reader/runs/run.h"
#include "reader/summaries/entry.h"
#include "record/schema_files.h"

enum {
    /* Raise it with any change to what a summary finds, so that stored ones are made again. */
    ARITHMETIC = 1,
    SECONDS_BETWEEN_WRITES = 2 /* a commit waits for the disk */
};

struct waiting {
    const char *job;
    int64_t number, fingerprint;
    const void *blob;
    size_t size;
};

struct shelf {
    uint64_t definitions; /* a fingerprint of the library and the site's schemas */
    uint64_t site;        /* of the second alone */
    _Atomic uint64_t rules;
    pthread_mutex_t lock;
    pid_t opened_by; /* a child of fork must not use its parent's connection */
    struct database *database;
    ARRAY(struct waiting) waiting;
    time_t last_written;
    struct arena memory;
};

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return hash_mix(hash, text ? names_hash(text) : 0);
}

static uint64_t fingerprint_site(const char *config_dir)
{
    uint64_t hash = names_hash(PACKAGE_VERSION);
    char folder[PATH_MAX];
    struct listing listing = {0};
    struct bytes contents = {0};
    snprintf(folder, sizeof folder, "%s/schemas", config_dir);
    int result = folder_list(folder, &listing, NULL);
    for (size_t i = 0; !result && i < listing.files.count; i++) {
        const char *path = listing.files.items[i].path;
        if (text_ends(path, ".ini") && (result = file_read(path, LARGEST_CONTENTS, &contents)) == 0)
            hash = mix_text(mix_text(hash, path + strlen(folder)), contents.data);
    }
    free(contents.data);
    listing_free(&listing);
    return !result || result == -ENOENT ? hash : 0;
}

/* The built-in schemas and the arithmetic change with the library's file. */
static uint64_t mix_library(uint64_t hash)
{
    Dl_info library;
    if (!dladdr(accounting_fact_names, &library) || !library.dli_fname)
        return hash;
    struct stored_file file = stored_file_examine(library.dli_fname);
    return hash_mix(hash_mix(hash, file.size), (uint64_t)file.modified);
}

struct shelf *shelf_new(const char *config_dir)
{
    struct shelf *shelf = malloc(sizeof *shelf);
    uint64_t site = fingerprint_site(config_dir);
    if (shelf)
        *shelf = (struct shelf){.definitions = site ? mix_library(site) : 0,
                                .site = site,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .last_written = time(NULL)};
    return shelf;
}

uint64_t shelf_rules(struct shelf *shelf)
{
    if (shelf->site && !shelf->rules) {
        uint64_t hash = hash_mix(shelf->site, ARITHMETIC);
        for (const struct schema_file *file = schema_builtin_files; file->path; file++)
            hash = mix_text(hash, file->text);
        shelf->rules = hash;
    }
    return shelf->rules;
}

/* 0 if one of its files may have changed unseen. */
static uint64_t mix_span(uint64_t hash, const struct js_run *run, const struct span *span)
{
    hash = mix_text(mix_text(hash, span->info.name), span->job);
    hash = hash_mix(hash_mix(hash, (uint64_t)span->first.wall), (uint64_t)span->last.wall);
    hash = hash_mix(hash, (uint64_t)span->interval << 2 | (uint64_t)span->info.has_begin << 1 |
                              span->info.has_end);
    for (size_t i = 0; i < span->facts.count; i++)
        hash = mix_text(mix_text(hash, span->facts.items[i].name), span->facts.items[i].value);
    struct section_range sections = inventory_host(run->inventory, span->info.name);
    for (size_t i = 0; i < sections.count; i++) {
        if (!span_overlaps(span, sections.items[i]))
            continue;
        if (!sections.items[i]->source->stamp)
            return 0;
        hash = hash_mix(hash, sections.items[i]->source->stamp);
    }
    return hash;
}

uint64_t shelf_fingerprint(const struct js_run *run)
{
    uint64_t hash = run->archive->shelf->definitions;
    if (!hash || run->info.running || run->info.pruned || !run->info.n_hosts)
        return 0;
    hash = hash_mix(hash_mix(hash, (uint64_t)run->booking.start), (uint64_t)run->booking.end);
    hash = hash_mix(mix_text(hash, run->booking.hosts), problems_lose_data(&run->problems));
    hash = hash_mix(hash, run->stored ? (uint64_t)run->stored->made : 0);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        hash = mix_text(hash, run->booking.facts[i]);
    for (size_t i = 0; hash && i < run->info.n_hosts; i++)
        hash = mix_span(hash, run, &run->spans[i]);
    return hash;
}

static void write_waiting(struct shelf *shelf)
{
    if (shelf->waiting.count && shelf->opened_by == getpid()) {
        database_begin_writing(shelf->database);
        for (size_t i = 0; i < shelf->waiting.count; i++) {
            const struct waiting *one = &shelf->waiting.items[i];
            database_run(shelf->database, "INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?)",
                         "tiib", one->job, one->number, one->fingerprint, one->blob, one->size);
        }
        database_end_writing(shelf->database);
    }
    shelf->waiting.count = 0;
    shelf->last_written = time(NULL);
    arena_reset(&shelf->memory);
}

void shelf_free(struct shelf *shelf)
{
    if (!shelf)
        return;
    write_waiting(shelf);
    database_close(shelf->database);
    free(shelf->waiting.items);
    arena_free(&shelf->memory);
    pthread_mutex_destroy(&shelf->lock);
    free(shelf);
}

/* Locks the shelf. NULL if there is no index. */
static struct database *enter(const struct js_archive *archive)
{
    struct shelf *shelf = archive->shelf;
    pthread_mutex_lock(&shelf->lock);
    struct database *old = shelf->database;
    if (shelf->opened_by == getpid() && !(old && old->failure))
        return old;
    bool gave_up = old && old->failure && old->failure != SQLITE_ABORT &&
                   !(database_is_damaged(old) && database_reset(old));
    database_close(old);
    shelf->database = NULL;
    shelf->waiting.count = 0;
    shelf->opened_by = getpid();
    if (!gave_up)
        database_open(archive, false, &shelf->database, NULL);
    return shelf->database;
}

bool shelf_get(const struct js_run *run, uint64_t fingerprint, struct bytes *blob)
{
    struct database *database = enter(run->archive);
    bool found = false;
    if (database) {
        sqlite3_stmt *row = database_query(
            database, "SELECT data FROM summaries WHERE job = ? AND run = ? AND inputs = ?", "tii",
            run->info.job, (int64_t)run->info.number, (int64_t)fingerprint);
        if (database_row(database, row) && !store_open_blob(row, 0).damaged) {
            size_t size = (size_t)sqlite3_column_bytes(row, 0);
            found = bytes_reserve(blob, size) == 0;
            if (found)
                memcpy(blob->data, sqlite3_column_blob(row, 0), blob->size = size);
        }
        sqlite3_reset(row);
    }
    pthread_mutex_unlock(&run->archive->shelf->lock);
    return found;
}

void shelf_put(const struct js_run *run, uint64_t fingerprint, const struct bytes *blob)
{
    struct shelf *shelf = run->archive->shelf;
    const struct database *database = enter(run->archive);
    if (database && database->writable) {
        struct waiting one = {arena_strdup(&shelf->memory, run->info.job),
                              (int64_t)run->info.number, (int64_t)fingerprint,
                              arena_copy(&shelf->memory, blob->data, blob->size, 1), blob->size};
        if (!one.job || !one.blob || !ARRAY_PUSH(shelf->waiting, one) ||
            time(NULL) - shelf->last_written >= SECONDS_BETWEEN_WRITES)
            write_waiting(shelf);
    }
    pthread_mutex_unlock(&shelf->lock);
}
