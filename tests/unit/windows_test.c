/* A summary is the same by windows as by whole tables, alone as among others, and in steps as at
 * once. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/metrics/running.h"
#include "reader/metrics/summary.h"
#include "reader/series/host.h"
#include "tests/unit/harness.h"
#include "tests/unit/simulated_host.h"

enum {
    N_HOSTS = 2,
    MOST_RUNS = N_SIDE_JOBS + 1,
    MOST_METRICS = 64
};

#define FILE_NAME "1700006400.jsl"

struct site {
    struct js_archive *archive;
    struct js_run *runs[MOST_RUNS];
    size_t n_runs;
};

/* What is compared of a summary. */
struct outcome {
    struct js_metric metrics[MOST_METRICS];
    double latest[MOST_METRICS];
    struct js_quality quality;
    size_t n_findings, n_problems;
    int n_calls;
};

static struct site open_site(const char *folder)
{
    static const char *const jobs[MOST_RUNS] = {"1000", "1", "2", "3", "4", "5", "6"};
    static const char *const options[] = {"index", "none", "threads", "3", NULL};
    struct site site = {0};
    REQUIRE(js_archive_open(folder, options, &site.archive, NULL) == 0);
    for (size_t i = 0; i < MOST_RUNS; i++)
        site.n_runs += js_archive_find(site.archive, jobs[i], &site.runs[site.n_runs], NULL) == 0;
    return site;
}

static void close_site(struct site *site)
{
    while (site->n_runs)
        js_run_unref(site->runs[--site->n_runs]);
    js_archive_unref(site->archive);
}

static int take_outcome(void *outcomes, size_t index, struct js_summary *summary,
                        const struct js_error *failure, struct js_error *error)
{
    struct outcome *outcome = (struct outcome *)outcomes + index;
    if (failure)
        return error_set(error, EIO, "%s", failure->message);
    for (size_t i = 0; i < MOST_METRICS && js_summary_metric(summary, i); i++) {
        outcome->metrics[i] = *js_summary_metric(summary, i);
        outcome->latest[i] = summary->latest ? summary->latest[i] : NAN;
    }
    outcome->quality = summary->quality;
    outcome->n_findings = summary->findings.list.count;
    outcome->n_problems = summary->problems.list.count;
    outcome->n_calls++;
    return 0;
}

static struct outcome summarize_alone(struct js_run *run)
{
    struct js_summary *summary = NULL;
    struct outcome outcome = {0};
    REQUIRE(js_run_summarize(run, &summary, NULL) == 0);
    take_outcome(&outcome, 0, summary, NULL, NULL);
    js_summary_free(summary);
    return outcome;
}

static void check_near(const char *name, double actual, double expected, double tolerance)
{
    char text[200] = "";
    if (isnan(actual) != isnan(expected) || fabs(actual - expected) > tolerance * fabs(expected))
        snprintf(text, sizeof text, "%s is %.12g, and not %.12g", name, actual, expected);
    CHECK_TEXT(text, "");
}

static void check_metrics(const struct js_metric *actual, const struct js_metric *expected,
                          double tolerance)
{
    for (size_t i = 0; i < MOST_METRICS && expected[i].definition; i++) {
        /* Rates cannot be given back to windows that a counter was absent from. */
        if (tolerance && text_equal(expected[i].definition->name, "time_imbalance") &&
            (actual[i].bound == JS_ESTIMATE || expected[i].bound == JS_ESTIMATE))
            continue;
        check_near(expected[i].definition->name, actual[i].value, expected[i].value, tolerance);
        CHECK_NUMBER(actual[i].bound, expected[i].bound);
        CHECK_NUMBER(actual[i].shared, expected[i].shared);
    }
}

