#include "probes/compare/matrix.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/spawn.h"
#include "probes/compare/collect.h"
#include "probes/compare/words.h"
#include "probes/profile/profile.h"

enum {
    SAMPLES_OF_A_RUN = 200,
    HIGHEST_FREQUENCY = 2000
};

struct matrix_cell {
    size_t place; /* in the plan's order */
    size_t command;
    enum collector collector;
    char **words;
    struct measurement measurement;
    double sampled_seconds;
    double cpu_time; /* of its last run, or 0 */
    bool failed;
};

static int add_cells(struct matrix *matrix, size_t command, const char *workload,
                     struct js_error *error)
{
    const struct plan *plan = matrix->plan;
    const char *text = plan->commands.list.items[command];
    struct matrix_cell cell = {
        .command = command,
        .measurement = {.result = &matrix->results[command], .workload = workload}};
    int result = plan_words(text, workload, &matrix->arena, &cell.words, error);
    if (result)
        return error_set(error, -result, "%.300s: %s", text, error->message);
    bool any = memchr(plan->collects, true, sizeof plan->collects);
    for (; cell.collector < N_COLLECTORS; cell.collector++) {
        cell.place = matrix->cells.count;
        cell.measurement.collector = collector_names[cell.collector];
        if ((any ? plan->collects[cell.collector] : cell.collector == COLLECT_TIME) &&
            !ARRAY_PUSH(matrix->cells, cell))
            return error_no_memory(error);
    }
    return 0;
}

int matrix_prepare(struct matrix *matrix, const struct result *origin, struct js_error *error)
{
    const struct plan *plan = matrix->plan;
    size_t n_commands = plan->commands.list.count, n_workloads = plan->workloads.list.count;
    if (!(matrix->results = arena_alloc(&matrix->arena, n_commands, sizeof *matrix->results)))
        return error_no_memory(error);
    int status = 0;
    for (size_t command = 0; command < n_commands && !status; command++) {
        struct result *result = &matrix->results[command];
        *result = *origin;
        result->command = plan->commands.list.items[command];
        result->warmups = plan->warmups;
        result->measurements = arena_alloc(&matrix->arena, N_COLLECTORS * (n_workloads + 1),
                                           sizeof *result->measurements);
        if (!result->measurements)
            return error_no_memory(error);
        status = n_workloads ? 0 : add_cells(matrix, command, NULL, error);
        for (size_t i = 0; i < n_workloads && !status; i++)
            status = add_cells(matrix, command, plan->workloads.list.items[i], error);
    }
    return status;
}

/* A figure that is unknown in one repeat is unknown in all. */
static bool keep_figure(struct matrix *matrix, struct figure *figure,
                        const struct run_figure *measured)
{
    if (!figure->values) {
        *figure = (struct figure){.name = measured->name, .unit = measured->unit};
        if (!(figure->values = arena_alloc(&matrix->arena, matrix->plan->repeats, sizeof(double))))
            return false;
    }
    figure->values[figure->count++] = measured->value;
    return !*measured->reason || figure->reason ||
           (figure->reason = arena_strdup(&matrix->arena, measured->reason));
}

static int keep_figures(struct matrix *matrix, struct matrix_cell *cell,
                        const struct run_figures *run, struct js_error *error)
{
    struct measurement *measurement = &cell->measurement;
    measurement->n_figures = run->count;
    if (!measurement->figures &&
        !(measurement->figures = arena_alloc(&matrix->arena, run->count, sizeof(struct figure))))
        return error_no_memory(error);
    for (size_t i = 0; i < run->count; i++)
        if (!keep_figure(matrix, &measurement->figures[i], &run->items[i]))
            return error_no_memory(error);
    cell->sampled_seconds += (double)run->stacks.total * run->seconds_per_sample;
    return stacks_merge(&measurement->stacks, &run->stacks, NULL, NULL, error);
}

/* A brief program needs more samples, and a frequency that differs each time, or every repeat
 * would be sampled at the same moments. */
static unsigned choose_frequency(const struct matrix_cell *cell, unsigned short seed[3])
{
    double wanted =
        cell->cpu_time > 0 ? SAMPLES_OF_A_RUN / cell->cpu_time : HIGHEST_FREQUENCY / 4.0;
    return (unsigned)fmax(PROFILE_DEFAULT_FREQUENCY,
                          fmin(wanted, HIGHEST_FREQUENCY) * (1 - erand48(seed) / 4));
}

