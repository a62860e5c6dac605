#include "reader/index/shares.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cpulist.h"
#include "base/text.h"
#include "reader/metrics/definitions.h"

static const char *const metric_names[SHARE_HELD] = {
    "cores_used", "core_usage", "memory_peak",    "clock_rate", "busy_clock_rate",
    "cpi",        "flops",      "cpu_throttling", "gpu_usage",  "gpu_throttling"};

/* An unknown one takes one byte. */
static void code_figures(struct codec *codec, float *figures)
{
    for (float *figure = figures; figure < figures + N_SHARE_FIGURES; figure++) {
        uint32_t bits = UINT32_MAX;
        if (isfinite(*figure))
            memcpy(&bits, figure, sizeof bits);
        bits = (uint32_t)codec_unsigned(codec, (uint32_t)(bits + 1)) - 1;
        memcpy(figure, &bits, sizeof bits);
    }
}

static double count_bound_cpus(const struct span *span)
{
    const char *list = rec_fact(span->facts, "cpus");
    struct cpulist cpus = {0};
    return list && *list && cpulist_parse(&cpus, list) ? (double)cpulist_count(&cpus) : NAN;
}

static double number_fact(const struct run_record *run, const char *name, double otherwise)
{
    const char *text = run_fact(run, name);
    double number;
    return text && text_to_double(text, &number) && number > 0 ? number : otherwise;
}

/* The latest interval is known only for the whole run, so its hosts keep their proportions. */
static double latest_over_mean(const struct js_summary *summary, int metric)
{
    double ratio = summary && metric >= 0 ? js_summary_latest(summary, (size_t)metric) /
                                                js_summary_metric(summary, (size_t)metric)->value
                                          : NAN;
    return isfinite(ratio) ? ratio : 1;
}

void shares_bind(struct index *index, sqlite3_stmt *insert, int parameter,
                 const struct run_record *run, const struct js_summary *summary)
{
    size_t n_hosts = run->info.n_hosts;
    int metrics[SHARE_HELD], cpu_usage = metric_index(index->archive->definitions, "cpu_usage");
    double all_bound = 0;
    for (size_t i = 0; i < SHARE_HELD; i++)
        metrics[i] = summary ? metric_index(index->archive->definitions, metric_names[i]) : -1;
    for (size_t host = 0; host < n_hosts; host++)
        all_bound += count_bound_cpus(&run->spans[host]);
    double charged = number_fact(run, "cores", NAN) * (double)n_hosts /
                     number_fact(run, "nodes", (double)n_hosts);
    struct codec codec = {0};
    codec_count(&codec, n_hosts);
    for (size_t host = 0; host < n_hosts; host++) {
        float figures[N_SHARE_FIGURES];
        for (size_t i = 0; i < SHARE_HELD; i++)
            figures[i] = metrics[i] < 0
                             ? NAN
                             : (float)js_summary_host_value(summary, (size_t)metrics[i], host);
        double bound = count_bound_cpus(&run->spans[host]);
        figures[SHARE_HELD] = (float)(isnan(charged)     ? bound
                                      : isnan(all_bound) ? charged / (double)n_hosts
                                                         : charged * bound / all_bound);
        /* The summary knows best, but of CPUs that were wholly idle it does not tell. */
        double usage = summary ? js_summary_host_value(summary, (size_t)cpu_usage, host) : NAN;
        if (n_hosts > 1 && usage > 0 && figures[SHARE_BUSY] > 0)
            figures[SHARE_HELD] = figures[SHARE_BUSY] / (float)usage;
        figures[SHARE_BUSY_NOW] =
            run->running_until
                ? figures[SHARE_BUSY] * (float)latest_over_mean(summary, metrics[SHARE_BUSY])
                : NAN;
        figures[SHARE_MEMORY] *= (float)latest_over_mean(summary, metrics[SHARE_MEMORY]);
        codec_text(&codec, short_name(run->spans[host].info.full_name).text);
        code_figures(&codec, figures);
    }
    codec_seal(&codec);
    if (n_hosts && index_note_memory(index, !codec.out_of_memory))
        index_note_sql(index, sqlite3_bind_blob64(insert, parameter, codec.out.data, codec.out.size,
                                                  SQLITE_TRANSIENT));
    free(codec.out.data);
}

/* ---- Reading ---- */

