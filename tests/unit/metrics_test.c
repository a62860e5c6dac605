/* Formulas, and metrics over time. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/metrics/rules.h"
#include "reader/runs/run.h"
#include "tests/unit/harness.h"
#include "tests/unit/live_archive.h"

static void write_tree(FILE *out, const struct formula *node)
{
    static const char *const symbols[] = {
        [FORMULA_ADD] = "+",      [FORMULA_SUBTRACT] = "-",
        [FORMULA_MULTIPLY] = "*", [FORMULA_DIVIDE] = "/",
        [FORMULA_LESS] = "<",     [FORMULA_LESS_OR_EQUAL] = "<=",
        [FORMULA_GREATER] = ">",  [FORMULA_GREATER_OR_EQUAL] = ">=",
        [FORMULA_EQUAL] = "==",   [FORMULA_UNEQUAL] = "!=",
        [FORMULA_AND] = "and",    [FORMULA_OR] = "or",
        [FORMULA_NOT] = "not"};
    if (node->kind == FORMULA_NUMBER)
        fprintf(out, " %g", node->number);
    else
        fprintf(out, " %s%s", node->left ? "(" : "", node->name ? node->name : symbols[node->kind]);
    if (node->left)
        write_tree(out, node->left);
    if (node->right)
        write_tree(out, node->right);
    fputs(node->left ? ")" : "", out);
}

/* `expected` is the tree in prefix form, or part of the error. */
static void check_formula(const char *text, const char *expected)
{
    struct arena memory = {0};
    struct js_error result;
    struct formula *formula;
    if (formula_parse(text, &memory, &formula, &result) == 0) {
        FILE *out = fmemopen(result.message, sizeof result.message, "w");
        REQUIRE(out);
        write_tree(out, formula);
        fclose(out);
        CHECK_TEXT(result.message + 1, expected);
    } else {
        CHECK_CONTAINS(result.message, expected);
    }
    arena_free(&memory);
}

TEST(formulas_bind_as_in_arithmetic_and_logic)
{
    check_formula("a - b - 2 * -c", "(- (- a b) (* 2 (- 0 c)))");
    check_formula("a < 1 or not b>=2 AND c <> 'x y'",
                  "(or (< a 1) (and (not (>= b 2)) (!= c x y)))");
    check_formula("(a = 1 or order == 2) and notes <= f(x, y)",
                  "(and (or (== a 1) (== order 2)) (<= notes (f x y)))");
    check_formula("a and b < 1", "expected a comparison on each side");
    check_formula("(a < 1) + 2", "expected numbers");
    check_formula("a < ", "expected a number, a name or '(' at character 5");
    check_formula("a == \"b", "expected a closing quote");
    check_formula("(a, b)", "expected ')'");
}

TEST(formulas_cannot_nest_without_end)
{
    static const char *const pieces[] = {"(", "-", "not ", "f(", "1+"};
    enum {
        REPEATS = 100000
    };
    char *text = malloc(4 * REPEATS + 1);
    REQUIRE(text);
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        char *end = text;
        for (size_t n = 0; n < REPEATS; n++)
            end = stpcpy(end, pieces[i]);
        check_formula(text, "expected a shorter formula");
    }
    free(text);
}

static const struct rec_key cpu_keys[] = {
    {.name = "user", .kind = REC_COUNTER, .width = 64, .scale = 1, .unit = "cs"}};
static const struct rec_type cpu_type = {.name = "cpu", .keys = cpu_keys, .n_keys = 1};

/* Two CPUs: the first is always busy, and the second only until `busy_until` intervals of 10 s. */
static void write_host(const char *archive, const char *name, uint64_t n_intervals,
                       uint64_t busy_until, bool ends)
{
    struct test_host host = {archive, name, &cpu_type, 10 * NS_PER_SECOND,
                             .devices = (const char *[]){"0", "8", NULL}};
    for (uint64_t i = 0; i <= n_intervals; i++)
        test_host_sample(&host, (int64_t)i * host.interval,
                         !i                         ? REC_MARK_BEGIN
                         : ends && i == n_intervals ? REC_MARK_END
                                                    : NULL,
                         (uint64_t[]){5 + 1000 * i, 5 + 1000 * (i < busy_until ? i : busy_until)});
    test_host_close(&host);
}

static size_t metric_of(const struct js_run *run, const char *name)
{
    int index = js_archive_find_metric(run->archive, name, NULL);
    REQUIRE(index >= 0);
    return (size_t)index;
}

static void check_values(const double *values, const double *expected, size_t count)
{
    REQUIRE(values);
    for (size_t i = 0; i < count; i++)
        CU_ASSERT(isnan(expected[i]) ? isnan(values[i]) : fabs(values[i] - expected[i]) < 1e-9);
}

