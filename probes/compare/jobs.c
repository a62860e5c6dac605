#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "probes/compare/report.h"
#include "render/job/facts.h"

enum {
    N_PARTS = 10,
    LEAST_INTERVALS = 2 * N_PARTS + 2
};

struct loading {
    struct js_archive *archive;
    struct arena *arena;
    const struct messages *messages;
    struct js_error *error;
    struct names runs;  /* JOB@N, of one side */
    const char *layout; /* the first job's nodes, cores and partition */
    bool warned_of_layout;
};

/* The means of equal spans, without the first and last interval, which hold start-up and exit. */
static bool take_parts(struct arena *arena, const struct js_history *history, size_t metric,
                       struct repeats *parts)
{
    size_t n_times = 0;
    const int64_t *times = history ? js_history_times(history, &n_times) : NULL;
    const double *values = history ? js_history_values(history, metric) : NULL;
    if (!values || !times || n_times <= LEAST_INTERVALS)
        return true;
    double *means = arena_alloc(arena, N_PARTS, sizeof *means);
    if (!means)
        return false;
    for (size_t part = 0, inner = n_times - 3; part < N_PARTS; part++) {
        size_t first = 1 + inner * part / N_PARTS, end = 1 + inner * (part + 1) / N_PARTS;
        for (size_t i = first; i < end; i++)
            means[part] += values[i] * (double)(times[i + 1] - times[i]);
        means[part] /= (double)(times[end] - times[first]);
    }
    *parts = (struct repeats){means, N_PARTS};
    return true;
}

static void add_value(struct figure *figure, double value, const char *reason)
{
    figure->values[figure->count++] = value;
    if (!(value >= 0) && !figure->reason)
        figure->reason = reason ? reason : "unknown";
}

static bool add_metric(struct arena *arena, const struct js_summary *summary, size_t index,
                       bool alone, struct figure *figure)
{
    const struct js_metric *metric = js_summary_metric(summary, index);
    add_value(figure, metric->value, metric->reason ? arena_strdup(arena, metric->reason) : NULL);
    if (metric->bound == JS_LOWER_BOUND || metric->bound == JS_UPPER_BOUND)
        figure->doubt = "no interval: a value is only a bound";
    else if (metric->shared)
        figure->doubt = "no interval: it includes other jobs' work";
    /* A peak is no mean of its parts. */
    return !alone || text_ends(figure->name, "_peak") ||
           take_parts(arena, js_summary_history(summary), index, &figure->parts);
}

static void warn_of_unlikeness(struct loading *loading, const char *job, const struct js_run *run,
                               const struct js_quality *quality)
{
    const char *state = js_run_fact(run, "state"), *partition = js_run_fact(run, "partition");
    if (js_run_get_info(run)->running)
        messages_warn(loading->messages, "job %s is still running", job);
    else if (state && strncasecmp(state, "comp", 4) != 0)
        messages_warn(loading->messages, "job %s ended as %s", job, state);
    const char *layout =
        arena_printf(loading->arena, "job %s (nodes %zu, cores %zu%s%s)", job, quality->n_nodes,
                     quality->n_cores, partition ? ", partition " : "", partition ? partition : "");
    if (!loading->layout)
        loading->layout = layout;
    if (layout && !loading->warned_of_layout &&
        !text_equal(strchr(layout, '('), strchr(loading->layout, '('))) {
        messages_warn(loading->messages, "the machines differ: %s, %s", loading->layout, layout);
        loading->warned_of_layout = true;
    }
}

/* The same run twice would pass for a repeat. */
static int check_new(struct loading *loading, const char *job, const struct js_run_info *info)
{
    size_t count = loading->runs.list.count;
    const char *name = arena_printf(loading->arena, "%s@%zu", info->job, info->number);
    if (!name || names_add(&loading->runs, name) < 0)
        return error_no_memory(loading->error);
    return count < loading->runs.list.count
               ? 0
               : error_set(loading->error, EINVAL, "job %s is named twice", job);
}

