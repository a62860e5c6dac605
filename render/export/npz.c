/* A run as numpy's arrays. */
#include <stdlib.h>

#include "base/memory_stream.h"
#include "render/export/document.h"
#include "render/format/npz.h"
#include "render/format/spell.h"

struct run_arrays {
    struct npz npz;
    bool wants_times; /* that all hosts share */
};

static void add_labels(struct npz *npz, const struct js_table *table, const char **texts)
{
    const struct js_table_info *info = js_table_get_info(table);
    struct npz_shape keys = {1, {info->n_keys}};
    for (size_t i = 0; i < info->n_devices; i++)
        texts[i] = js_table_device(table, i);
    npz_add_texts(npz, "devices", (struct npz_shape){1, {info->n_devices}}, texts);
    for (size_t i = 0; i < info->n_keys; i++)
        texts[i] = js_table_key(table, i)->name;
    npz_add_texts(npz, "keys", keys, texts);
    for (size_t i = 0; i < info->n_keys; i++)
        texts[i] = export_kind(js_table_key(table, i));
    npz_add_texts(npz, "kinds", keys, texts);
    for (size_t i = 0; i < info->n_keys; i++)
        texts[i] = js_table_key(table, i)->unit;
    npz_add_texts(npz, "units", keys, texts);
    for (size_t i = 0; i < info->n_devices * info->n_keys; i++) {
        enum js_bound bound = js_table_series(table, i / info->n_keys, i % info->n_keys)->bound;
        texts[i] = bound ? spell_bound(bound) : "";
    }
    npz_add_texts(npz, "bounds", (struct npz_shape){2, {info->n_devices, info->n_keys}}, texts);
}

static void write_bytes(void *bundle, const void *data, size_t size)
{
    bundle_write(bundle, data, size);
}

static void add_table(struct npz *npz, const struct js_table *table)
{
    const struct js_table_info *info = js_table_get_info(table);
    const struct js_series *first = js_table_series(table, 0, 0);
    struct npz_shape shape = {3, {info->n_devices, info->n_keys, info->n_times}};
    export_write_paged(table, first->values,
                       npz_open_array(npz, "values", 'u', sizeof *first->values, shape),
                       write_bytes, &npz->bundle);
    export_write_paged(table, first->states,
                       npz_open_array(npz, "states", 'u', sizeof *first->states, shape),
                       write_bytes, &npz->bundle);
    const char **texts = npz_allocate(npz, info->n_devices * info->n_keys, sizeof *texts);
    if (texts)
        add_labels(npz, table, texts);
}

static void add_times(struct npz *npz, const struct export_host *host)
{
    double *seconds = npz_allocate(npz, host->n_times, sizeof *seconds);
    for (size_t row = 0; seconds && row < host->n_times; row++)
        seconds[row] = export_seconds(host->times[row]);
    if (seconds)
        npz_add(npz, "times", 'f', sizeof *seconds, (struct npz_shape){1, {host->n_times}},
                seconds);
}

static int add_host(void *context, const struct export_host *host, struct js_error *error)
{
    struct run_arrays *arrays = context;
    struct npz *npz = &arrays->npz;
    if (arrays->wants_times)
        add_times(npz, host);
    arrays->wants_times = false;
    snprintf(npz->folder, sizeof npz->folder, "%s/", host->info->name);
    add_times(npz, host);
    for (size_t i = 0; i < host->n_tables; i++) {
        snprintf(npz->folder, sizeof npz->folder, "%s/%s/", host->info->name,
                 js_table_get_info(host->tables[i])->type);
        add_table(npz, host->tables[i]);
        arena_reset(&npz->memory);
    }
    return npz_check(npz, error);
}

static void add_identity(struct npz *npz, const struct export *export)
{
    char *json = NULL;
    size_t size, n_hosts = js_run_get_info(export->run)->n_hosts;
    FILE *out = memory_stream_open(&json, &size);
    if (out)
        export_json_identity(export, out);
    if (out && fclose(out) == 0)
        npz_add_texts(npz, "job", (struct npz_shape){0}, (const char *const[]){json});
    else
        npz->out_of_memory = true;
    free(json);
    const char **names = npz_allocate(npz, n_hosts, sizeof *names);
    for (size_t i = 0; names && i < n_hosts; i++)
        names[i] = js_run_host(export->run, i)->name;
    if (names)
        npz_add_texts(npz, "hosts", (struct npz_shape){1, {n_hosts}}, names);
}

int export_npz(struct export *export, struct js_error *error)
{
    struct run_arrays arrays = {.wants_times = export->align != JS_ALIGN_NONE};
    npz_start(&arrays.npz, &export->output,
              (int64_t)export_seconds(js_run_get_info(export->run)->end));
    add_identity(&arrays.npz, export);
    return npz_finish(&arrays.npz, export_each_host(export, add_host, &arrays, error), error);
}
