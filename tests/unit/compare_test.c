/* Statistics on seeded data. With COMPARE_RATES set, the rates are printed. */
#include <math.h>
#include <stdlib.h>

#include "probes/compare/comparison.h"
#include "tests/unit/harness.h"

/* A factor around 1. */
typedef double noise_fn(uint64_t *seed);

static double uniform(uint64_t *seed)
{
    return ((double)(test_random(seed) >> 11) + 0.5) / 0x1p53;
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

static double mild(uint64_t *seed)
{
    return exp(0.03 * normal(seed));
}

static double skewed(uint64_t *seed)
{
    return 1 + 0.2 * exp(1.2 * normal(seed));
}

/* One run in ten is disturbed. */
static double spiky(uint64_t *seed)
{
    double factor = exp(0.02 * normal(seed));
    return uniform(seed) < 0.1 ? factor * 1.5 : factor;
}

/* A coarse clock, which often reads 0. */
static double ticking(uint64_t *seed)
{
    return floor(3 * uniform(seed));
}

typedef double cost_fn(double n);

#define COST(name, formula)      \
    static double name(double n) \
    {                            \
        (void)n;                 \
        return formula;          \
    }
COST(constant, 5)
COST(logarithmic, log(n / 100))
COST(linear, 200 + n)
COST(slower_linear, 1.1 * (200 + n))
COST(linear_after_start_up, 3000 + n)
COST(n_log_n, log(n) * n)
COST(quadratic, 200 + n * n / 1000)
COST(mostly_quadratic, 200 + n / 10 + n * n / 40000)
COST(three_halves, pow(n, 1.5))
COST(cubic, pow(n, 3))
COST(inverse, 1 / n)

struct trial {
    cost_fn *costs[2];
    noise_fn *noise;
    size_t n_workloads, repeats[2];
    double threshold;
};

static void make_side(const struct trial *trial, size_t which, uint64_t *seed, struct arena *arena,
                      struct side *side)
{
    static const struct result result = {.command = "c", .folder = ""};
    static const char *const metrics[] = {"elapsed", "cpu_time", "user_time", "system_time"};
    for (size_t w = 0; w < trial->n_workloads; w++) {
        struct measurement *made = arena_alloc(arena, 1, sizeof *made);
        struct figure *figures = arena_alloc(arena, COUNT_OF(metrics), sizeof *figures);
        double size = ldexp(1000, (int)w);
        REQUIRE(made && figures && ARRAY_PUSH(side->measurements, made));
        *made = (struct measurement){.result = &result,
                                     .workload = arena_printf(arena, "%.0f", size),
                                     .collector = "time",
                                     .figures = figures,
                                     .n_figures = COUNT_OF(metrics)};
        for (size_t m = 0; m < COUNT_OF(metrics); m++) {
            size_t count = trial->repeats[which];
            double *values = arena_alloc(arena, count, sizeof *values);
            REQUIRE(values);
            figures[m] = (struct figure){.name = metrics[m], .values = values, .count = count};
            for (size_t i = 0; i < count; i++)
                values[i] = trial->costs[which](size) * trial->noise(seed);
        }
    }
}

/* Shares of the trials. */
struct rates {
    double slowdown, any_claim, steeper, covered;
    double models[N_MODELS]; /* of the later side */
};

static struct rates try(struct trial trial, size_t count)
{
    struct rates rates = {0};
    uint64_t seed = 7;
    double step = 1 / (double)count;
    for (size_t i = 0; i < count; i++) {
        struct arena arena = {0};
        struct comparison comparison = {.gate = DEFAULT_GATE, .threshold = trial.threshold};
        make_side(&trial, 0, &seed, &arena, &comparison.before);
        make_side(&trial, 1, &seed, &arena, &comparison.after);
        REQUIRE(comparison_make(&comparison) && comparison.n_judged == 2 * trial.n_workloads);
        const struct difference *all = comparison.differences.items;
        bool claims = false, covers = true;
        for (size_t j = 0; j < comparison.differences.count; j++) {
            double size = growth_size(all[j].pair.after->workload);
            double truth = trial.costs[1](size) / trial.costs[0](size) - 1;
            claims |= all[j].verdict > VERDICT_NO_CHANGE || all[j].growth_order;
            covers &= !(truth < all[j].change.low || truth > all[j].change.high);
        }
        rates.slowdown += step * (comparison.n_slowdowns > 0);
        rates.any_claim += step * claims;
        rates.covered += step * covers;
        rates.steeper += step * (all->growth_order > 0);
        rates.models[all->growth[1].model] += step * all->has_growth;
        comparison_free(&comparison);
        arena_free(&arena);
    }
    if (getenv("COMPARE_RATES"))
        printf("\n%2zu workloads, %2zu and %2zu repeats: slowdown %.3f, any claim %.3f, covered "
               "%.3f, steeper %.3f, models %.2f %.2f %.2f %.2f %.2f %.2f",
               trial.n_workloads, trial.repeats[0], trial.repeats[1], rates.slowdown,
               rates.any_claim, rates.covered, rates.steeper, rates.models[0], rates.models[1],
               rates.models[2], rates.models[3], rates.models[4], rates.models[5]);
    return rates;
}

TEST(intervals_agree_with_the_published_tables)
{
    CU_ASSERT_DOUBLE_EQUAL(statistics_t_quantile(0.025, 1), 12.706, 0.001);
    CU_ASSERT_DOUBLE_EQUAL(statistics_t_quantile(0.025, 4), 2.776, 0.001);
    CU_ASSERT_DOUBLE_EQUAL(statistics_t_quantile(0.005, 9), 3.250, 0.001);
    CU_ASSERT_DOUBLE_EQUAL(statistics_t_quantile(0.025, 2000), 1.961, 0.001);
    CHECK_NUMBER(statistics_repeats_needed(0.025), 4);

    /* The critical U at 2.5% in one tail. Here the kth lowest ratio is 1.01^k. */
    static const size_t critical[][3] = {{5, 5, 2}, {10, 10, 23}, {8, 15, 29}, {20, 20, 127}};
    for (size_t i = 0; i < COUNT_OF(critical); i++) {
        double before[20], after[20];
        size_t m = critical[i][0], n = critical[i][1];
        for (size_t k = 0; k < 20; k++) {
            before[k] = pow(1.01, -(double)k);
            after[k] = pow(1.01, (double)(k * m));
        }
        struct change change;
        REQUIRE(statistics_change((struct repeats){before, m}, (struct repeats){after, n}, 0.025,
                                  &change));
        CHECK_NUMBER(lround(log1p(change.low) / log(1.01)), critical[i][2]);
        CHECK_NUMBER(lround(log1p(change.high) / log(1.01)), m * n - 1 - critical[i][2]);
    }
}

TEST(equal_runs_raise_few_false_alarms)
{
    static noise_fn *const noises[] = {mild, skewed, spiky};
    static const size_t shapes[][3] = {{1, 10, 10}, {2, 5, 20}, {2, 3, 3}, {2, 3, 10}, {2, 5, 5}};
    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        for (size_t j = 0; j < COUNT_OF(shapes); j++) {
            const size_t *shape = shapes[j];
            struct trial trial = {{linear, linear}, noises[i], shape[0], {shape[1], shape[2]}, 0};
            CU_ASSERT(try(trial, 1000).slowdown <= 0.05);
        }
    }
    CU_ASSERT(try((struct trial){{linear, linear}, ticking, 2, {10, 10}, 0}, 500).slowdown <= 0.05);
}