static void run_cell(struct matrix *matrix, struct matrix_cell *cell, bool is_warmup,
                     unsigned short seed[3])
{
    struct run_figures run;
    struct js_error error;
    int result = collect(is_warmup ? COLLECT_TIME : cell->collector, cell->words,
                         matrix->plan->timeout, choose_frequency(cell, seed), &run, &error);
    cell->cpu_time = run.cpu_time;
    if (!result && !is_warmup)
        result = keep_figures(matrix, cell, &run, &error);
    stacks_free(&run.stacks);
    matrix->interruption = run.interruption;
    if (result && !matrix->interruption) {
        cell->failed = true;
        matrix->n_failed++;
        matrix->failed(&cell->measurement, error.message);
    }
}

static void shuffle(struct matrix *matrix, unsigned short seed[3])
{
    struct matrix_cell *cells = matrix->cells.items;
    for (size_t left = matrix->cells.count; left > 1; left--) {
        size_t other = (size_t)nrand48(seed) % left;
        struct matrix_cell last = cells[left - 1];
        cells[left - 1] = cells[other];
        cells[other] = last;
    }
}

/* Each round runs every cell once, so that the machine's drift falls on all alike, and in a new
 * order, so that none always follows the same one. */
static void run_rounds(struct matrix *matrix, bool profiles)
{
    unsigned short seed[3] = {1, 2, 3};
    size_t n_rounds = matrix->plan->warmups + matrix->plan->repeats;
    for (size_t round = 0; round < n_rounds; round++) {
        for (size_t i = 0; i < matrix->cells.count && !matrix->interruption; i++) {
            struct matrix_cell *cell = &matrix->cells.items[i];
            if ((cell->collector == COLLECT_PROFILE) != profiles)
                continue;
            matrix->progress(matrix->n_done++, n_rounds * matrix->cells.count);
            if (!cell->failed)
                run_cell(matrix, cell, round < matrix->plan->warmups, seed);
        }
        shuffle(matrix, seed);
    }
}

int matrix_build(const struct plan *plan, FILE *output, struct js_error *error)
{
    struct arena arena = {0};
    struct spawn_result ran = {0};
    int result = 0;
    for (size_t i = 0; !result && i < plan->builds.count; i++) {
        char **words;
        if ((result = words_split(plan->builds.items[i], &arena, &words, error)) < 0 ||
            (result = spawn_run((const char *const *)words,
                                (struct spawn_options){.shares_stderr = true}, &ran, error)) < 0)
            break;
        if (ran.status) {
            fwrite(ran.output.data, 1, ran.output.size, output);
            result = error_set(error, ECHILD, "%.300s: exit status %d", plan->builds.items[i],
                               ran.status);
        }
    }
    free(ran.output.data);
    arena_free(&arena);
    return result;
}

static int by_place(const void *a, const void *b)
{
    return ORDER(((const struct matrix_cell *)a)->place, ((const struct matrix_cell *)b)->place);
}

int matrix_run(struct matrix *matrix, struct js_error *error)
{
    /* Profiles come last: they make this process large, and a child's peak starts from its size. */
    run_rounds(matrix, false);
    run_rounds(matrix, true);
    if (matrix->interruption)
        return error_set(error, EINTR, "interrupted; nothing was stored");
    ARRAY_SORT(matrix->cells, by_place);
    for (size_t i = 0; i < matrix->cells.count; i++) {
        struct matrix_cell *cell = &matrix->cells.items[i];
        struct result *result = &matrix->results[cell->command];
        uint64_t samples = cell->measurement.stacks.total;
        if (samples)
            cell->measurement.stack_seconds =
                cell->sampled_seconds / (double)samples / (double)matrix->plan->repeats;
        if (!cell->failed)
            result->measurements[result->n_measurements++] = cell->measurement;
    }
    return 0;
}

void matrix_free(struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->cells.count; i++)
        stacks_free(&matrix->cells.items[i].measurement.stacks);
    free(matrix->cells.items);
    arena_free(&matrix->arena);
}
