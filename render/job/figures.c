/* The middle of the report for people: bars, metrics and outlying hosts. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/report.h"

enum {
    PICTURE_COLUMN = 19,
    PICTURE_WIDTH = 16,
    VALUE_COLUMN = PICTURE_COLUMN + PICTURE_WIDTH + 3,
    MOST_METRIC_LINES = 16,
    MOST_OUTLIER_LINES = 3,
    FEWEST_HOSTS_TO_COMPARE = 3
};

/* A host is an outlier if it is off the median by this share of it, and by so many times the
 * median host's distance from it. */
#define OUTLYING_SHARE 0.2
#define OUTLYING_DEVIATIONS 6

/* Below this, a host's traffic is the operating system's own. */
#define QUIET_BYTES_A_SECOND 1e5

#define GOOD_SHARE 0.65

/* These get a line even when they are unknown. */
static const char *const chief_metrics[] = {"cpu_usage", "flops",       "memory_bandwidth",
                                            "cpi",       "memory_peak", NULL};

/* They are shown as bars, and not again. */
static const char *const bar_metrics[] = {"memory_usage", NULL};

static const char *const compared_metrics[] = {"cpu_usage",        "gpu_usage", "flops",
                                               "memory_peak",      "cpi",       "clock_rate",
                                               "memory_bandwidth", NULL};

static bool is_among(const struct js_metric *metric, const char *const *names)
{
    while (*names && !text_equal(*names, metric->definition->name))
        names++;
    return *names;
}

/* The built-in metrics are always there. */
static size_t index_of(const struct js_summary *summary, const char *name)
{
    size_t index = 0;
    while (!text_equal(js_summary_metric(summary, index)->definition->name, name))
        index++;
    return index;
}

static const struct js_metric *metric_named(const struct js_summary *summary, const char *name)
{
    return js_summary_metric(summary, index_of(summary, name));
}

static void start_row(struct screen *screen, const char *label, size_t indent)
{
    screen_line(screen, 2, indent, 3);
    screen_print(screen, "%s", label);
    screen_tab(screen, PICTURE_COLUMN);
}

static void start_bar(struct screen *screen, const char *label, double share,
                      const struct js_metric *metric)
{
    start_row(screen, label, VALUE_COLUMN);
    screen_tone(screen, share >= GOOD_SHARE ? TONE_GOOD : TONE_WARNING);
    screen_bar(screen, share, PICTURE_WIDTH - 2);
    screen_tone(screen, TONE_PLAIN);
    screen_tab(screen, VALUE_COLUMN);
    if (metric && (metric->bound || metric->shared))
        screen_print(screen, metric->shared || metric->bound == JS_UPPER_BOUND ? "at most "
                             : metric->bound == JS_LOWER_BOUND                 ? "at least "
                                                                               : "about ");
    screen_print(screen, "%s", spell_quantity(share, "ratio").text);
}

void job_text_bars(struct screen *screen, const struct js_run *run,
                   const struct js_summary *summary)
{
    const struct js_quality *quality = js_summary_quality(summary);
    const struct js_metric *cpu = metric_named(summary, "cpu_usage"),
                           *gpu = metric_named(summary, "gpu_usage");
    const struct js_metric *memory = metric_named(summary, "memory_usage");
    const char *limit_text = js_run_fact(run, "time_limit");
    double limit = 0;
    bool has_limit = limit_text && text_to_double(limit_text, &limit) && limit > 0 && limit < 4e9 &&
                     quality->elapsed;
    if (cpu->reason && gpu->reason && memory->reason && !has_limit)
        return;
    screen_heading(screen, "How much of its request it used");
    if (!cpu->reason) {
        start_bar(screen, "CPU", cpu->value, cpu);
        screen_print(screen, " of %zu core%s", quality->n_cores, plural(quality->n_cores));
        uint64_t allocated;
        if (fact_count(run, "cores", &allocated) && allocated && allocated < quality->n_cores)
            screen_print(screen, "; accounting says %" PRIu64, allocated);
    }
    if (!gpu->reason)
        start_bar(screen, "GPU", gpu->value, gpu);
    if (!memory->reason) {
        start_bar(screen, "Memory", memory->value, memory);
        if (memory->value > 0)
            screen_print(
                screen, " of %s%s",
                spell_quantity(metric_named(summary, "memory_peak")->value / memory->value, "B")
                    .text,
                quality->n_nodes > 1 ? " a node" : "");
    }
    if (has_limit) {
        start_bar(screen, "Time", (double)quality->elapsed / 1e9 / limit, NULL);
        screen_print(screen, " of %s", spell_duration(llround(limit * 1e9)).text);
    }
}

static struct spelt spell_metric(const struct js_metric *metric, double value)
{
    return spell_quantity(value, metric->definition->unit);
}

static void print_doubts(struct screen *screen, const struct js_metric *metric,
                         size_t n_hosts_with_data)
{
    static const char *const bounds[] = {[JS_LOWER_BOUND] = "lower bound",
                                         [JS_UPPER_BOUND] = "upper bound",
                                         [JS_ESTIMATE] = "estimate"};
    screen_tone(screen, TONE_WARNING);
    if (metric->n_hosts < n_hosts_with_data)
        screen_print(screen, "; from %zu of %zu hosts", metric->n_hosts, n_hosts_with_data);
    if (metric->shared)
        screen_print(screen, "; shared with other jobs");
    if (metric->bound && metric->note && is_among(metric, chief_metrics)) {
        screen_line(screen, PICTURE_COLUMN, PICTURE_COLUMN, 2);
        screen_print(screen, "%s: %s", bounds[metric->bound], metric->note);
    } else if (metric->bound) {
        screen_print(screen, " (%s)", bounds[metric->bound]);
    }
    screen_tone(screen, TONE_PLAIN);
}

