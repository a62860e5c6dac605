#include "reader/series/table.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "reader/series/page_file.h"
#include "reader/series/timeline.h"

void table_free(struct js_table *table)
{
    if (!table)
        return;
    table_free(table->censored);
    free(table->columns.items);
    free(table->plain_columns.items);
    if (!table->page_file) {
        free(table->values);
        free(table->states);
    }
    arena_free(&table->memory);
    free(table);
}

int table_column(const struct js_table *table, const char *name)
{
    const struct column *columns = table->columns.items;
    uint32_t likeness = text_likeness(name);
    for (size_t i = 0; i < table->columns.count; i++)
        if (columns[i].likeness == likeness && text_equal(columns[i].key.name, name))
            return (int)i;
    return -1;
}

int table_add_column(struct js_table *table, struct column column)
{
    if (!column.likeness)
        column.likeness = text_likeness(column.key.name);
    return ARRAY_PUSH(table->columns, column) ? (int)table->columns.count - 1 : -ENOMEM;
}

void table_keep_column(struct js_table *table, const char *name)
{
    int key = table_column(table, name);
    size_t n_times = table->info.n_times, n_keys = table->info.n_keys;
    if (key < 0 || n_keys == 1)
        return;
    for (size_t device = 0; device < table->info.n_devices; device++) {
        size_t from = table_offset(table, device, (size_t)key);
        memmove(table->values + device * n_times, table->values + from,
                n_times * sizeof *table->values);
        memmove(table->states + device * n_times, table->states + from, n_times);
        table->series[device] = table->series[device * n_keys + (size_t)key];
    }
    table->timings = NULL;
    table->columns.items[0] = table->columns.items[key];
    table->info.n_keys = table->columns.count = 1;
}

int table_allocate(const struct js_table *table, size_t n_times, uint64_t **values,
                   uint8_t **states, struct js_error *error)
{
    size_t n_series = table->info.n_devices * table->info.n_keys;
    if (n_series > TABLE_MAX_CELLS / n_times)
        return error_set(error, E2BIG,
                         "%s on %s has %zu series of %zu times, which is over %d values",
                         table->info.type, table->host, n_series, n_times, TABLE_MAX_CELLS);
    uint64_t *new_values = calloc(n_series * n_times + 1, sizeof *new_values);
    uint8_t *new_states = calloc(n_series * n_times + 1, 1);
    if (!new_values || !new_states) {
        free(new_values);
        free(new_states);
        return error_no_memory(error);
    }
    *values = new_values;
    *states = new_states;
    return 0;
}

const struct js_table_info *js_table_get_info(const struct js_table *table)
{
    return &table->info;
}

void js_table_release_pages(const struct js_table *table)
{
    page_file_release_pages(table->page_file);
}

const char *js_table_device(const struct js_table *table, size_t index)
{
    return index < table->info.n_devices ? table->devices[index] : NULL;
}

const struct js_key *js_table_key(const struct js_table *table, size_t index)
{
    return index < table->info.n_keys ? &table->columns.items[index].key : NULL;
}

size_t js_table_names(const struct js_table *table, char *names, size_t size)
{
    size_t n_devices = table->info.n_devices, used = 0;
    for (size_t i = 0; i < n_devices + table->info.n_keys; i++) {
        const char *name =
            i < n_devices ? table->devices[i] : table->columns.items[i - n_devices].key.name;
        size_t length = strlen(name) + 1;
        if (used + length <= size)
            memcpy(names + used, name, length);
        used += length;
    }
    return used;
}

const struct js_series *js_table_series(const struct js_table *table, size_t device, size_t key)
{
    if (device >= table->info.n_devices || key >= table->info.n_keys)
        return NULL;
    return &table->series[device * table->info.n_keys + key];
}

int js_table_find_device(const struct js_table *table, const char *name, struct js_error *error)
{
    struct suggestions suggestions = {.wanted = name};
    char nearest[700];
    for (size_t i = 0; i < table->info.n_devices; i++)
        if (text_equal(table->devices[i], name))
            return (int)i;
    for (size_t i = 0; error && i < table->info.n_devices; i++)
        suggestions_offer(&suggestions, table->devices[i]);
    return error_set(error, ENOENT, "%s on %s has no device '%s'%s", table->info.type, table->host,
                     name, suggestions_format(&suggestions, nearest, sizeof nearest));
}

int js_table_find_key(const struct js_table *table, const char *name, struct js_error *error)
{
    struct suggestions suggestions = {.wanted = name};
    char nearest[700];
    int index = table_column(table, name);
    if (index >= 0)
        return index;
    for (size_t i = 0; error && i < table->info.n_keys; i++)
        suggestions_offer(&suggestions, table->columns.items[i].key.name);
    return error_set(error, ENOENT, "%s on %s has no key '%s'%s", table->info.type, table->host,
                     name, suggestions_format(&suggestions, nearest, sizeof nearest));
}

void js_rates(const int64_t *times, const uint64_t *values, const uint8_t *states, size_t n_times,
              double *rates)
{
    size_t from = SIZE_MAX;
    for (size_t row = 0; row < n_times; row++) {
        if (row)
            rates[row - 1] = NAN;
        if (states[row] == JS_ABSENT)
            continue;
        if (from < row && states[row] == JS_PRESENT && times[row] - times[from] >= SAME_TIME &&
            values[row] >= values[from]) {
            double rate =
                (double)(values[row] - values[from]) / ((double)(times[row] - times[from]) / 1e9);
            for (size_t i = from; i < row; i++)
                rates[i] = rate;
        }
        from = row;
    }
}

int js_table_rates(const struct js_table *table, size_t device, size_t key, double *rates,
                   struct js_error *error)
{
    const struct js_series *series = js_table_series(table, device, key);
    if (!series)
        return error_set(error, EINVAL, "%s has no device %zu with key %zu", table->info.type,
                         device, key);
    if (js_table_key(table, key)->kind != JS_COUNTER)
        return error_set(error, EINVAL, "%s %s is a gauge, and has no rate", table->info.type,
                         js_table_key(table, key)->name);
    js_rates(table->info.times, series->values, series->states, table->info.n_times, rates);
    return 0;
}