TEST(metrics_over_time_cover_the_hosts_that_have_samples)
{
    const char *archive = test_folder();
    write_host(archive, "a", 4, 1, true);
    write_host(archive, "crashes", 2, 2, false);
    struct js_run *run = test_find_run(archive);
    struct js_history *history;
    size_t n_times, usage = metric_of(run, "cpu_usage");
    REQUIRE(js_run_history(run, &history, NULL) == 0);
    CHECK_NUMBER(js_history_times(history, &n_times)[0], TEST_EPOCH);
    REQUIRE(n_times == 5);
    check_values(js_history_values(history, usage), (double[]){1, 0.75, 0.5, 0.5}, 4);
    check_values(js_history_values(history, metric_of(run, "cores_used")), (double[]){4, 3, 1, 1},
                 4);
    check_values(js_history_values(history, metric_of(run, "host_imbalance")),
                 (double[]){0, 1 / 3.0, NAN, NAN}, 4);
    check_values(js_history_values(history, metric_of(run, "core_imbalance")),
                 (double[]){0, 1 / 3.0, 1, 1}, 4);
    check_values(js_history_values(history, metric_of(run, "flops")),
                 (double[]){NAN, NAN, NAN, NAN}, 4);
    CU_ASSERT(!js_history_values(history, metric_of(run, "time_imbalance")));
    js_history_free(history);

    struct js_host *host;
    double values[4];
    const char *cpu;
    REQUIRE(js_host_read(run, 1, JS_ALIGN_LINEAR, NULL, &host, NULL) == 0);
    REQUIRE(js_host_metric(host, usage, values, NULL) == 0);
    check_values(values, (double[]){1, 1, NAN, NAN}, 4);
    CHECK_NUMBER(js_host_metric(host, metric_of(run, "time_imbalance"), values, NULL), -EINVAL);
    js_host_free(host);
    REQUIRE(js_host_read(run, 0, JS_ALIGN_LINEAR, NULL, &host, NULL) == 0);
    REQUIRE(js_host_core_usage(host, 1, &cpu, values, NULL) == 1);
    CHECK_TEXT(cpu, "8");
    check_values(values, (double[]){1, 0, 0, 0}, 4);
    CHECK_NUMBER(js_host_core_usage(host, 2, &cpu, values, NULL), 0);
    js_host_free(host);
    js_run_unref(run);
}

TEST(a_long_runs_summary_has_longer_intervals_and_the_same_mean)
{
    const char *archive = test_folder();
    for (int n_hosts = 1; n_hosts <= 2; n_hosts++) {
        write_host(archive, n_hosts == 1 ? "a" : "b", 1501, 700, true);
        struct js_run *run = test_find_run(archive);
        struct js_summary *summary;
        size_t n_times, usage = metric_of(run, "cpu_usage");
        REQUIRE(js_run_summarize(run, &summary, NULL) == 0);
        const int64_t *times = js_history_times(js_summary_history(summary), &n_times);
        const double *values = js_history_values(js_summary_history(summary), usage);
        CU_ASSERT(n_times > 256 && n_times <= 513);
        double sum = 0;
        for (size_t i = 0; i + 1 < n_times; i++)
            sum += values[i] * (double)(times[i + 1] - times[i]) / 1e10;
        CU_ASSERT(fabs(sum - (1501 + 700) / 2.0) < 1e-6);
        CU_ASSERT(fabs(js_summary_metric(summary, usage)->value - sum / 1501) < 1e-9);
        js_summary_free(summary);
        js_run_unref(run);
    }
}

TEST(a_mig_slice_has_memory_but_no_load)
{
    static const struct rec_key keys[] = {
        {.name = "utilization", .kind = REC_GAUGE, .width = 64, .scale = 1, .unit = "%"},
        {.name = "memory_used", .kind = REC_GAUGE, .width = 64, .scale = 1, .unit = "B"}};
    static const struct rec_type type = {.name = "gpu", .keys = keys, .n_keys = 2};
    struct test_host host = {test_folder(), "a", &type, 600 * NS_PER_SECOND,
                             .devices = (const char *[]){"GPU-1", "MIG-2", NULL}};
    for (int64_t i = 0; i < 4; i++)
        test_host_sample(&host, i * host.interval, NULL, (uint64_t[]){10, 100, NOT_READ, 700});
    test_host_close(&host);
    struct js_run *run = test_find_run(host.archive);
    struct js_summary *summary;
    REQUIRE(js_run_summarize(run, &summary, NULL) == 0);
    CU_ASSERT(fabs(js_summary_metric(summary, metric_of(run, "gpu_usage"))->value - 0.1) < 1e-9);
    CHECK_NUMBER(js_summary_metric(summary, metric_of(run, "gpu_memory_peak"))->value, 700);
    CU_ASSERT(!js_summary_finding(summary, 0)); /* the slice may be busy */
    js_summary_free(summary);
    js_run_unref(run);
}
