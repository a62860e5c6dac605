/* A row for each value. */
#include <stdlib.h>

#include "base/array.h"
#include "base/memory_stream.h"
#include "render/export/export.h"
#include "render/format/spell.h"
#include "render/format/table.h"

/* ",host,type,device,key,": the same in all rows of a series. The caller frees it. */
static char *series_fields(const char *const *names, size_t count)
{
    char *text = NULL;
    size_t size;
    FILE *out = memory_stream_open(&text, &size);
    if (!out)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        putc(',', out);
        csv_write_text(out, names[i]);
    }
    putc(',', out);
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}

static bool write_table(FILE *out, const char *host, const struct spelt *times,
                        const struct js_table *table)
{
    const struct js_table_info *info = js_table_get_info(table);
    for (size_t i = 0; i < info->n_devices * info->n_keys; i++) {
        size_t device = i / info->n_keys, key = i % info->n_keys;
        const struct js_series *series = js_table_series(table, device, key);
        const char *names[] = {host, info->type, js_table_device(table, device),
                               js_table_key(table, key)->name};
        char *fields = series_fields(names, COUNT_OF(names));
        if (!fields)
            return false;
        for (size_t row = 0; row < info->n_times; row++) {
            fputs_unlocked(times[row].text, out);
            fputs_unlocked(fields, out);
            if (series->states[row] != JS_ABSENT)
                print_integer(out, series->values[row]);
            putc_unlocked('\n', out);
        }
        free(fields);
        js_table_release_pages(table);
    }
    return true;
}

static int write_host(void *out, const struct export_host *host, struct js_error *error)
{
    struct spelt *times = calloc(host->n_times + 1, sizeof *times);
    bool good = times;
    for (size_t row = 0; good && row < host->n_times; row++)
        times[row] = spell_seconds(host->times[row]);
    for (size_t i = 0; good && i < host->n_tables; i++)
        good = write_table(out, host->info->name, times, host->tables[i]);
    free(times);
    return good ? 0 : error_no_memory(error);
}

int export_csv(struct export *export, struct js_error *error)
{
    fputs("time,host,type,device,key,value\n", export->output.stream);
    return export_each_host(export, write_host, export->output.stream, error);
}
