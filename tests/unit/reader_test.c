/* What only our own files can hold, and the library's interface. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/unit/harness.h"
#include "tests/unit/live_archive.h"

#define SECONDS(count) ((count)*NS_PER_SECOND)
#define VALUES(...) ((const uint64_t[]){__VA_ARGS__})

static const struct rec_key counter = {"x", REC_COUNTER, 64, 1, "", {0}};
static const struct rec_type plain = {"t", &counter, 1, {0}};

static struct test_host host_of(const struct rec_type *type)
{
    return (struct test_host){
        .archive = test_folder(), .name = "n1", .type = type, .interval = SECONDS(10)};
}

/* Finishes the host's files, and reads its table. The run is released first, on purpose. */
static const struct js_table *read_back(struct test_host *written, struct js_host **host)
{
    const struct js_table *table = NULL;
    test_host_close(written);
    struct js_run *run = test_find_run(written->archive);
    REQUIRE(js_host_read(run, 0, JS_ALIGN_LINEAR, NULL, host, NULL) == 0);
    js_run_unref(run);
    REQUIRE(js_host_table(*host, written->type->name, &table, NULL) == 0);
    return table;
}

static const struct js_series *series_of(const struct js_table *table, const char *key)
{
    int index = js_table_find_key(table, key, NULL);
    REQUIRE(index >= 0);
    return js_table_series(table, 0, (size_t)index);
}

TEST(clock_steps_in_either_direction_bend_no_rate)
{
    for (int64_t step = -3600; step <= 3600; step += 7200) {
        struct test_host written = host_of(&plain);
        for (uint64_t i = 0; i < 6; i++) {
            written.clock_error = i < 3 ? 0 : SECONDS(step);
            if (i == 4)
                test_host_close(&written);
            test_host_sample(&written, SECONDS(10 * (int64_t)i),
                             !i       ? REC_MARK_BEGIN
                             : i == 5 ? REC_MARK_END
                                      : NULL,
                             VALUES(7 + 50 * i));
        }
        struct js_host *host;
        const struct js_table *table = read_back(&written, &host);
        double rates[5];
        REQUIRE(js_table_get_info(table)->n_times == 6 &&
                js_table_rates(table, 0, 0, rates, NULL) == 0);
        for (size_t i = 0; i < 5; i++)
            CU_ASSERT(rates[i] == 5);
        CHECK_NUMBER(js_host_get_info(host)->end - js_host_get_info(host)->start, SECONDS(50));
        js_host_free(host);
    }
}

TEST(a_new_boot_counts_from_zero_even_if_the_counter_is_higher)
{
    struct test_host written = host_of(&plain);
    test_host_sample(&written, 0, REC_MARK_BEGIN, VALUES(100));
    test_host_sample(&written, SECONDS(10), NULL, VALUES(150));
    test_host_close(&written);
    written.boot_id = "second";
    test_host_sample(&written, SECONDS(20), NULL, VALUES(300));
    test_host_sample(&written, SECONDS(30), REC_MARK_END, VALUES(400));
    struct js_host *host;
    const struct js_series *series = series_of(read_back(&written, &host), "x");
    CHECK_NUMBER(series->total, 450);
    CHECK_NUMBER(series->bound, JS_LOWER_BOUND);
    js_host_free(host);
}

static const struct rec_fact scalar_facts[] = {
    {"enabled", "on"}, {"running", "ran"}, {"adds", "FLOPS"}};
static const struct rec_fact vector_facts[] = {
    {"enabled", "on"}, {"running", "ran"}, {"adds", "FLOPS*4 VECTOR_FLOPS*4"}};
static const struct rec_key events[] = {
    {"scalar", REC_COUNTER, 64, 1, "", {scalar_facts, 3}},
    {"vector", REC_COUNTER, 64, 1, "", {vector_facts, 3}},
    {"on", REC_COUNTER, 64, 1, "ns", {0}},
    {"ran", REC_COUNTER, 64, 1, "ns", {0}},
};
static const struct rec_type hw_core = {"hw_core", events, COUNT_OF(events), {0}};

