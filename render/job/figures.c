/* The middle of the report for people: bars, metrics and outlying nodes. */
#include <math.h>
#include <stdlib.h>

#include "base/median.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/report.h"
#include "render/job/words.h"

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

/* These are named even when they are unknown, unless the nodes never record them. */
static const char *const chief_metrics[] = {"cpu_usage", "flops", "memory_bandwidth", "memory_peak",
                                            NULL};

/* Left out of a short report: the first is a bar, and the rest are for experts. */
static const char *const unlisted_metrics[] = {"memory_usage", "cpi", "vector_share", NULL};

static const char *const compared_metrics[] = {"cpu_usage",        "gpu_usage", "flops",
                                               "memory_peak",      "cpi",       "clock_rate",
                                               "memory_bandwidth", NULL};

static bool is_among(const struct js_metric *metric, const char *const *names)
{
    while (*names && !text_equal(*names, metric->definition->name))
        names++;
    return *names;
}

static void start_row(struct screen *screen, const char *label, size_t indent)
{
    screen_line(screen, 2, indent, 3);
    screen_print(screen, "%s", label);
    if (screen->column >= PICTURE_COLUMN)
        screen_line(screen, PICTURE_COLUMN - 1, indent, 3);
    screen_tab(screen, PICTURE_COLUMN);
}

void job_text_bars(struct screen *screen, const struct js_run *run,
                   const struct js_summary *summary)
{
    size_t count = 0;
    for (enum request request = 0; request < N_REQUESTS; request++) {
        struct request_use use = job_request_use(run, summary, request);
        if (isnan(use.share))
            continue;
        if (!count++)
            screen_heading(screen, "How much of its request it used");
        start_row(screen, use.label, VALUE_COLUMN);
        screen_tone(screen, use.share >= GOOD_SHARE && !use.ran_out ? TONE_GOOD : TONE_WARNING);
        screen_bar(screen, use.share, PICTURE_WIDTH - 2);
        screen_tone(screen, TONE_PLAIN);
        screen_tab(screen, VALUE_COLUMN);
        screen_print(screen, "%s", use.text);
        if (*use.aside.text) {
            screen_line(screen, VALUE_COLUMN, VALUE_COLUMN, 2);
            screen_print(screen, "(%s)", use.aside.text);
        }
    }
}

/* Memory that was asked for in megabytes is given in them. */
static struct spelt spell_metric(const struct js_summary *summary, const struct js_metric *metric,
                                 double value)
{
    struct spelt spelt;
    uint64_t held = js_summary_quality(summary)->memory_held;
    if (metric == job_metric(summary, "memory_peak") && held % (1U << 20) == 0 &&
        held % (1U << 30) && value >= 1U << 30)
        return spell("%.0f MiB", value / (1U << 20));
    return spell_quantity(value, metric->definition->unit);
}

static void print_doubts(struct screen *screen, const struct js_metric *metric,
                         const struct js_summary *summary, bool verbose)
{
    const struct js_quality *quality = js_summary_quality(summary);
    static const char *const bounds[] = {[JS_LOWER_BOUND] = "lower bound",
                                         [JS_UPPER_BOUND] = "upper bound",
                                         [JS_ESTIMATE] = "estimate"};
    screen_tone(screen, TONE_WARNING);
    if (metric->n_hosts < quality->n_hosts_with_data)
        screen_print(screen, "; from %zu of %zu nodes", metric->n_hosts,
                     quality->n_hosts_with_data);
    if (metric->coverage < 0.99 * (verbose ? 1 : fmin(quality->coverage, 1)))
        screen_print(screen, "; recorded for %.0f%% of the time", 100 * metric->coverage);
    if (metric->shared)
        screen_print(screen, js_summary_fact(summary, "step") ? "; not this step's alone"
                                                              : "; shared with other jobs");
    /* Such a figure may be far off, which "about" alone would not say. */
    if (metric->bound && metric->note &&
        (verbose || text_ends(metric->note, "failed calibration"))) {
        screen_line(screen, PICTURE_COLUMN, PICTURE_COLUMN, SIZE_MAX);
        screen_print(screen, "%s: %s", bounds[metric->bound], metric->note);
    }
    screen_tone(screen, TONE_PLAIN);
}

static size_t count_times(const struct js_summary *summary)
{
    size_t n_times = 0;
    if (js_summary_history(summary))
        js_history_times(js_summary_history(summary), &n_times);
    return n_times;
}

static void print_share_of_peak(struct screen *screen, const struct js_summary *summary,
                                const struct js_metric *metric)
{
    const char *name = metric == job_metric(summary, "flops")              ? "flops_of_peak"
                       : metric == job_metric(summary, "memory_bandwidth") ? "bandwidth_of_peak"
                                                                           : NULL;
    const struct js_metric *share = name ? job_metric(summary, name) : NULL;
    if (share && !share->reason && share->n_hosts == metric->n_hosts)
        screen_print(screen, ", %s%s of peak",
                     share->bound == metric->bound ? "" : bound_qualifier(share->bound),
                     spell_quantity(share->value, "ratio").text);
}

