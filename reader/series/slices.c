#include "reader/series/slices.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "reader/series/derive.h"
#include "reader/series/page_file.h"

enum {
    SLICE_CELLS = 1 << 20, /* of a table in a page file, that are in memory at once */
    FEWEST_PAGED = 1 << 16
};

static int make_series(const struct table_request *request, const struct survey *survey,
                       struct js_table *table, size_t first_device, struct js_error *error)
{
    int result = table_allocate(table, table->info.n_times, &table->values, &table->states, error);
    if (!result && (fill_table(survey, table, first_device) < 0 ||
                    derive_table(table, request->timeline->span->interval) < 0))
        result = error_no_memory(error);
    if (!result && request->wanted.key)
        table_keep_column(table, request->wanted.key);
    return result < 0 ? result : align_table(table, request->alignment, error);
}

static int page_file_slice(struct page_file *page_file, struct js_table *table,
                           const struct js_table *slice, size_t first_device,
                           struct js_error *error)
{
    size_t n_times = slice->info.n_times, n_series = slice->info.n_devices * slice->info.n_keys;
    size_t first = first_device * slice->info.n_keys;
    for (size_t i = 0; i < n_series; i++) {
        table->series[first + i] = slice->series[i];
        table->series[first + i].values = table->values + (first + i) * n_times;
        table->series[first + i].states = table->states + (first + i) * n_times;
    }
    if (slice->timings)
        memcpy(table->timings + first, slice->timings, n_series * sizeof *slice->timings);
    for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
        table->info.corrections[kind] += slice->info.corrections[kind];
    int result = page_file_write(page_file, table->values + first * n_times, slice->values,
                                 n_series * n_times * sizeof *slice->values, error);
    return result < 0 ? result
                      : page_file_write(page_file, table->states + first * n_times, slice->states,
                                        n_series * n_times, error);
}

static int make_slice(const struct table_request *request, const struct survey *survey,
                      size_t first, size_t count, struct js_error *error)
{
    struct js_table *table = survey->table, *slice = malloc(sizeof *slice);
    if (!slice)
        return error_no_memory(error);
    *slice = (struct js_table){{.type = table->info.type,
                                .n_devices = count,
                                .n_keys = table->info.n_keys,
                                .n_times = table->info.n_times,
                                .times = table->info.times},
                               table->host,
                               table->only_key,
                               .per_cpu = table->per_cpu,
                               .devices = table->devices + first,
                               .stored = table->stored};
    bool good = true;
    for (size_t key = 0; good && key < table->columns.count; key++)
        good = ARRAY_PUSH(slice->columns, table->columns.items[key]);
    int result = good ? make_series(request, survey, slice, first, error) : error_no_memory(error);
    if (!result)
        result = page_file_slice(request->timeline->page_file, table, slice, first, error);
    table_free(slice);
    return result;
}

/* Devices do not depend on each other, so a few are made at a time. */
static int make_in_slices(const struct table_request *request, const struct survey *survey,
                          struct js_error *error)
{
    struct js_table *table = survey->table;
    struct page_file *page_file = request->timeline->page_file;
    int only = request->wanted.key ? table_column(table, request->wanted.key) : -1;
    size_t n_devices = table->info.n_devices, n_times = request->alignment->n_times;
    size_t n_series = n_devices * (only < 0 ? table->info.n_keys : 1);
    size_t step = SLICE_CELLS / (table->info.n_keys * table->info.n_times + 1) + 1;
    void *values = NULL;
    if (!(table->series = arena_alloc(&table->memory, n_series, sizeof *table->series)) ||
        !(table->timings = arena_alloc(&table->memory, n_series, sizeof *table->timings)))
        return error_no_memory(error);
    int result =
        page_file_reserve(page_file, n_series * n_times * (sizeof(uint64_t) + 1), &values, error);
    if (result < 0)
        return result;
    table->page_file = page_file;
    table->values = values;
    table->states = (uint8_t *)(table->values + n_series * n_times);
    for (size_t first = 0; !result && first < n_devices; first += step)
        result = make_slice(request, survey, first,
                            step < n_devices - first ? step : n_devices - first, error);
    if (only >= 0) {
        table->columns.items[0] = table->columns.items[only];
        table->info.n_keys = table->columns.count = 1;
    }
    table->info.times = request->alignment->times;
    table->info.n_times = n_times;
    return result;
}

int make_all_series(const struct table_request *request, const struct survey *survey,
                    struct js_error *error)
{
    const struct js_table_info *info = &survey->table->info;
    return request->timeline->page_file &&
                   info->n_devices * info->n_keys > FEWEST_PAGED / info->n_times
               ? make_in_slices(request, survey, error)
               : make_series(request, survey, survey->table, 0, error);
}
