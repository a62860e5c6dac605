/* True counters, put through widths, wraps, jitter, bad reads, files and the record format. */
#include <math.h>

#include "tests/unit/harness.h"
#include "tests/unit/live_archive.h"

enum {
    N_TRIALS = 150,
    MOST_HOSTS = 3,
    N_KEYS = 6
};

struct trial {
    uint64_t seed;
    struct rec_key keys[N_KEYS];
    uint64_t totals[MOST_HOSTS][N_KEYS];
    uint64_t wraps[MOST_HOSTS];
    size_t n_hosts;
    enum js_align align;
    size_t n_checked;
};

static uint64_t below(struct trial *trial, uint64_t limit)
{
    return test_random(&trial->seed) % limit;
}

static void choose_keys(struct trial *trial)
{
    static const char *const names[N_KEYS] = {"a", "b", "c", "d", "e", "f"};
    static const unsigned widths[] = {32, 40, 44, 48, 64};
    static const uint64_t scales[] = {1, 4, 64, 1024};
    for (size_t key = 0; key < N_KEYS; key++)
        trial->keys[key] = (struct rec_key){names[key],
                                            REC_COUNTER,
                                            widths[below(trial, COUNT_OF(widths))],
                                            scales[below(trial, COUNT_OF(scales))],
                                            "",
                                            {0}};
}

/* A narrow counter moves by under half its range even across a lost read. */
static uint64_t advance(struct trial *trial, size_t host, size_t key, int64_t elapsed,
                        uint64_t *raw)
{
    const struct rec_key *about = &trial->keys[key];
    uint64_t mask = UINT64_MAX >> (64 - about->width);
    uint64_t step =
        1 + below(trial, about->width == 64 ? UINT64_C(1) << 44
                                            : mask / 140 * (uint64_t)(elapsed / NS_PER_SECOND));
    trial->wraps[host] += step > mask - *raw;
    trial->totals[host][key] += step * about->scale;
    return *raw = (*raw + step) & mask;
}

static void write_host(struct trial *trial, const char *archive, size_t index)
{
    const int64_t interval = 30 * NS_PER_SECOND;
    struct rec_type type = {"t", trial->keys, N_KEYS, {0}};
    struct test_host host = {.archive = archive,
                             .name = (const char *[]){"n1", "n2", "n10"}[index],
                             .type = &type,
                             .interval = interval};
    uint64_t raw[N_KEYS], read[N_KEYS];
    for (size_t key = 0; key < N_KEYS; key++)
        raw[key] = 1 + (test_random(&trial->seed) >>
                        (trial->keys[key].width == 64 ? 2 : 65 - trial->keys[key].width));
    int64_t time = (int64_t)below(trial, 20 * NS_PER_SECOND), elapsed;
    test_host_sample(&host, time, REC_MARK_BEGIN, raw);
    int64_t n_periodic = 1 + (int64_t)below(trial, 150);
    for (int64_t i = 1; i <= n_periodic; i++) {
        if (!below(trial, 20))
            test_host_close(&host);
        elapsed = i * interval + (int64_t)below(trial, 2 * NS_PER_SECOND) - time;
        for (size_t key = 0; key < N_KEYS; key++) {
            read[key] = advance(trial, index, key, elapsed, &raw[key]);
            if (i % 2 && !below(trial, 10))
                read[key] = trial->keys[key].width < 64 ? NOT_READ
                            : below(trial, 2)           ? 0
                                                        : UINT64_MAX;
        }
        test_host_sample(&host, time += elapsed, NULL, read);
    }
    elapsed = interval - (int64_t)below(trial, 20 * NS_PER_SECOND);
    for (size_t key = 0; key < N_KEYS; key++)
        advance(trial, index, key, elapsed, &raw[key]);
    test_host_sample(&host, time + elapsed, REC_MARK_END, raw);
    test_host_close(&host);
}

static void check_series(const struct js_table *table, size_t key, uint64_t total,
                         bool reaches_the_end)
{
    const struct js_table_info *info = js_table_get_info(table);
    const struct js_series *series = js_table_series(table, 0, key);
    CHECK_NUMBER(series->total, total);
    CHECK_NUMBER(series->bound, JS_EXACT);
    uint64_t highest = 0;
    for (size_t row = 0; row < info->n_times; row++) {
        REQUIRE(series->states[row] == JS_ABSENT || series->values[row] >= highest);
        highest = series->states[row] == JS_ABSENT ? highest : series->values[row];
    }
    if (!reaches_the_end)
        return;
    CHECK_NUMBER(series->values[0], 0);
    CHECK_NUMBER(series->values[info->n_times - 1], total);
    double rates[200], integral = 0;
    REQUIRE(info->n_times <= COUNT_OF(rates) && js_table_rates(table, 0, key, rates, NULL) == 0);
    for (size_t row = 0; row + 1 < info->n_times; row++)
        integral += rates[row] * (double)(info->times[row + 1] - info->times[row]) / 1e9;
    CU_ASSERT(fabs(integral / (double)total - 1) < 1e-9);
}

static int check_host(void *context, struct js_host *host, struct js_error *error)
{
    struct trial *trial = context;
    const struct js_table *table;
    int result = js_host_table(host, "t", &table, error);
    for (size_t key = 0; !result && key < N_KEYS; key++)
        check_series(table, key, trial->totals[trial->n_checked][key],
                     trial->align != JS_ALIGN_NEAREST);
    if (!result)
        CHECK_NUMBER(js_table_get_info(table)->corrections[JS_WRAP],
                     trial->wraps[trial->n_checked++]);
    return result;
}

TEST(true_counters_come_back_with_exact_totals)
{
    for (uint64_t seed = 1; seed <= N_TRIALS; seed++) {
        struct trial trial = {.seed = seed, .n_hosts = 1 + seed % MOST_HOSTS};
        const char *archive = test_folder();
        choose_keys(&trial);
        for (size_t host = 0; host < trial.n_hosts; host++)
            write_host(&trial, archive, host);
        struct js_run *run = test_find_run(archive);
        for (trial.align = JS_ALIGN_LINEAR; trial.align <= JS_ALIGN_NONE; trial.align++) {
            trial.n_checked = 0;
            for (size_t index = 0; index < trial.n_hosts; index++) {
                struct js_host *host = NULL;
                REQUIRE(js_host_read(run, index, trial.align, "t", &host, NULL) == 0);
                CHECK_NUMBER(check_host(&trial, host, NULL), 0);
                js_host_free(host);
            }
        }
        js_run_unref(run);
    }
}