TEST(many_workloads_raise_no_more_false_alarms)
{
    struct rates rates = try((struct trial){{linear, linear}, skewed, 12, {10, 10}, 0}, 400);
    CU_ASSERT(rates.slowdown <= 0.05);
    CU_ASSERT(rates.any_claim <= 0.05);
}

TEST(a_tenth_slower_is_caught)
{
    struct trial trial = {{linear, slower_linear}, mild, 1, {10, 10}, 0.05};
    struct rates rates = try(trial, 2000);
    CU_ASSERT(rates.slowdown >= 0.99);
    CU_ASSERT(rates.covered >= 0.95);
    trial.noise = spiky;
    CU_ASSERT(try(trial, 500).slowdown >= 0.85);
    trial.n_workloads = 6;
    rates = try(trial, 100);
    CU_ASSERT(rates.slowdown >= 0.95);
    CU_ASSERT(rates.steeper <= 0.01);
    CU_ASSERT(try((struct trial){{slower_linear, linear}, mild, 1, {10, 10}, 0}, 200).slowdown ==
              0);
    CU_ASSERT(try((struct trial){{linear, slower_linear}, mild, 1, {60, 60}, 0}, 20).slowdown >
              0.99);
}

TEST(each_model_is_told_from_the_others)
{
    static const struct {
        cost_fn *cost;
        enum model model;
    } cases[] = {{constant, MODEL_CONSTANT},   {logarithmic, MODEL_LOGARITHMIC},
                 {linear, MODEL_LINEAR},       {n_log_n, MODEL_N_LOG_N},
                 {quadratic, MODEL_QUADRATIC}, {cubic, MODEL_POWER},
                 {inverse, MODEL_POWER},       {mostly_quadratic, MODEL_QUADRATIC},
                 {three_halves, MODEL_POWER}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trial trial = {{cases[i].cost, cases[i].cost}, mild, 6, {10, 10}, 0};
        CU_ASSERT(try(trial, 100).models[cases[i].model] >= 0.95);
    }
    struct trial noisy = {{constant, constant}, skewed, 6, {10, 10}, 0};
    CU_ASSERT(try(noisy, 200).models[MODEL_CONSTANT] >= 0.97);
    noisy = (struct trial){{linear, linear}, skewed, 6, {10, 10}, 0};
    CU_ASSERT(try(noisy, 200).models[MODEL_POWER] <= 0.01);
}

TEST(a_change_from_linear_to_quadratic_is_named)
{
    struct rates rates = try((struct trial){{linear, quadratic}, spiky, 5, {10, 10}, 0.05}, 100);
    CU_ASSERT(rates.steeper >= 0.99 && rates.models[MODEL_QUADRATIC] >= 0.95);
    /* It is faster at every size that was measured, but will not stay so. */
    rates = try((struct trial){{linear, mostly_quadratic}, mild, 6, {10, 10}, 0.05}, 100);
    CU_ASSERT(rates.steeper >= 0.95 && rates.slowdown >= 0.95);
    rates = try((struct trial){{linear_after_start_up, linear}, mild, 5, {10, 10}, 0.05}, 100);
    CU_ASSERT(rates.steeper <= 0.01);
}