static void print_metric(struct screen *screen, const struct js_summary *summary, size_t index)
{
    const struct js_metric *metric = js_summary_metric(summary, index);
    const struct js_history *history = js_summary_history(summary);
    start_row(screen, metric->definition->label, metric->reason ? PICTURE_COLUMN : VALUE_COLUMN);
    if (metric->reason) {
        screen_tone(screen, TONE_FAINT);
        screen_print(screen, "unknown: %s", metric->reason);
        screen_tone(screen, TONE_PLAIN);
        return;
    }
    size_t n_times = 0;
    const int64_t *times = history ? js_history_times(history, &n_times) : NULL;
    const double *values = history ? js_history_values(history, index) : NULL;
    if (values && n_times > 2)
        screen_sparkline(screen, times, values, n_times,
                         text_equal(metric->definition->unit, "ratio"), PICTURE_WIDTH);
    if (n_times > 2)
        screen_tab(screen, VALUE_COLUMN);
    screen_print(screen, "%s", spell_metric(metric, metric->value).text);
    if (metric->definition->additive && metric->n_hosts > 1)
        screen_print(screen, ", %s a host",
                     spell_metric(metric, metric->value / (double)metric->n_hosts).text);
    print_doubts(screen, metric, js_summary_quality(summary)->n_hosts_with_data);
}

static bool is_quiet(const struct js_metric *metric)
{
    return !is_among(metric, chief_metrics) && text_equal(metric->definition->unit, "B/s") &&
           !(metric->bound & JS_LOWER_BOUND) &&
           metric->value < QUIET_BYTES_A_SECOND * (double)metric->n_hosts;
}

static bool is_listed(const struct js_metric *metric)
{
    return !metric->definition->minor && !is_among(metric, bar_metrics) &&
           (!metric->reason || is_among(metric, chief_metrics));
}

void job_text_metrics(struct screen *screen, const struct js_summary *summary)
{
    const struct js_metric *metric;
    size_t count = 0, n_times = 0;
    if (js_summary_history(summary))
        js_history_times(js_summary_history(summary), &n_times);
    screen_heading(screen, "What it did");
    if (n_times > 2) {
        screen_tab(screen, PICTURE_COLUMN);
        screen_tone(screen, TONE_FAINT);
        screen_print(screen, "%-*send", PICTURE_WIDTH - 3, "start");
        screen_tone(screen, TONE_PLAIN);
    }
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++)
        if (is_listed(metric) && !is_quiet(metric) && count++ < MOST_METRIC_LINES)
            print_metric(screen, summary, i);
    if (count > MOST_METRIC_LINES) {
        screen_line(screen, 2, 2, 1);
        screen_print(screen, "and %zu more; --format csv lists them all",
                     count - MOST_METRIC_LINES);
    }
    count = 0;
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++) {
        if (!is_listed(metric) || !is_quiet(metric))
            continue;
        if (!count)
            start_row(screen, "Little traffic", PICTURE_COLUMN);
        screen_print(screen, "%s%s", count++ ? ", " : "", metric->definition->label);
    }
}

static int by_value(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

static double median_of(double *values, size_t count)
{
    array_sort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct outliers {
    size_t count, farthest;
    double median;
};

/* `scratch` has room for all hosts. */
static struct outliers find_outliers(const struct js_summary *summary, size_t metric,
                                     size_t n_hosts, double *scratch)
{
    struct outliers found = {0};
    size_t count = 0;
    for (size_t host = 0; host < n_hosts; host++)
        count += !isnan(scratch[count] = js_summary_host_value(summary, metric, host));
    if (count < FEWEST_HOSTS_TO_COMPARE)
        return found;
    found.median = median_of(scratch, count);
    for (size_t i = 0; i < count; i++)
        scratch[i] = fabs(scratch[i] - found.median);
    double limit =
               fmax(OUTLYING_SHARE * found.median, OUTLYING_DEVIATIONS * median_of(scratch, count)),
           most = 0;
    if (text_equal(js_summary_metric(summary, metric)->definition->unit, "ratio"))
        limit = fmax(limit, OUTLYING_SHARE / 4); /* idle hosts differ only by noise */
    for (size_t host = 0; host < n_hosts; host++) {
        double distance = fabs(js_summary_host_value(summary, metric, host) - found.median);
        found.count += distance > limit;
        if (distance > most) {
            most = distance;
            found.farthest = host;
        }
    }
    return found;
}

void job_text_outliers(struct screen *screen, const struct js_run *run,
                       const struct js_summary *summary)
{
    size_t n_hosts = js_run_get_info(run)->n_hosts, n_lines = 0;
    double *scratch = calloc(n_hosts + 1, sizeof *scratch);
    for (const char *const *name = compared_metrics;
         scratch && *name && n_lines < MOST_OUTLIER_LINES; name++) {
        size_t index = index_of(summary, *name);
        const struct js_metric *metric = js_summary_metric(summary, index);
        struct outliers found = find_outliers(summary, index, n_hosts, scratch);
        if (!found.count || metric->shared)
            continue;
        if (!n_lines++)
            screen_heading(screen, "Hosts that stand out");
        start_row(screen, metric->definition->label, PICTURE_COLUMN);
        screen_print(
            screen, "%s had %s; the median is %s", js_run_host(run, found.farthest)->name,
            spell_metric(metric, js_summary_host_value(summary, index, found.farthest)).text,
            spell_metric(metric, found.median).text);
        if (found.count > 1)
            screen_print(screen, " (%zu hosts)", found.count);
    }
    free(scratch);
}