TEST(multiplexed_counts_are_scaled_interval_by_interval_and_summed)
{
    struct test_host written = host_of(&hw_core);
    test_host_sample(&written, 0, REC_MARK_BEGIN, VALUES(5, 5, 1000, 1000));
    test_host_sample(&written, SECONDS(10), NULL, VALUES(105, 15, 2000, 2000));
    test_host_sample(&written, SECONDS(20), REC_MARK_END, VALUES(135, 16, 3000, 2250));
    struct js_host *host;
    const struct js_table *table = read_back(&written, &host);
    CHECK_NUMBER(series_of(table, "scalar")->total, 100 + 30 * 4);
    CHECK_NUMBER(series_of(table, "VECTOR_FLOPS")->total, 4 * (10 + 1 * 4));
    CHECK_NUMBER(series_of(table, "FLOPS")->total, 220 + 56);
    CHECK_NUMBER(series_of(table, "FLOPS")->values[1], 140);
    CU_ASSERT(series_of(table, "FLOPS")->coverage == 0.625);
    js_host_free(host);
}

TEST(an_event_that_did_not_run_is_unknown_and_not_zero)
{
    for (uint64_t ran = 0; ran <= 1000; ran += 1000) {
        struct test_host written = host_of(&hw_core);
        test_host_sample(&written, 0, REC_MARK_BEGIN, VALUES(0, 0, 1000, 0));
        test_host_sample(&written, SECONDS(10), NULL, VALUES(0, 0, 2000, 0));
        test_host_sample(&written, SECONDS(20), REC_MARK_END, VALUES(ran, 0, 3000, ran));
        struct js_host *host;
        const struct js_table *table = read_back(&written, &host);
        const struct js_series *flops = series_of(table, "FLOPS");
        double rates[2];
        REQUIRE(js_table_rates(table, 0, (size_t)js_table_find_key(table, "FLOPS", NULL), rates,
                               NULL) == 0);
        CU_ASSERT(isnan(rates[0]) && flops->has_values == (ran != 0));
        CU_ASSERT(ran ? rates[1] == 100 && flops->bound == JS_LOWER_BOUND && flops->seconds == 10
                      : isnan(rates[1]));
        js_host_free(host);
    }
}

TEST(a_counter_that_was_reopened_counts_from_zero)
{
    struct test_host written = host_of(&plain);
    test_host_sample(&written, 0, REC_MARK_BEGIN, VALUES(10));
    test_host_sample(&written, SECONDS(10), NULL, VALUES(NOT_READ));
    test_host_sample(&written, SECONDS(20), REC_MARK_PROGRAMMED, VALUES(0));
    test_host_sample(&written, SECONDS(30), REC_MARK_END, VALUES(70));
    struct js_host *host;
    const struct js_series *series = series_of(read_back(&written, &host), "x");
    CHECK_NUMBER(series->states[1], JS_ABSENT);
    CHECK_NUMBER(series->total, 70);
    CHECK_NUMBER(series->bound, JS_LOWER_BOUND);
    js_host_free(host);
}