static void check_outcome(const struct outcome *actual, const struct outcome *expected,
                          double tolerance)
{
    CHECK_NUMBER(actual->n_calls, 1);
    check_metrics(actual->metrics, expected->metrics, tolerance);
    CHECK_NUMBER(actual->n_problems, expected->n_problems);
    CHECK_NUMBER(actual->quality.n_samples, expected->quality.n_samples);
    CHECK_NUMBER(actual->quality.n_gaps, expected->quality.n_gaps);
    CHECK_NUMBER(actual->quality.n_reboots, expected->quality.n_reboots);
    for (enum js_correction kind = 0; js_correction_name(kind); kind++)
        if (!tolerance ||
            kind != JS_OVERFLOW) /* a window's count starts anew, so fewer are too large */
            check_near(js_correction_name(kind), (double)actual->quality.corrections[kind],
                       (double)expected->quality.corrections[kind], 0);
}

/* Of a run's one host, as a single window. */
static struct outcome summarize_whole_tables(struct js_run *run)
{
    struct outcome outcome = {.n_calls = 1};
    struct js_host *host = NULL;
    REQUIRE(js_host_read(run, 0, JS_ALIGN_NONE, NULL, &host, NULL) == 0);
    const struct definitions *definitions = run->archive->definitions;
    struct summary_plan plan = {.definitions = definitions};
    struct host_totals totals = {&plan, .interval = run->spans->interval};
    struct grid grid = {host->alignment.times, host->alignment.n_times - 1};
    struct host_figures figures = {0};
    totals_start_window(&totals, grid.times, grid.n_intervals + 1, (struct margins){0},
                        &(struct topology){0});
    for (size_t i = 0; js_host_type(host, i); i++) {
        const struct js_table *table = NULL;
        struct type_totals *type = totals_type(&totals, js_host_type(host, i));
        REQUIRE(type && js_host_table(host, type->name, &table, NULL) == 0);
        REQUIRE(totals_add_table(&totals, type, table, grid) >= 0);
        for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
            outcome.quality.corrections[kind] += table->info.corrections[kind];
    }
    REQUIRE(figures_read(&figures, &totals, run, host->timeline, grid));
    for (size_t i = 0; i < definitions->metrics.count; i++)
        outcome.metrics[i] = evaluate_metric(&definitions->metrics.items[i], &figures, 1);
    outcome.quality.n_samples = host->timeline->counts.n_samples;
    outcome.quality.n_gaps = host->timeline->counts.n_gaps;
    outcome.quality.n_reboots = host->timeline->counts.n_reboots;
    free(figures.readings);
    totals_free(&totals);
    js_host_free(host);
    return outcome;
}

TEST(windows_give_what_whole_tables_do)
{
    for (uint64_t seed = 1; seed <= 12; seed++) {
        const char *folder = test_folder();
        struct bytes file = simulate_host(seed, 0, 1100, (unsigned)(seed % 4 * 10)).file;
        write_part(folder, 0, FILE_NAME, &file, 0, file.size);
        struct site site = open_site(folder);
        for (size_t i = 0; i < site.n_runs; i++) {
            struct outcome windows = summarize_alone(site.runs[i]),
                           whole = summarize_whole_tables(site.runs[i]);
            check_outcome(&windows, &whole, 1e-6);
        }
        close_site(&site);
        free(file.data);
    }
}

TEST(a_summary_is_the_same_among_others)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        const char *folder = test_folder();
        for (size_t i = 0; i < 1 + seed % N_HOSTS; i++) {
            struct bytes file = simulate_host(seed, i, 800, 10).file;
            write_part(folder, i, FILE_NAME, &file, 0, file.size);
            if (seed > 2)
                write_part(folder, i, "copy.jsl", &file, 0, file.size);
            free(file.data);
        }
        struct site site = open_site(folder);
        struct outcome all[MOST_RUNS] = {0}, most[MOST_RUNS] = {0};
        REQUIRE(summarize_runs(site.runs, site.n_runs, take_outcome, all, NULL) == 0);
        REQUIRE(summarize_runs(site.runs + 1, site.n_runs - 1, take_outcome, most + 1, NULL) == 0);
        for (size_t i = 0; i < site.n_runs; i++) {
            struct outcome alone = summarize_alone(site.runs[i]);
            check_outcome(&all[i], &alone, 0);
            check_outcome(i ? &most[i] : all, &alone, 0);
            CHECK_NUMBER(all[i].n_findings, alone.n_findings);
        }
        close_site(&site);
    }
}

