/* A host's values from the service. Its tables, metrics and CPUs are each fetched when they are
 * first wanted, so that a picture does not cost all the samples. */
#include <stdlib.h>

#include "base/text.h"
#include "reader/api/service.h"
#include "reader/metrics/definitions.h"
#include "reader/series/host.h"

struct named_values {
    const char *name;
    const double *values;
};

struct served_host {
    enum js_align align;
    struct period period; /* it ends at 0 unless only a part is wanted */
    bool has_tables;
    const char **refusals; /* for each type: why its table could not be made */
    struct served_rows {
        struct named_values *items; /* NULL until they are fetched */
        size_t count;
    } metrics, cores;
};

static int say_changed(const struct js_run *run, struct js_error *error)
{
    return error_set(error, ESTALE, "job %s has changed since it was found; ask for it again",
                     run->info.job);
}

/* Every answer starts with the host's times. Later ones must have those of the first. */
static int ask_for(struct js_host *host, const char *call, struct wire_reader *in,
                   struct js_error *error)
{
    const struct js_host_info *info = js_host_get_info(host);
    struct service_query query = service_query_of(host->run);
    service_add(&query, "host", info->name);
    service_add_number(&query, "host_end", info->end);
    service_add_number(&query, "align", host->served->align);
    service_add_number(&query, "from", host->served->period.since);
    service_add_number(&query, "to", host->served->period.until);
    service_add(&query, "type", host->wanted.type);
    service_add(&query, "key", host->wanted.key);
    int result = service_ask(host->run->archive, call, &query, &host->memory, in, error);
    if (result < 0)
        return result;
    size_t count;
    const int64_t *times = wire_get_times(in, &count);
    in->codec.damaged |= !count && !in->codec.out_of_memory;
    if (!host->alignment.times)
        host->alignment = (struct alignment){.times = times, .n_times = count};
    if (codec_is_good(&in->codec) && count == host->alignment.n_times)
        return 0;
    result = service_done(in, error);
    return result < 0 ? result : say_changed(host->run, error);
}

static void get_series(struct wire_reader *in, struct js_table *table, size_t index)
{
    size_t n_times = table->info.n_times;
    uint64_t *values = table->values + index * n_times;
    uint8_t *states = table->states + index * n_times;
    wire_get_struct(in, &js_series_shape, &table->series[index]);
    table->series[index].values = values;
    table->series[index].states = states;
    for (size_t at = 0, length; at < n_times && !in->codec.damaged; at += length) {
        uint64_t state = codec_unsigned(&in->codec, 0);
        length = codec_unsigned(&in->codec, 0);
        if (!(in->codec.damaged |= length > n_times - at || state > JS_PRESENT_AFTER_UNKNOWN))
            memset(states + at, (int)state, length);
    }
    for (size_t at = 0; at < n_times; at++)
        values[at] = (uint64_t)codec_time(&in->codec, 0, at ? (int64_t)values[at - 1] : 0);
}

static struct js_table *get_table(struct wire_reader *in, const struct js_host *host)
{
    struct js_table *table = calloc(1, sizeof *table);
    in->codec.out_of_memory |= !table;
    if (!table)
        return NULL;
    struct js_table_info *info = &table->info;
    size_t n_keys, left = (size_t)(in->codec.end - in->codec.at);
    wire_get_struct(in, &js_table_info_shape, info);
    const struct js_key *keys = wire_get_list(in, &js_key_shape, &n_keys);
    info->times = host->alignment.times;
    table->host = js_host_get_info(host)->name;
    in->codec.damaged |= !in->codec.out_of_memory &&
                         (n_keys != info->n_keys || info->n_times != host->alignment.n_times ||
                          info->n_devices > left / (n_keys ? n_keys * info->n_times : 1));
    table->devices = wire_room(in, &info->n_devices, sizeof *table->devices);
    size_t n_series = info->n_devices * n_keys;
    table->series = wire_room(in, &n_series, sizeof *table->series);
    for (size_t i = 0; i < n_keys && codec_is_good(&in->codec); i++) {
        in->codec.damaged |= !keys[i].name;
        in->codec.out_of_memory |=
            keys[i].name && table_add_column(table, (struct column){.key = keys[i]}) < 0;
    }
    if (codec_is_good(&in->codec))
        in->codec.out_of_memory |=
            table_allocate(table, info->n_times, &table->values, &table->states, NULL) < 0;
    for (size_t device = 0; device < info->n_devices && codec_is_good(&in->codec); device++) {
        table->devices[device] = wire_get_text(in);
        for (size_t key = 0; key < n_keys; key++)
            get_series(in, table, device * n_keys + key);
    }
    return table;
}

static void get_tables(struct wire_reader *in, struct js_host *host)
{
    for (const char *type; codec_is_good(&in->codec) && (type = wire_get_text(in));) {
        const char *refusal = wire_get_text(in);
        struct js_table *table = refusal ? NULL : get_table(in, host);
        size_t i = 0;
        while (i < host->types.list.count && !text_equal(host->types.list.items[i], type))
            i++;
        if (i < host->types.list.count && !host->tables[i] && codec_is_good(&in->codec)) {
            host->tables[i] = table;
            host->served->refusals[i] = refusal;
        } else {
            table_free(table);
        }
    }
    host->served->has_tables = codec_is_good(&in->codec);
}