void shares_read(struct index *index, sqlite3_stmt *row, int column,
                 bool (*take)(void *context, const char *host, const float *figures), void *context)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return;
    const void *blob = sqlite3_column_blob(row, column);
    if (!index_note_memory(index, blob))
        return;
    struct coder coder;
    coder_start(&coder, index->archive, blob, (size_t)sqlite3_column_bytes(row, column), NULL);
    for (size_t left = codec_count(&coder.codec, 0); index_note_coder(index, &coder) && left--;) {
        const char *host = codec_text(&coder.codec, NULL);
        float figures[N_SHARE_FIGURES] = {0};
        code_figures(&coder.codec, figures);
        if (index_note_coder(index, &coder))
            index_note_memory(index, take(context, host, figures));
    }
}

enum column {
    AT_SHARES,
    AT_JOB,
    AT_USER,
    AT_TIME,
    AT_LENGTH,
    AT_RUNNING_UNTIL,
    AT_HAS_SUCCEEDED,
    AT_ARRAY,
    AT_SIZE,
    AT_CLUSTER,
    AT_ELAPSED
};

/* From 1; 0 for NULL. */
static uint32_t number_of(struct index *index, struct names *names, const char *name)
{
    ssize_t number = name ? names_add(names, name) : -1;
    index_note_memory(index, !name || number >= 0);
    return (uint32_t)(number + 1);
}

struct row_reader {
    struct index *index;
    struct shares *shares;
};

static bool add_share(void *context, const char *host, const float *figures)
{
    const struct row_reader *reader = context;
    struct shares *shares = reader->shares;
    struct share share = {.run = (uint32_t)shares->runs.count,
                          .host = number_of(reader->index, &shares->hosts, host) - 1};
    memcpy(share.figures, figures, sizeof share.figures);
    return ARRAY_PUSH(shares->list, share);
}

static void take_row(struct index *index, sqlite3_stmt *row, struct shares *shares)
{
    const char *job = index_text(index, row, AT_JOB);
    size_t first = shares->list.count;
    if (!index_note_memory(index, job))
        return;
    shares_read(index, row, AT_SHARES, add_share, &(struct row_reader){index, shares});
    size_t n_hosts = shares->list.count - first;
    if (n_hosts > 1)
        shares->list.items[first].is_first = true;
    int64_t start = sqlite3_column_int64(row, AT_TIME);
    uint32_t cluster = number_of(index, &shares->clusters, index_text(index, row, AT_CLUSTER));
    struct shared_run run = {.job = arena_strdup(&shares->memory, job),
                             .cluster = cluster ? shares->clusters.list.items[cluster - 1] : NULL,
                             .period = {start, start + sqlite3_column_int64(row, AT_LENGTH)},
                             .running_until = sqlite3_column_int64(row, AT_RUNNING_UNTIL),
                             .elapsed = sqlite3_column_double(row, AT_ELAPSED),
                             .user =
                                 number_of(index, &shares->users, index_text(index, row, AT_USER)),
                             .has_succeeded = sqlite3_column_int(row, AT_HAS_SUCCEEDED)};
    long long array = sqlite3_column_int64(row, AT_ARRAY);
    if (array && n_hosts == 1) {
        char key[64];
        snprintf(key, sizeof key, "%u %u %d %lld", cluster, run.user,
                 sqlite3_column_int(row, AT_SIZE), array);
        run.array = number_of(index, &shares->arrays, key);
    }
    index_note_memory(index, run.job && ARRAY_PUSH(shares->runs, run));
}

void shares_find(struct index *index, const struct view *view, struct period period,
                 struct shares *shares)
{
    struct filter filter = {.now = index->now + NS_PER_SECOND, .period = period};
    struct query query = {.index = index, .filter = &filter, .view = view};
    for (size_t i = 0; i < index->manifest.layers.count; i++) {
        struct layer *layer = index->manifest.layers.items[i];
        if (!query_start(&query, layer))
            continue;
        sqlite3_str_appendf(query.sql,
                            "shares, job, user, time, length, running_until, " HAS_SUCCEEDED
                            ", array_id, cores, %s, %s",
                            field_sql(FIELD_CLUSTER), field_sql(FIELD_ELAPSED));
        query_add_from(&query);
        query_add(&query, " AND shares NOTNULL");
        sqlite3_stmt *row = query_prepare(&query, layer);
        while (index_step(index, row))
            take_row(index, row, shares);
        sqlite3_finalize(row);
        index_release_layer(layer);
    }
}

void shares_free(struct shares *shares)
{
    free(shares->runs.items);
    free(shares->list.items);
    names_free(&shares->hosts);
    names_free(&shares->users);
    names_free(&shares->arrays);
    names_free(&shares->clusters);
    arena_free(&shares->memory);
    *shares = (struct shares){0};
}
