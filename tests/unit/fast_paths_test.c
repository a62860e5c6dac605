/* The short cuts and vector loops give what the plain ways give. */
#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "reader/input/pool.h"
#include "reader/series/correct.h"
#include "record/record.h"
#include "tests/unit/harness.h"

enum {
    MOST_ROWS = 90
};

struct counter_column {
    uint64_t values[MOST_ROWS], corrections[JS_MAX_CORRECTIONS];
    uint8_t states[MOST_ROWS];
    struct js_series series;
};

static uint64_t disturb(uint64_t *seed, uint64_t value, uint8_t *state)
{
    static const uint8_t states[] = {JS_ABSENT, RAW_BAD_READ, JS_PRESENT | RAW_RESTARTED,
                                     JS_PRESENT | RAW_PROGRAMMED, JS_PRESENT | RAW_REPROGRAMMED};
    uint64_t values[] = {0, UINT64_MAX, value - value / 200, value / 2, test_random(seed), value};
    if (test_random(seed) % 2)
        *state = states[test_random(seed) % COUNT_OF(states)];
    return values[test_random(seed) % COUNT_OF(values)];
}

static struct counter_rules make_counter(uint64_t *seed, size_t n_rows, int64_t *times,
                                         struct counter_column *raw)
{
    static const unsigned widths[] = {8, 32, 48, 63, 64};
    struct counter_rules rules = {.width = widths[test_random(seed) % COUNT_OF(widths)],
                                  .saturates = test_random(seed) % 8 == 0};
    uint64_t mask = UINT64_MAX >> (64 - rules.width), most = mask >> test_random(seed) % 12;
    uint64_t value = test_random(seed) % 4 ? test_random(seed) : 0;
    rules.max_rate = test_random(seed) % 2 ? (double)most / 10.9 : 0;
    for (size_t row = 0; row < n_rows; row++) {
        int64_t seconds = test_random(seed) % 300 ? 10 : 1 + (int64_t)(test_random(seed) % 40);
        times[row] = (row ? times[row - 1] : 0) + seconds * NS_PER_SECOND;
        raw->states[row] = JS_PRESENT;
        if (test_random(seed) % 60 == 0)
            value = disturb(seed, value & mask, &raw->states[row]);
        raw->values[row] = value & mask;
        value += most ? test_random(seed) % most : 0;
    }
    return rules;
}

static struct corrector start_corrector(const int64_t *times, size_t n_rows,
                                        struct counter_column *fast)
{
    struct corrector corrector = {.times = times,
                                  .n_times = n_rows,
                                  .interval = 10 * NS_PER_SECOND,
                                  .corrections = fast->corrections};
    REQUIRE(corrector_start(&corrector) == 0);
    return corrector;
}

static void finish_and_compare(struct corrector *corrector, const struct counter_rules *rules,
                               const struct counter_column *fast, struct counter_column *full)
{
    corrector->corrections = full->corrections;
    correct_counter_in_full(corrector, rules, full->values, full->states, &full->series);
    corrector_finish(corrector);
    REQUIRE(memcmp(fast->values, full->values, sizeof fast->values) == 0);
    REQUIRE(memcmp(fast->states, full->states, sizeof fast->states) == 0);
    REQUIRE(memcmp(fast->corrections, full->corrections, sizeof fast->corrections) == 0);
    REQUIRE(fast->series.total == full->series.total && fast->series.bound == full->series.bound &&
            fast->series.seconds == full->series.seconds &&
            fast->series.has_values == full->series.has_values &&
            fast->series.corrections == full->series.corrections);
}

TEST(the_short_cut_through_correction_changes_nothing)
{
    uint64_t seed = 1, counts[JS_MAX_CORRECTIONS] = {0};
    for (int round = 0; round < 30000; round++) {
        int64_t times[MOST_ROWS];
        struct counter_column fast = {0};
        size_t n_rows = 1 + test_random(&seed) % MOST_ROWS;
        struct counter_rules rules = make_counter(&seed, n_rows, times, &fast);
        struct counter_column full = fast;
        struct corrector corrector = start_corrector(times, n_rows, &fast);
        if (round % 2)
            corrector.kernels = &portable_kernels;
        correct_counter(&corrector, &rules, fast.values, fast.states, &fast.series);
        finish_and_compare(&corrector, &rules, &fast, &full);
        for (size_t kind = 0; kind < JS_MAX_CORRECTIONS; kind++)
            counts[kind] += full.corrections[kind];
    }
    for (size_t kind = 0; kind <= JS_OVERFLOW; kind++)
        REQUIRE(counts[kind] > 10);
}

