#include "probes/compare/report.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

#define LARGE_CHANGE 0.1

enum {
    MOST_NAMED = 3
};

static void warn_of_unpaired(const struct messages *messages, const struct comparison *comparison,
                             bool after)
{
    const struct side *side = after ? &comparison->after : &comparison->before;
    size_t count = 0;
    for (size_t i = 0; i < side->measurements.count; i++) {
        const struct measurement *one = side->measurements.items[i];
        bool paired = false;
        char name[600];
        for (size_t j = 0; j < comparison->pairs.count && !paired; j++)
            paired = one ==
                     (after ? comparison->pairs.items[j].after : comparison->pairs.items[j].before);
        if (!paired && ++count <= MOST_NAMED)
            messages_warn(messages, "measured only %s: %s", after ? "after" : "before",
                          results_name(one, name, sizeof name));
    }
    if (count > MOST_NAMED)
        messages_warn(messages, "and so were %zu more", count - MOST_NAMED);
}

static void warn_of_machine_fact(const struct messages *messages,
                                 const struct comparison *comparison, size_t fact)
{
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const char *before = comparison->pairs.items[i].before->result->machine[fact];
        const char *after = comparison->pairs.items[i].after->result->machine[fact];
        if (!result_same_text(before, after)) {
            messages_warn(messages, "the machines differ: %s was %s, and is %s",
                          machine_facts[fact], before ? before : "unknown",
                          after ? after : "unknown");
            return;
        }
    }
}

static void warn_of_load(const struct messages *messages, const struct result *result)
{
    if (result->load > 1)
        messages_warn(messages,
                      "%s was measured at a load of %.1f for each CPU, which may have slowed it",
                      result->id, result->load);
}

void compare_warn(const struct compared *compared)
{
    const struct messages *messages = compared->messages;
    const struct comparison *comparison = &compared->comparison;
    warn_of_unpaired(messages, comparison, false);
    warn_of_unpaired(messages, comparison, true);
    for (size_t fact = 0; fact < N_MACHINE_FACTS; fact++)
        warn_of_machine_fact(messages, comparison, fact);
    warn_of_load(messages, side_result(&comparison->before));
    if (side_result(&comparison->after) != side_result(&comparison->before))
        warn_of_load(messages, side_result(&comparison->after));
    const struct pair *pair = comparison->pairs.items;
    if (comparison->pairs.count && !result_same_text(pair->before->workload, pair->after->workload))
        messages_warn(messages, "the workloads differ: it was %s, and is %s",
                      pair->before->workload ? pair->before->workload : "none",
                      pair->after->workload ? pair->after->workload : "none");
    if (comparison->repeats_needed)
        messages_warn(messages,
                      "with so few repeats the intervals assume log-normal noise; %zu on each side "
                      "would need no assumption",
                      comparison->repeats_needed);
    if (comparison->pairs.count && !comparison->n_judged)
        messages_warn(messages, "none of %s has an interval, so no slowdown can be shown%s",
                      comparison->gate,
                      compared->of_jobs ? "; name several jobs on each side, or give --noise" : "");
}

static const char *verdict_of(const struct difference *difference)
{
    static const char *const words[][2][2] = {
        {{"slightly less", "slightly more"}, {"less", "more"}},
        {{"slightly faster", "slightly slower"}, {"faster", "slower"}}};
    if (difference->verdict < VERDICT_SLIGHT)
        return difference->verdict == VERDICT_UNKNOWN ? "unknown" : "not significant";
    bool up = (difference->gate < 0 ? -1 : 1) * difference->change.estimate > 0;
    return words[difference->gate != 0][difference->verdict == VERDICT_CHANGED][up];
}

static struct cell median_cell(enum format format, const struct figure *figure)
{
    return results_cell(format, statistics_median(figure_repeats(figure)), figure->unit);
}