static int add_job(struct loading *loading, const char *job, bool alone, struct measurement *out)
{
    struct js_run *run = NULL;
    struct js_summary *summary = NULL;
    struct js_error *error = loading->error;
    int outcome = job_find(loading->archive, job, &run, loading->messages, error);
    if (!outcome)
        outcome = check_new(loading, job, js_run_get_info(run));
    if (!outcome && (outcome = js_run_summarize(run, &summary, error)) < 0)
        error_format(error, -outcome, "job %s: %s", job, error->message);
    if (!outcome) {
        const struct js_quality *quality = js_summary_quality(summary);
        for (size_t i = 0; js_summary_problem(summary, i); i++)
            messages_problem(loading->messages, js_summary_problem(summary, i));
        warn_of_unlikeness(loading, job, run, quality);
        bool known = quality->elapsed > 0 && !js_run_get_info(run)->running;
        add_value(&out->figures[0], known ? (double)quality->elapsed / 1e9 : NAN,
                  "a job's end is not known");
    }
    for (size_t i = 1; i < out->n_figures && !outcome; i++)
        if (!add_metric(loading->arena, summary, i - 1, alone, &out->figures[i]))
            outcome = error_no_memory(loading->error);
    js_summary_free(summary);
    js_run_unref(run);
    return outcome;
}

/* The elapsed time, then every metric. NULL without memory. */
static struct measurement *empty_measurement(struct loading *loading, const char *jobs)
{
    struct arena *arena = loading->arena;
    size_t count = 1;
    while (js_archive_metric(loading->archive, count - 1))
        count++;
    struct result *result = arena_copy(arena, &(struct result){.id = jobs}, 1, sizeof *result);
    struct measurement made = {.result = result, .collector = "job", .n_figures = count};
    if (!result || !(made.figures = arena_alloc(arena, count, sizeof *made.figures)))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const struct js_metric_definition *metric =
            i ? js_archive_metric(loading->archive, i - 1) : NULL;
        struct figure *figure = &made.figures[i];
        if (!(figure->name = metric ? arena_strdup(arena, metric->name) : "elapsed") ||
            !(figure->unit = metric ? arena_strdup(arena, metric->unit) : "s") ||
            !(figure->values = arena_alloc(arena, MOST_REPEATS, sizeof *figure->values)))
            return NULL;
    }
    return arena_copy(arena, &made, 1, sizeof made);
}

static int load_side(struct loading *loading, const char *jobs, struct side *side)
{
    struct measurement *measurement = empty_measurement(loading, jobs);
    char *rest = arena_strdup(loading->arena, jobs);
    if (!measurement || !rest || !ARRAY_PUSH(side->measurements, measurement))
        return error_no_memory(loading->error);
    int outcome = 0;
    names_free(&loading->runs);
    for (size_t count = 0; rest && !outcome; count++)
        outcome = count < MOST_REPEATS
                      ? add_job(loading, strsep(&rest, ","), !strchr(jobs, ','), measurement)
                      : error_set(loading->error, E2BIG, "a side has over %d jobs", MOST_REPEATS);
    return outcome;
}

static double elapsed(const struct side *side)
{
    return statistics_median(figure_repeats(&side->measurements.items[0]->figures[0]));
}

int compare_load_jobs(struct compared *compared, struct js_archive *archive, char *const *names,
                      struct js_error *error)
{
    struct comparison *comparison = &compared->comparison;
    struct side *sides[] = {&comparison->before, &comparison->after};
    struct loading loading = {archive, &compared->arena, compared->messages, .error = error};
    int outcome = 0;
    for (size_t i = 0; i < 2 && !outcome; i++) {
        const char *jobs = names[i];
        compared->labels[i] =
            arena_printf(&compared->arena, "job%s %s", strchr(jobs, ',') ? "s" : "", jobs);
        outcome = load_side(&loading, jobs, sides[i]);
    }
    /* A job that ends sooner with fewer FLOP/s found a way to do less work. */
    if (!outcome && !comparison->gate)
        comparison->gate = elapsed(sides[1]) < elapsed(sides[0]) ? "elapsed" : "elapsed,-flops";
    compared->of_jobs = true;
    names_free(&loading.runs);
    return outcome;
}