TEST(a_job_sees_its_own_devices_and_what_is_shared_says_so)
{
    static const struct rec_fact cpus = {"cpus", "2,10"};
    static const struct {
        const char *type, *first;
        size_t n_devices;
        bool shared;
    } cases[] = {{"cpu", "2", 3, false}, {"job", "1", 2, false}, {"net", "1", 4, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rec_type type = {cases[i].type, &counter, 1, {0}};
        struct test_host written = host_of(&type);
        written.devices = (const char *[]){"10", "1", "2", i == 1 ? "1/a" : "a", NULL};
        written.job_facts = (struct rec_facts){&cpus, 1};
        written.other_job = "10";
        test_host_sample(&written, 0, REC_MARK_BEGIN, VALUES(1, 1, 1, 1));
        test_host_sample(&written, SECONDS(10), REC_MARK_END, VALUES(2, 2, 2, 2));
        struct js_host *host;
        const struct js_table *table = read_back(&written, &host);
        CHECK_NUMBER(js_table_get_info(table)->n_devices, cases[i].n_devices);
        CHECK_NUMBER(js_table_get_info(table)->shared, cases[i].shared);
        CHECK_TEXT(js_table_device(table, 0), cases[i].first);
        js_host_free(host);
    }
}

TEST(a_value_too_large_for_its_unit_is_absent)
{
    struct rec_key key = {"x", REC_COUNTER, 64, 1024, "B", {0}};
    struct rec_type type = {"t", &key, 1, {0}};
    struct test_host written = host_of(&type);
    test_host_sample(&written, 0, REC_MARK_BEGIN, VALUES(1));
    test_host_sample(&written, SECONDS(10), NULL, VALUES(UINT64_C(1) << 54));
    test_host_sample(&written, SECONDS(20), REC_MARK_END, VALUES(UINT64_C(1) << 55));
    struct js_host *host;
    const struct js_series *series = series_of(read_back(&written, &host), "x");
    CHECK_NUMBER(series->total, UINT64_MAX - 1023);
    CHECK_NUMBER(series->states[2], JS_ABSENT);
    CU_ASSERT(series->bound == JS_LOWER_BOUND && series->corrections == 1U << JS_OVERFLOW);
    js_host_free(host);
}

enum {
    MANY_HOSTS = 40
};

struct visit {
    size_t count, fail_at;
    bool in_order;
};

static int visit_host(void *context, struct js_host *host, struct js_error *error)
{
    struct visit *visit = context;
    char expected[16];
    snprintf(expected, sizeof expected, "n%zu", visit->count);
    visit->in_order &= text_equal(js_host_get_info(host)->name, expected);
    if (visit->count++ != visit->fail_at)
        return 0;
    snprintf(error->message, sizeof error->message, "the caller gave up");
    return -ECANCELED;
}

static const char *write_many_hosts(void)
{
    const char *archive = test_folder();
    for (size_t i = 0; i < MANY_HOSTS; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%zu", i);
        struct test_host written = {
            .archive = archive, .name = name, .type = &plain, .interval = SECONDS(10)};
        test_host_sample(&written, 0, REC_MARK_BEGIN, VALUES(1));
        test_host_sample(&written, SECONDS(10), REC_MARK_END, VALUES(2));
        test_host_close(&written);
    }
    return archive;
}

TEST(hosts_stream_in_order_and_the_callers_failure_stops_them)
{
    struct js_run *run = test_find_run(write_many_hosts());
    struct js_error error;
    struct visit visit = {.fail_at = MANY_HOSTS, .in_order = true};
    CHECK_NUMBER(js_run_each_host(run, JS_ALIGN_LINEAR, NULL, visit_host, &visit, &error), 0);
    CU_ASSERT(visit.count == MANY_HOSTS && visit.in_order);
    visit = (struct visit){.fail_at = 17};
    CU_ASSERT(js_run_each_host(run, JS_ALIGN_NEAREST, "t", visit_host, &visit, &error) ==
              -ECANCELED);
    CHECK_TEXT(error.message, "the caller gave up");
    CHECK_NUMBER(visit.count, 18);
    js_run_unref(run);
}

/* A listed run has no samples in memory, so its workers must go back to the files. */
TEST(a_failure_in_any_worker_reaches_the_caller)
{
    const char *folder = write_many_hosts();
    struct js_archive *archive = NULL;
    struct js_list *list = NULL;
    struct js_run *run = NULL;
    struct js_summary *summary = NULL;
    struct js_error error;
    char path[PATH_MAX];
    REQUIRE(js_archive_open(folder, (const char *[]){"threads", "4", NULL}, &archive, NULL) == 0);
    REQUIRE(js_archive_list(archive, NULL, &list, NULL) == 0 &&
            js_list_next(list, &run, NULL) == 1);
    snprintf(path, sizeof path, "%s/n23/9999.jsl", folder);
    REQUIRE(unlink(path) == 0);
    CU_ASSERT(js_run_summarize(run, &summary, &error) == -ENOENT && !summary);
    CHECK_CONTAINS(error.message, "n23/9999.jsl");
    js_list_free(list);
    js_archive_unref(archive);
    js_run_unref(run);
}