static void add_record(struct table *table, const struct difference *one)
{
    static const char *const methods[] = {NULL, "ranks", "t", "blocks", "stated"};
    static const char *const orders[] = {"flatter", "not significant", "steeper"};
    const struct measurement *after = one->pair.after;
    const struct growth *growth = one->has_growth ? one->growth : NULL;
    table_add(table, (struct cell[]){
                         cell_text(after->result->command),
                         cell_text(after->workload),
                         cell_text(after->collector),
                         cell_text(one->after->name),
                         cell_text(one->after->unit),
                         median_cell(table->format, one->before),
                         median_cell(table->format, one->after),
                         cell_number(one->change.estimate),
                         cell_number(one->change.low),
                         cell_number(one->change.high),
                         cell_text(methods[one->change.method]),
                         cell_text(verdict_of(one)),
                         cell_text(one->why_unknown),
                         cell_text(growth ? growth_name(growth[0].model) : NULL),
                         cell_text(growth ? growth_name(growth[1].model) : NULL),
                         cell_text(growth ? orders[one->growth_order + 1] : NULL),
                         cell_text(one->pair.before->result->id),
                         cell_text(after->result->id),
                     });
}

static void report_records(FILE *out, enum format format, const struct comparison *comparison)
{
    static const char *const columns[] = {"command",       "workload",     "collector",   "metric",
                                          "unit",          "before",       "after",       "change",
                                          "low",           "high",         "method",      "verdict",
                                          "reason",        "model_before", "model_after", "growth",
                                          "source_before", "source_after", NULL};
    struct table table = table_start(out, format, columns);
    for (size_t i = 0; i < comparison->differences.count; i++)
        add_record(&table, &comparison->differences.items[i]);
    table_finish(&table);
}

static struct spelt spell_change(double change)
{
    struct spelt spelt;
    if (!isfinite(change))
        return spell("%s", isnan(change) ? "-" : change > 0 ? "from 0" : "-inf");
    return spell(fabs(change) < 10 ? "%+.1f%%" : "%+.0f%%", 100 * change);
}

static void add_line(struct table *table, const struct difference *one, bool with_workload)
{
    char interval[256], change[128];
    snprintf(change, sizeof change, "%7s", spell_change(one->change.estimate).text);
    snprintf(interval, sizeof interval, "%s to %s", spell_change(one->change.low).text,
             spell_change(one->change.high).text);
    struct cell cells[] = {
        cell_text(one->pair.after->workload),
        cell_text(one->after->name),
        median_cell(FORMAT_TEXT, one->before),
        median_cell(FORMAT_TEXT, one->after),
        cell_text(change),
        cell_text(one->change.method && isfinite(one->change.high) ? interval : NULL),
        cell_text(one->why_unknown ? one->why_unknown : verdict_of(one))};
    table_add(table, cells + !with_workload);
}

static void print_line(FILE *out, const char *lead, const char *text)
{
    fputs(lead, out);
    print_safely(out, text ? text : "?");
    putc('\n', out);
}

static bool of_command(const struct difference *a, const struct difference *b)
{
    const struct result *one = a->pair.after->result, *other = b->pair.after->result;
    return result_same_text(one->command, other->command) &&
           result_same_text(one->folder, other->folder);
}

/* Those that changed, and those that gate. */
static void print_growth(FILE *out, const struct difference *one, bool *first)
{
    char line[512];
    if (!one->leads_series || !one->has_growth || !(one->gate || one->growth_order))
        return;
    snprintf(line, sizeof line,
             one->growth_order ? "%s: growth changed from %s to %s"
                               : "%s: no significant change of growth: %s, then %s",
             one->after->name, results_spell_growth(&one->growth[0]).text,
             results_spell_growth(&one->growth[1]).text);
    print_line(out, *first ? "\n" : "", line);
    *first = false;
}

/* The number of samples follows from the frequency, which each profile chooses. */
static bool matters(const struct difference *one)
{
    return one->gate || one->growth_order ||
           (!text_ends(one->after->name, "samples") &&
            (one->verdict == VERDICT_CHANGED || results_is_main(one->after->name) ||
             (one->verdict == VERDICT_UNKNOWN && !one->pair.after->result->command &&
              fabs(one->change.estimate) >= LARGE_CHANGE)));
}