static void get_host(struct wire_reader *in, struct js_host *host)
{
    struct timeline *timeline = host->timeline;
    size_t count;
    for (const char *type; (type = wire_get_text(in)) && codec_is_good(&in->codec);)
        in->codec.out_of_memory |= !ARRAY_PUSH(host->types.list, type);
    const struct js_mark *marks = wire_get_list(in, &js_mark_shape, &count);
    for (size_t i = 0; i < count; i++)
        in->codec.out_of_memory |= !ARRAY_PUSH(timeline->marks, marks[i]);
    for (struct missing one; codec_is_good(&in->codec) && (one.type = wire_get_text(in));)
        in->codec.out_of_memory |= (one.fact.name = wire_get_text(in)) &&
                                   (one.fact.value = wire_get_text(in)) &&
                                   !ARRAY_PUSH(timeline->missing, one);
    wire_get_problems(in, &timeline->problems);
    count = host->types.list.count;
    host->served->refusals = wire_room(in, &count, sizeof *host->served->refusals);
    host->tables = wire_room(in, &count, sizeof(struct js_table *));
    if (host->wanted.type)
        get_tables(in, host);
}

static int64_t within_limits(int64_t time)
{
    return time < 1 ? 1 : time > REC_MAX_TIME ? REC_MAX_TIME : time;
}

static int fetch_host(struct js_host *host, size_t index, const struct host_request *request,
                      struct js_error *error)
{
    struct wire_reader in;
    if (!(host->timeline = timeline_new(&host->run->spans[index])) ||
        !(host->served = arena_alloc(&host->memory, 1, sizeof *host->served)))
        return error_no_memory(error);
    host->served->align = host->run->info.n_hosts == 1 ? JS_ALIGN_NONE : request->align;
    if (request->period)
        host->served->period = (struct period){within_limits(request->period->since),
                                               within_limits(request->period->until)};
    int result = ask_for(host, "host", &in, error);
    if (result < 0)
        return result;
    get_host(&in, host);
    return service_done(&in, error);
}

/* Callers count on aligned hosts having the run's times. */
int service_read_host(struct js_host *host, size_t index, const struct host_request *request,
                      struct js_error *error)
{
    const int64_t *times;
    size_t count = 0;
    int result = fetch_host(host, index, request, error);
    if (result < 0 || request->align == JS_ALIGN_NONE)
        return result;
    result = js_run_times(host->run, request->align, &times, &count, error);
    return result < 0 || count == host->alignment.n_times ? result : say_changed(host->run, error);
}

int service_times(struct js_run *run, enum js_align align, int64_t **times, size_t *count,
                  struct js_error *error)
{
    struct service_query query = service_query_of(run);
    struct arena memory = {0};
    struct wire_reader in;
    service_add_number(&query, "align", align);
    service_add(&query, "host", run->info.n_hosts == 1 ? run->spans->info.name : NULL);
    int result = service_ask(run->archive, "times", &query, &memory, &in, error);
    if (result < 0)
        return result;
    const int64_t *sent = wire_get_times(&in, count);
    if ((result = service_done(&in, error)) == 0 && (*times = calloc(*count + 1, sizeof **times)))
        memcpy(*times, sent, *count * sizeof **times);
    arena_free(&memory);
    return result || *times ? result : error_no_memory(error);
}

int service_read_table(struct js_host *host, size_t type, struct js_error *error)
{
    struct wire_reader in;
    if (!host->served->has_tables) {
        int result = ask_for(host, "tables", &in, error);
        if (result < 0)
            return result;
        get_tables(&in, host);
        if ((result = service_done(&in, error)) < 0)
            return result;
    }
    const char *refusal = host->served->refusals[type];
    return host->tables[type] ? 0
           : refusal          ? error_set(error, E2BIG, "%s", refusal)
                              : say_changed(host->run, error);
}

/* 1 if there is such a row. */
static int copy_row(struct js_host *host, const char *call, struct served_rows *rows, size_t index,
                    double *values, struct js_error *error)
{
    size_t n_values = host->alignment.n_times - 1;
    struct wire_reader in;
    if (!rows->items) {
        ARRAY(struct named_values) all = {0};
        int result = ask_for(host, call, &in, error);
        if (result < 0)
            return result;
        for (struct named_values one;
             codec_is_good(&in.codec) && (one.name = wire_get_text(&in));) {
            one.values = wire_get_doubles(&in, n_values);
            in.codec.out_of_memory |= !ARRAY_PUSH(all, one);
        }
        rows->count = all.count;
        if ((rows->items = wire_room(&in, &rows->count, sizeof *rows->items)) && all.count)
            memcpy(rows->items, all.items, all.count * sizeof *all.items);
        free(all.items);
        if ((result = service_done(&in, error)) < 0)
            return result;
    }
    if (!rows->items || index >= rows->count || !rows->items[index].values)
        return 0;
    memcpy(values, rows->items[index].values, n_values * sizeof *values);
    return 1;
}

int service_host_metric(struct js_host *host, size_t metric, double *values, struct js_error *error)
{
    int result = copy_row(host, "metrics", &host->served->metrics, metric, values, error);
    return result > 0 ? 0 : result ? result : say_changed(host->run, error);
}

int service_core_usage(struct js_host *host, size_t index, const char **name, double *values,
                       struct js_error *error)
{
    int result = copy_row(host, "cores", &host->served->cores, index, values, error);
    if (result > 0)
        *name = host->served->cores.items[index].name;
    return result;
}
