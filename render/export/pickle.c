/* The pickle is one call, jobstats.restore(version, [buffer, ...], json). The arrays go out as
 * the hosts are read, and the JSON that describes them follows. It names nothing of numpy's, whose
 * inner names change from version to version. docs/formats.md gives the format. */
#include <endian.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/memory_stream.h"
#include "base/names.h"
#include "render/export/export.h"
#include "render/job/report.h"

/* Protocol 5; the function; the start of its arguments; format 1; an empty list. */
static const char opening[] = "\x80\x05"
                              "cjobstats\nrestore\n(K\x01]";
/* The end of the arguments; the call; stop. */
static const char closing[] = "tR.";

enum opcode {
    OP_APPEND = 'a',
    OP_TEXT = 0x8d,
    OP_BYTEARRAY = 0x96
};

struct pickle {
    FILE *out;
    struct json json;
    struct names schemas; /* lists of keys as JSON, since hosts mostly share them */
};

static void put_sized(FILE *out, enum opcode opcode, size_t size)
{
    uint64_t little = htole64(size);
    fputc(opcode, out);
    fwrite(&little, sizeof little, 1, out);
}

static void put_buffer(FILE *out, const void *items, size_t count, size_t size)
{
    put_sized(out, OP_BYTEARRAY, count * size);
    if (count)
        fwrite(items, size, count, out);
    fputc(OP_APPEND, out);
}

static void write_bytes(void *out, const void *data, size_t size)
{
    fwrite(data, 1, size, out);
}

static void put_cells(FILE *out, const struct js_table *table, const void *cells, size_t size)
{
    put_sized(out, OP_BYTEARRAY, size);
    export_write_paged(table, cells, size, write_bytes, out);
    fputc(OP_APPEND, out);
}

/* A buffer of one member of every series. */
static void put_members(FILE *out, const struct js_table *table, size_t offset, size_t size)
{
    const struct js_table_info *info = js_table_get_info(table);
    put_sized(out, OP_BYTEARRAY, info->n_devices * info->n_keys * size);
    for (size_t device = 0; device < info->n_devices; device++)
        for (size_t key = 0; key < info->n_keys; key++)
            fwrite((const char *)js_table_series(table, device, key) + offset, size, 1, out);
    fputc(OP_APPEND, out);
}

/* The number of the table's list of keys, or -1 if memory ran out. */
static ssize_t schema_number(struct names *schemas, const struct js_table *table)
{
    char *text = NULL;
    size_t size;
    struct json json = {.out = memory_stream_open(&text, &size)};
    if (!json.out)
        return -1;
    const struct js_key *key;
    json_open(&json, NULL, '[');
    for (size_t i = 0; (key = js_table_key(table, i)); i++) {
        json_open(&json, NULL, '[');
        json_text(&json, NULL, key->name);
        json_text(&json, NULL, export_kind(key));
        json_text(&json, NULL, key->unit);
        json_text(&json, NULL, key->about);
        json_close(&json, ']');
    }
    json_close(&json, ']');
    bool whole = !ferror(json.out);
    ssize_t number = !fclose(json.out) && whole ? names_add(schemas, text) : -1;
    free(text);
    return number;
}

static int put_table(struct pickle *pickle, const struct js_table *table, struct js_error *error)
{
    const struct js_table_info *info = js_table_get_info(table);
    ssize_t schema = schema_number(&pickle->schemas, table);
    if (schema < 0)
        return error_no_memory(error);
    struct json *json = &pickle->json;
    json_open(json, NULL, '{');
    json_text(json, "type", info->type);
    json_count(json, "schema", (uint64_t)schema);
    json_bool(json, "shared", info->shared);
    json_open(json, "devices", '[');
    for (size_t i = 0; i < info->n_devices; i++)
        json_text(json, NULL, js_table_device(table, i));
    json_close(json, ']');
    json_close(json, '}');

    const struct js_series *first = js_table_series(table, 0, 0);
    size_t count = info->n_devices * info->n_keys * info->n_times;
    put_cells(pickle->out, table, first->values, count * sizeof(uint64_t));
    put_cells(pickle->out, table, first->states, count * sizeof(uint8_t));
    put_members(pickle->out, table, offsetof(struct js_series, total), sizeof first->total);
    put_members(pickle->out, table, offsetof(struct js_series, seconds), sizeof first->seconds);
    put_members(pickle->out, table, offsetof(struct js_series, coverage), sizeof first->coverage);
    _Static_assert(sizeof first->bound == 4, "the format has 32 bits for a bound");
    put_members(pickle->out, table, offsetof(struct js_series, bound), sizeof first->bound);
    return 0;
}