TEST(a_wrong_offset_or_a_file_that_was_packed_meanwhile_changes_nothing)
{
    const char *folder = test_folder();
    struct bytes file = simulate_host(3, 0, 600, 0).file;
    write_part(folder, 0, FILE_NAME, &file, 0, file.size);
    struct site site = open_site(folder);
    struct js_run *run = site.runs[2];
    struct outcome expected = summarize_alone(run), actual;
    const char *last_header = file.data;
    for (const char *at = file.data;
         (at = memmem(at + 1, file.size - (size_t)(at + 1 - file.data), file.data, 7));)
        last_header =
            rec_starts_with_header(at, file.size - (size_t)(at - file.data)) ? at : last_header;
    const uint64_t offsets[] = {1, (uint64_t)(last_header - file.data), file.size, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        ((struct span_file *)run->spans->files)->offset = offsets[i];
        actual = summarize_alone(run);
        check_outcome(&actual, &expected, 0);
    }
    char packed[PATH_MAX / 2], path[PATH_MAX];
    snprintf(packed, sizeof packed, "%s/packed", folder);
    REQUIRE(js_archive_pack(site.archive, packed, NULL, NULL, NULL, NULL) == 0);
    snprintf(path, sizeof path, "%s/n0/1700006400.jsp", packed);
    REQUIRE(file_read(path, SIZE_MAX, &file) == 0 && unlink(run->spans->files->path) == 0);
    write_part(folder, 0, "1700006400.jsp", &file, 0, file.size);
    actual = summarize_alone(run);
    check_outcome(&actual, &expected, 0);
    close_site(&site);
    free(file.data);
}

static void check_tables(const struct js_table *actual, const struct js_table *expected)
{
    const struct js_table_info *info = &expected->info;
    size_t n_series = info->n_devices * info->n_keys, n_cells = n_series * info->n_times;
    REQUIRE(actual->info.n_devices == info->n_devices && actual->info.n_keys == info->n_keys &&
            actual->info.n_times == info->n_times);
    js_table_release_pages(actual);
    CU_ASSERT(memcmp(actual->values, expected->values, n_cells * sizeof *actual->values) == 0);
    CU_ASSERT(memcmp(actual->states, expected->states, n_cells) == 0);
    CU_ASSERT(memcmp(actual->info.corrections, info->corrections, sizeof info->corrections) == 0);
    for (size_t i = 0; i < n_series; i++) {
        CHECK_NUMBER(actual->series[i].total, expected->series[i].total);
        CHECK_NUMBER(actual->series[i].bound, expected->series[i].bound);
    }
}

TEST(a_paged_host_has_the_same_tables)
{
    const char *folder = test_folder(), *type;
    struct bytes file = simulate_host(1, 0, 9000, 5).file;
    write_part(folder, 0, FILE_NAME, &file, 0, file.size);
    struct site site = open_site(folder);
    struct js_host *plain = NULL, *paged = NULL;
    REQUIRE(js_host_read(site.runs[0], 0, JS_ALIGN_LINEAR, NULL, &plain, NULL) == 0);
    REQUIRE(js_host_read_paged(site.runs[0], 0, JS_ALIGN_LINEAR, NULL, NULL, &paged, NULL) == 0);
    CU_ASSERT(paged->timeline->page_file && !plain->timeline->page_file);
    for (size_t i = 0; (type = js_host_type(plain, i)); i++) {
        const struct js_table *actual = NULL, *expected = NULL;
        REQUIRE(js_host_table(paged, type, &actual, NULL) == 0);
        REQUIRE(js_host_table(plain, type, &expected, NULL) == 0);
        check_tables(actual, expected);
        host_drop_table(plain, type);
    }
    js_host_free(plain);
    js_host_free(paged);
    close_site(&site);
    free(file.data);
}

static int get_state(void *states, const char *host, struct bytes *state)
{
    const struct bytes *kept = (struct bytes *)states + (host[1] - '0');
    if (bytes_reserve(state, kept->size) < 0)
        return -ENOMEM;
    if ((state->size = kept->size))
        memcpy(state->data, kept->data, kept->size);
    return 0;
}