static void print_metric(struct screen *screen, const struct js_summary *summary,
                         const struct js_metric *metric, bool verbose)
{
    const struct js_history *history = js_summary_history(summary);
    start_row(screen, metric->definition->label, VALUE_COLUMN);
    if (count_times(summary) > 2) {
        size_t n_times;
        const int64_t *times = js_history_times(history, &n_times);
        const double *values =
            js_history_values(history, job_metric_index(summary, metric->definition->name));
        if (values)
            screen_sparkline(screen, times, values, n_times,
                             text_equal(metric->definition->unit, "ratio"), PICTURE_WIDTH);
        screen_tab(screen, VALUE_COLUMN);
    }
    screen_print(screen, "%s%s", bound_qualifier(metric->bound),
                 spell_metric(summary, metric, metric->value).text);
    if (metric->definition->additive && metric->n_hosts > 1)
        screen_print(screen, ", %s a node",
                     spell_metric(summary, metric, metric->value / (double)metric->n_hosts).text);
    print_share_of_peak(screen, summary, metric);
    print_doubts(screen, metric, summary, verbose);
}

static bool is_quiet(const struct js_metric *metric)
{
    return !is_among(metric, chief_metrics) && text_equal(metric->definition->unit, "B/s") &&
           !(metric->bound & JS_LOWER_BOUND) &&
           metric->value < QUIET_BYTES_A_SECOND * (double)metric->n_hosts;
}

enum place {
    PLACE_NONE,
    PLACE_ROW,
    PLACE_QUIET,
    PLACE_UNKNOWN
};

static enum place place_of(const struct js_metric *metric, bool verbose)
{
    if (metric->reason)
        return verbose || (is_among(metric, chief_metrics) && !metric->unrecorded) ? PLACE_UNKNOWN
                                                                                   : PLACE_NONE;
    if (verbose)
        return PLACE_ROW;
    if (metric->definition->minor || is_among(metric, unlisted_metrics))
        return PLACE_NONE;
    return is_quiet(metric) ? PLACE_QUIET : PLACE_ROW;
}

/* The first unknown metric from `index` on that has this reason, or else NULL. */
static const struct js_metric *next_unknown(const struct js_summary *summary, size_t *index,
                                            const char *reason, bool verbose)
{
    const struct js_metric *metric;
    while ((metric = js_summary_metric(summary, (*index)++)))
        if (place_of(metric, verbose) == PLACE_UNKNOWN && text_equal(metric->reason, reason))
            break;
    return metric;
}

/* Each reason is given once, after all the metrics that have it. */
static void print_unknown(struct screen *screen, const struct js_summary *summary, bool verbose)
{
    const struct js_metric *first, *other;
    size_t count = 0;
    for (size_t i = 0; (first = js_summary_metric(summary, i)); i++) {
        size_t next = 0;
        if (!first->reason || next_unknown(summary, &next, first->reason, verbose) != first)
            continue;
        start_row(screen, count++ ? "" : "Unknown", PICTURE_COLUMN + 2);
        screen->lines_left = verbose ? SIZE_MAX : screen->lines_left;
        screen_tone(screen, TONE_FAINT);
        screen_print(screen, "%s", first->definition->label);
        while ((other = next_unknown(summary, &next, first->reason, verbose)))
            screen_print(screen, ", %s", other->definition->label);
        screen_print(screen, ": %s", first->reason);
        screen_tone(screen, TONE_PLAIN);
    }
}

/* The usage of hardware threads makes a healthy job look half idle. */
static const struct js_metric *stand_in(const struct js_summary *summary,
                                        const struct js_metric *metric)
{
    return metric == job_metric(summary, "cpu_usage") ? job_cpu_metric(summary) : metric;
}

void job_text_metrics(struct screen *screen, const struct js_summary *summary, bool verbose)
{
    const struct js_metric *metric;
    size_t count = 0, most = verbose ? SIZE_MAX : MOST_METRIC_LINES;
    screen_heading(screen, "What it did");
    if (count_times(summary) > 2) {
        screen_tab(screen, PICTURE_COLUMN);
        screen_tone(screen, TONE_FAINT);
        screen_print(screen, "%-*send", PICTURE_WIDTH - 3, "start");
        screen_tone(screen, TONE_PLAIN);
    }
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++)
        if (place_of(metric, verbose) == PLACE_ROW && count++ < most)
            print_metric(screen, summary, verbose ? metric : stand_in(summary, metric), verbose);
    if (count > most) {
        screen_line(screen, 2, 2, 1);
        screen_print(screen, "and %zu more; --verbose lists them all", count - most);
    }
    count = 0;
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++) {
        if (place_of(metric, verbose) != PLACE_QUIET)
            continue;
        if (!count)
            start_row(screen, "Little traffic", PICTURE_COLUMN);
        screen_print(screen, "%s%s", count++ ? ", " : "", metric->definition->label);
    }
    print_unknown(screen, summary, verbose);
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
                       const struct js_summary *summary, bool verbose)
{
    size_t n_hosts = js_run_get_info(run)->n_hosts, n_lines = 0;
    double *scratch = calloc(n_hosts + 1, sizeof *scratch);
    for (const char *const *name = compared_metrics;
         scratch && *name && (verbose || n_lines < MOST_OUTLIER_LINES); name++) {
        size_t index = job_metric_index(summary, *name);
        const struct js_metric *metric = js_summary_metric(summary, index);
        struct outliers found = find_outliers(summary, index, n_hosts, scratch);
        if (!found.count || metric->shared || (!verbose && is_among(metric, unlisted_metrics)))
            continue;
        if (!n_lines++)
            screen_heading(screen, "Nodes that stand out");
        start_row(screen, metric->definition->label, PICTURE_COLUMN);
        screen_print(
            screen, "%s had %s; the median is %s", js_run_host(run, found.farthest)->name,
            spell_metric(summary, metric, js_summary_host_value(summary, index, found.farthest))
                .text,
            spell_metric(summary, metric, found.median).text);
        if (found.count > 1)
            screen_print(screen, " (%zu nodes)", found.count);
    }
    free(scratch);
}