static int put_host(void *context, const struct export_host *host, struct js_error *error)
{
    struct pickle *pickle = context;
    struct json *json = &pickle->json;
    put_buffer(pickle->out, host->times, host->n_times, sizeof *host->times);
    json_open(json, NULL, '{');
    json_text(json, "name", host->info->name);
    json_text(json, "full_name", host->info->full_name);
    json_open(json, "tables", '[');
    int result = 0;
    for (size_t i = 0; !result && i < host->n_tables; i++)
        result = put_table(pickle, host->tables[i], error);
    json_close(json, ']');
    json_close(json, '}');
    return result;
}

static void put_histories(struct pickle *pickle, const struct js_summary *summary)
{
    const struct js_history *history = js_summary_history(summary);
    size_t n_times = 0;
    const int64_t *times = history ? js_history_times(history, &n_times) : NULL;
    const struct js_metric *metric;
    json_open(&pickle->json, "histories", '{');
    for (size_t i = 0; n_times && (metric = js_summary_metric(summary, i)); i++) {
        if (!metric->definition->over_time)
            continue;
        json_text(&pickle->json, metric->definition->name, metric->definition->unit);
        put_buffer(pickle->out, times, n_times, sizeof *times);
        put_buffer(pickle->out, js_history_values(history, i), n_times - 1, sizeof(double));
    }
    json_close(&pickle->json, '}');
}

static int put_run(struct pickle *pickle, struct export *export, const struct js_summary *summary,
                   struct js_error *error)
{
    struct json *json = &pickle->json;
    json_open(json, NULL, '{');
    job_json_heading(json, export->run, summary);
    job_json_summary(json, export->run, summary);
    json_text(json, "align", export_alignments[export->align]);
    json_bool(json, "little_endian", BYTE_ORDER == LITTLE_ENDIAN);
    json_open(json, "facts", '{');
    facts_write_json(json, export->run, FACTS_ALL);
    json_close(json, '}');
    json_open(json, "tables_by_host", '[');
    int result = export_each_host(export, put_host, pickle, error);
    json_close(json, ']');
    put_histories(pickle, summary);
    json_open(json, "schemas", '[');
    for (size_t i = 0; i < pickle->schemas.list.count; i++)
        fprintf(json->out, "%s%s", i ? "," : "", pickle->schemas.list.items[i]);
    json_close(json, ']');
    json_close(json, '}');
    return result;
}

int export_pickle(struct export *export, struct js_error *error)
{
    struct js_summary *summary = NULL;
    int result = js_run_summarize(export->run, &summary, error);
    if (result < 0)
        return result;

    FILE *out = export->output.stream;
    char *text = NULL;
    size_t size = 0;
    struct pickle pickle = {.out = out, .json.out = memory_stream_open(&text, &size)};
    bool whole = pickle.json.out;
    if (whole) {
        fputs(opening, out);
        result = put_run(&pickle, export, summary, error);
        whole = !ferror(pickle.json.out);
        whole = !fclose(pickle.json.out) && whole;
    }
    if (!result && !whole)
        result = error_no_memory(error);
    if (!result) {
        put_sized(out, OP_TEXT, size);
        fwrite(text, 1, size, out);
        fputs(closing, out);
    }
    free(text);
    names_free(&pickle.schemas);
    js_summary_free(summary);
    return result;
}