static int put_state(void *states, const char *host, const void *state, size_t size)
{
    struct bytes *kept = (struct bytes *)states + (host[1] - '0');
    if (bytes_reserve(kept, size) < 0)
        return -ENOMEM;
    memcpy(kept->data, state, kept->size = size);
    return 0;
}

static void summarize_with(const struct site *site, struct bytes *states, struct outcome *outcomes)
{
    struct js_error error = {0};
    summarize_running(site->runs, site->n_runs, &(struct state_store){states, get_state, put_state},
                      take_outcome, outcomes, &error);
    CHECK_TEXT(error.message, "");
}

static void check_step(const char *folder, struct bytes *states)
{
    struct site site = open_site(folder);
    struct bytes none[N_HOSTS] = {0};
    struct outcome stepwise[MOST_RUNS] = {0}, at_once[MOST_RUNS] = {0};
    summarize_with(&site, states, stepwise);
    summarize_with(&site, none, at_once);
    for (size_t i = 0; i < site.n_runs; i++) {
        struct outcome alone = summarize_alone(site.runs[i]);
        memset(alone.quality.corrections, 0, sizeof alone.quality.corrections);
        check_outcome(&stepwise[i], &alone, 1e-6);
        CHECK_NUMBER(stepwise[i].n_findings, at_once[i].n_findings);
        for (size_t j = 0; j < MOST_METRICS && alone.metrics[j].definition; j++)
            check_near(alone.metrics[j].definition->name, stepwise[i].latest[j],
                       at_once[i].latest[j], 1e-6);
    }
    for (size_t i = 0; i < N_HOSTS; i++)
        free(none[i].data);
    close_site(&site);
}

TEST(running_jobs_give_the_same_in_steps)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        const char *folder = test_folder();
        uint64_t random = seed;
        size_t n_hosts = 1 + seed % N_HOSTS, sizes[N_HOSTS] = {0};
        struct bytes files[N_HOSTS] = {0}, states[N_HOSTS] = {0};
        for (size_t i = 0; i < n_hosts; i++)
            files[i] = simulate_host(seed, i, 300, seed > 2 ? 15 : 0).file;
        while (sizes[0] < files[0].size) {
            for (size_t i = 0; i < n_hosts; i++) {
                sizes[i] +=
                    test_random(&random) % (files[i].size / (test_random(&random) % 8 ? 20 : 3));
                sizes[i] = sizes[i] < files[i].size ? sizes[i] : files[i].size;
                write_part(folder, i, FILE_NAME, &files[i], 0, sizes[i]);
            }
            if (states[0].size && test_random(&random) % 16 == 0)
                states[0].data[test_random(&random) % states[0].size] ^= 1;
            check_step(folder, states);
        }
        for (size_t i = 0; i < n_hosts; i++) {
            free(files[i].data);
            free(states[i].data);
        }
    }
}

TEST(running_jobs_are_not_read_again)
{
    const char *folder = test_folder();
    struct bytes file = simulate_host(1, 0, 400, 0).file, states[N_HOSTS] = {0};
    size_t half = file.size / 2;
    write_part(folder, 0, FILE_NAME, &file, 0, half);
    check_step(folder, states);
    write_part(folder, 0, FILE_NAME, &file, 0, file.size);
    struct site site = open_site(folder);
    struct outcome alone = summarize_alone(site.runs[0]), outcomes[MOST_RUNS] = {0};
    memset(file.data, 0, half - 5 * file.size / 400);
    write_part(folder, 0, FILE_NAME, &file, 0, file.size);
    summarize_with(&(struct site){site.archive, {site.runs[0]}, 1}, states, outcomes);
    check_metrics(outcomes->metrics, alone.metrics, 1e-6);
    CU_ASSERT(outcomes->latest[js_archive_find_metric(site.archive, "cpu_usage", NULL)] > 0.5);
    close_site(&site);
    free(file.data);
    free(states->data);
}