TEST(a_flat_counter_is_corrected_as_if_it_were_spelt_out)
{
    uint64_t seed = 3;
    for (int round = 0; round < 3000; round++) {
        int64_t times[MOST_ROWS];
        struct counter_column flat = {0};
        size_t n_rows = 1 + test_random(&seed) % (round % 2 ? MOST_ROWS : 3);
        struct counter_rules rules = make_counter(&seed, n_rows, times, &flat);
        memset(flat.values + 1, 0, (n_rows - 1) * sizeof *flat.values);
        for (size_t row = 0; row < n_rows; row++)
            flat.states[row] &= RAW_RESTARTED | RAW_PROGRAMMED | RAW_REPROGRAMMED;
        struct counter_column full = flat;
        struct corrector corrector = start_corrector(times, n_rows, &flat);
        correct_flat_counter(&corrector, &rules, flat.values, flat.states, &flat.series);
        spell_out_flat(full.values, full.states, n_rows);
        finish_and_compare(&corrector, &rules, &flat, &full);
    }
}

static void check_rates(const struct kernels *kernels, uint64_t *seed, size_t count)
{
    uint64_t values[MOST_ROWS + 1] = {0};
    double seconds[MOST_ROWS] = {0}, rates[MOST_ROWS] = {0};
    double counts[MOST_ROWS] = {0}, sums[MOST_ROWS] = {0}, squares[MOST_ROWS] = {0};
    for (size_t i = 0; i < count; i++) {
        values[i + 1] = values[i] + (test_random(seed) >> (7 + test_random(seed) % 57));
        seconds[i] = (double)(1 + test_random(seed) % 1000) / 7;
    }
    kernels->add_rates(rates, values, seconds, -4, count);
    for (size_t i = 0; i < MOST_ROWS; i++) {
        REQUIRE(rates[i] ==
                (i < count ? -4 * ((double)(values[i + 1] - values[i]) / seconds[i]) : 0));
        rates[i] = test_random(seed) % 5 ? rates[i] : copysign(NAN, (double)(i % 2) - 0.5);
    }
    kernels->add_known((struct moments){counts, sums, squares}, rates, count);
    for (size_t i = 0; i < MOST_ROWS; i++) {
        bool known = i < count && !isnan(rates[i]);
        double rate = known ? rates[i] : 0;
        REQUIRE(counts[i] == known && sums[i] == rate && squares[i] == rate * rate);
    }
}

TEST(both_kinds_of_kernel_give_rates_to_the_last_bit)
{
    uint64_t seed = 2;
    for (size_t count = 0; count <= MOST_ROWS; count++) {
        check_rates(&portable_kernels, &seed, count);
        check_rates(best_kernels(), &seed, count);
    }
}

struct errand {
    size_t failing_work, failing_delivery, n_delivered;
    atomic_size_t n_alive, most_alive;
};

static int make_product(void *context, size_t task, struct loader *loader, void **product,
                        struct js_error *error)
{
    (void)loader;
    struct errand *errand = *product = context;
    size_t n_alive = ++errand->n_alive;
    if (n_alive > errand->most_alive)
        errand->most_alive = n_alive;
    return task >= errand->failing_work ? error_set(error, EIO, "task %zu", task) : 0;
}

static int take_product(void *context, size_t task, void *product, struct js_error *error)
{
    (void)product;
    struct errand *errand = context;
    if (task != errand->n_delivered++)
        return error_set(error, EINVAL, "out of order");
    return task == errand->failing_delivery ? error_set(error, EPIPE, "task %zu", task) : 0;
}

static void free_product(void *product)
{
    ((struct errand *)product)->n_alive--;
}

TEST(the_pool_delivers_in_order_up_to_the_first_failure_and_holds_few_products)
{
    static const struct {
        size_t failing_work, failing_delivery, n_delivered;
        int result;
    } cases[] = {{500, 500, 300, 0}, {100, 500, 100, -EIO}, {101, 100, 101, -EPIPE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct errand errand = {.failing_work = cases[i].failing_work,
                                .failing_delivery = cases[i].failing_delivery};
        struct pool_job job = {300, &errand, make_product, take_product, free_product, false};
        struct js_error error = {.message = "task 100"};
        CHECK_NUMBER(pool_run(&job, 4, &error), cases[i].result);
        CHECK_TEXT(error.message, "task 100");
        CHECK_NUMBER(errand.n_delivered, cases[i].n_delivered);
        CHECK_NUMBER(errand.n_alive, 0);
        REQUIRE(errand.most_alive <= 7);
    }
}
