/* A zip file of arrays in numpy's .npy format, version 1.0. None needs pickle to be loaded. */
#include <endian.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "cli/bundle.h"
#include "cli/export_document.h"
#include "cli/spell.h"

#define NATIVE (__BYTE_ORDER == __LITTLE_ENDIAN ? '<' : '>')

enum {
    PREAMBLE = 10,
    HEADER = 128 /* numpy wants a multiple of 64 */
};

struct npz {
    struct bundle bundle;
    struct arena memory; /* for one table */
    bool out_of_memory;
    bool wants_times; /* that all hosts share */
    char folder[600];
};

static void *allocate(struct npz *npz, size_t count, size_t size)
{
    void *items = arena_alloc(&npz->memory, count + 1, size);
    npz->out_of_memory |= !items;
    return items;
}

struct shape {
    size_t n_axes, lengths[3];
};

/* `kind` is numpy's letter. For U, `width` counts characters, and otherwise bytes. */
static void add_array(struct npz *npz, const char *name, char kind, size_t width,
                      struct shape shape, const void *items)
{
    char header[HEADER + 1] = "\x93NUMPY\x01", path[sizeof npz->folder + 32];
    size_t size = kind == 'U' ? width * sizeof(uint32_t) : width;
    header[PREAMBLE - 2] = HEADER - PREAMBLE;
    char lengths[80] = "", description[160];
    for (size_t i = 0; i < shape.n_axes; i++) {
        size *= shape.lengths[i];
        sprintf(lengths + strlen(lengths), "%zu,", shape.lengths[i]);
    }
    snprintf(description, sizeof description,
             "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%s)}", NATIVE, kind, width,
             lengths);
    snprintf(header + PREAMBLE, sizeof header - PREAMBLE, "%-*.*s\n", HEADER - PREAMBLE - 1,
             HEADER - PREAMBLE - 1, description);
    snprintf(path, sizeof path, "%s%s.npy", npz->folder, name);
    bundle_add(&npz->bundle, path, HEADER + size);
    bundle_write(&npz->bundle, header, HEADER);
    bundle_write(&npz->bundle, items, size);
}

static void add_texts(struct npz *npz, const char *name, struct shape shape,
                      const char *const *texts)
{
    size_t count = 1, width = 1;
    for (size_t i = 0; i < shape.n_axes; i++)
        count *= shape.lengths[i];
    for (size_t i = 0; i < count; i++)
        width = strlen(texts[i]) > width ? strlen(texts[i]) : width;
    uint32_t *characters = allocate(npz, count * width, sizeof *characters);
    if (!characters)
        return;
    for (size_t i = 0; i < count; i++) {
        uint32_t *next = characters + i * width;
        for (const char *at = texts[i]; *at; next++) {
            size_t length = text_decode(at, next);
            *next = length ? *next : 0xfffd;
            at += length ? length : 1;
        }
    }
    add_array(npz, name, 'U', width, shape, characters);
}

static void add_labels(struct npz *npz, const struct js_table *table, const char **texts)
{
    const struct js_table_info *info = js_table_get_info(table);
    struct shape keys = {1, {info->n_keys}};
    for (size_t i = 0; i < info->n_devices; i++)
        texts[i] = js_table_device(table, i);
    add_texts(npz, "devices", (struct shape){1, {info->n_devices}}, texts);
    for (size_t i = 0; i < info->n_keys; i++)
        texts[i] = js_table_key(table, i)->name;
    add_texts(npz, "keys", keys, texts);
    for (size_t i = 0; i < info->n_keys; i++)
        texts[i] = export_kind(js_table_key(table, i));
    add_texts(npz, "kinds", keys, texts);
    for (size_t i = 0; i < info->n_keys; i++)
        texts[i] = js_table_key(table, i)->unit;
    add_texts(npz, "units", keys, texts);
    for (size_t i = 0; i < info->n_devices * info->n_keys; i++) {
        enum js_bound bound = js_table_series(table, i / info->n_keys, i % info->n_keys)->bound;
        texts[i] = bound ? spell_bound(bound) : "";
    }
    add_texts(npz, "bounds", (struct shape){2, {info->n_devices, info->n_keys}}, texts);
}

static void add_table(struct npz *npz, const struct js_table *table)
{
    const struct js_table_info *info = js_table_get_info(table);
    const struct js_series *first = js_table_series(table, 0, 0);
    struct shape shape = {3, {info->n_devices, info->n_keys, info->n_times}};
    add_array(npz, "values", 'u', sizeof *first->values, shape, first->values);
    add_array(npz, "states", 'u', sizeof *first->states, shape, first->states);
    const char **texts = allocate(npz, info->n_devices * info->n_keys, sizeof *texts);
    if (texts)
        add_labels(npz, table, texts);
}

static void add_times(struct npz *npz, const struct export_host *host)
{
    double *seconds = allocate(npz, host->n_times, sizeof *seconds);
    for (size_t row = 0; seconds && row < host->n_times; row++)
        seconds[row] = export_seconds(host->times[row]);
    if (seconds)
        add_array(npz, "times", 'f', sizeof *seconds, (struct shape){1, {host->n_times}}, seconds);
}

static int add_host(void *context, const struct export_host *host, struct js_error *error)
{
    struct npz *npz = context;
    if (npz->wants_times)
        add_times(npz, host);
    npz->wants_times = false;
    snprintf(npz->folder, sizeof npz->folder, "%s/", host->info->name);
    add_times(npz, host);
    for (size_t i = 0; i < host->n_tables; i++) {
        snprintf(npz->folder, sizeof npz->folder, "%s/%s/", host->info->name,
                 js_table_get_info(host->tables[i])->type);
        add_table(npz, host->tables[i]);
        arena_reset(&npz->memory);
    }
    return npz->out_of_memory ? error_no_memory(error) : bundle_check(&npz->bundle, error);
}

static void add_identity(struct npz *npz, const struct export *export)
{
    char *json = NULL;
    size_t size, n_hosts = js_run_get_info(export->run)->n_hosts;
    FILE *out = memory_stream_open(&json, &size);
    if (out)
        export_json_identity(export, out);
    if (out && fclose(out) == 0)
        add_texts(npz, "job", (struct shape){0}, (const char *const[]){json});
    else
        npz->out_of_memory = true;
    free(json);
    const char **names = allocate(npz, n_hosts, sizeof *names);
    for (size_t i = 0; names && i < n_hosts; i++)
        names[i] = js_run_host(export->run, i)->name;
    if (names)
        add_texts(npz, "hosts", (struct shape){1, {n_hosts}}, names);
}

int export_npz(struct export *export, struct js_error *error)
{
    struct npz npz = {.wants_times = export->align != JS_ALIGN_NONE};
    bundle_start(&npz.bundle, BUNDLE_ZIP, &export->file,
                 (int64_t)export_seconds(js_run_get_info(export->run)->end));
    add_identity(&npz, export);
    int result = export_each_host(export, add_host, &npz, error);
    arena_free(&npz.memory);
    return bundle_finish(&npz.bundle, result, error);
}