static void report_command(FILE *out, const struct difference *first, const struct difference *end,
                           bool verbose)
{
    static const char *const columns[] = {"workload", "metric",   "before",  "after",
                                          " change",  "interval", "verdict", NULL};
    bool with_workload = false, first_growth = true;
    size_t n_unknown = 0, n_quiet = 0;
    for (const struct difference *one = first; one < end; one++)
        with_workload |= of_command(one, first) && one->pair.after->workload;
    if (first->pair.after->result->command)
        print_line(out, "\n", first->pair.after->result->command);
    putc('\n', out);
    struct table table = table_start(out, FORMAT_TEXT, columns + !with_workload);
    for (const struct difference *one = first; one < end; one++) {
        if (of_command(one, first) && one->before->reason && one->after->reason)
            n_unknown++;
        else if (of_command(one, first) && !verbose && !matters(one))
            n_quiet++;
        else if (of_command(one, first))
            add_line(&table, one, with_workload);
    }
    table_finish(&table);
    if (n_quiet)
        fprintf(out, "%zu more show no clear change; --verbose lists them.\n", n_quiet);
    if (n_unknown)
        fprintf(out, "%zu more are unknown on both sides; --format csv says why.\n", n_unknown);
    for (const struct difference *one = first; one < end; one++)
        if (of_command(one, first))
            print_growth(out, one, &first_growth);
}

static void report_text(FILE *out, const struct compared *compared)
{
    const struct comparison *comparison = &compared->comparison;
    const struct difference *all = comparison->differences.items;
    bool has_blocks = false;
    print_line(out, "Before: ", compared->labels[0]);
    print_line(out, "After:  ", compared->labels[1]);
    for (size_t i = 0; i < comparison->differences.count; i++) {
        size_t first = 0;
        while (!of_command(&all[first], &all[i]))
            first++;
        if (first == i)
            report_command(out, &all[i], all + comparison->differences.count, compared->verbose);
        has_blocks |= all[i].change.method == METHOD_BLOCKS;
    }
    fputs("\nThe intervals hold all together with 95% confidence.\n", out);
    if (has_blocks)
        fputs("They rest on the variation within each job, and say nothing of another run of it.\n",
              out);
}

void compare_report(FILE *out, enum format format, const struct compared *compared)
{
    if (format == FORMAT_TEXT)
        report_text(out, compared);
    else
        report_records(out, format, &compared->comparison);
}

static bool fill_side(struct side *side, const struct result *result)
{
    for (size_t i = 0; i < result->n_measurements; i++)
        if (!ARRAY_PUSH(side->measurements, &result->measurements[i]))
            return false;
    return true;
}

static bool has_ratio(const struct difference *one)
{
    return isfinite(one->change.estimate) && results_is_main(one->after->name) && matters(one) &&
           result_same_text(one->pair.before->workload, one->pair.after->workload);
}

static void add_ratio(struct table *table, const struct difference *one)
{
    char ratio[32], interval[64];
    const struct change *change = &one->change;
    snprintf(ratio, sizeof ratio, "%.3g", 1 + change->estimate);
    snprintf(interval, sizeof interval, "%.3g to %.3g", 1 + change->low, 1 + change->high);
    table_add(table,
              (struct cell[]){cell_text(one->pair.after->workload), cell_text(one->after->name),
                              cell_text(ratio), cell_text(change->method ? interval : NULL),
                              cell_text(one->why_unknown ? one->why_unknown : verdict_of(one)),
                              cell_text(one->pair.after->result->command)});
}

bool compare_report_ratios(FILE *out, const struct result *results, size_t count)
{
    static const char *const columns[] = {"workload", "metric",  "ratio", "interval",
                                          "verdict",  "command", NULL};
    struct table table = table_start(out, FORMAT_TEXT, columns);
    bool is_whole = true, has_heading = false;
    for (size_t i = 1; is_whole && i < count && results->n_measurements; i++) {
        struct comparison comparison = {
            .by_workload = true, .gate = DEFAULT_GATE, .threshold = DEFAULT_THRESHOLD};
        is_whole = fill_side(&comparison.before, results) &&
                   fill_side(&comparison.after, &results[i]) && comparison_make(&comparison);
        for (size_t j = 0; is_whole && j < comparison.differences.count; j++) {
            if (!has_ratio(&comparison.differences.items[j]))
                continue;
            if (!has_heading) {
                print_line(out, "\nAs a multiple of ", results->command);
                putc('\n', out);
            }
            has_heading = true;
            add_ratio(&table, &comparison.differences.items[j]);
        }
        comparison_free(&comparison);
    }
    (has_heading ? table_finish : table_abandon)(&table);
    return is_whole;
}
