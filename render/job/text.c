/* The report for people. Every part has a limit, so that it stays one screen. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/report.h"

#define SHORT_JOB 600000000000

enum {
    MOST_HOSTS_NAMED = 5,
    MOST_MARKS_SHOWN = 3,
    MOST_RUNS_NAMED = 4,
    MOST_FINDINGS_TOLD = 3
};

static void print_title(struct screen *screen, const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    const char *state = js_run_fact(run, "state"), *name = js_run_fact(run, "name");
    screen_line(screen, 0, 2, 2);
    screen_tone(screen, TONE_STRONG);
    screen_print(screen, "Job %s", info->job);
    if (info->n_runs > 1)
        screen_print(screen, ", run %zu of %zu", info->number, info->n_runs);
    if (state && !(info->running && text_equal(state, "RUNNING")))
        screen_print(screen, " (%s)", state);
    else if (info->running)
        screen_print(screen, " (running)");
    if (name)
        screen_print(screen, ": %s", name);
    screen_tone(screen, TONE_PLAIN);
}

static void print_facts(struct screen *screen, const struct js_run *run)
{
    const struct fact *fact;
    size_t count = 0;
    for (size_t i = 0; (fact = fact_at(FACTS_HEADING, i)); i++) {
        const char *value = js_run_fact(run, fact->name);
        if (!value || !*value)
            continue;
        if (!count)
            screen_line(screen, 2, 2, 2);
        screen_print(screen, "%s%s %s", count++ ? ", " : "", fact->label, value);
    }
}

static void print_times(struct screen *screen, const struct js_run *run,
                        const struct js_quality *quality)
{
    const struct js_run_info *info = js_run_get_info(run);
    if (!info->start)
        return;
    screen_line(screen, 2, 2, 2);
    if (info->end < info->start || (info->running && !info->n_hosts)) {
        screen_print(screen, "started %s", spell_time(info->start).text);
        return;
    }
    screen_print(
        screen, "%s to %s (%s%s", spell_time(info->start).text, spell_time(info->end).text,
        spell_duration(quality->suspended ? quality->elapsed : info->end - info->start).text,
        info->running ? " so far" : "");
    if (quality->suspended)
        screen_print(screen, ", and %s suspended", spell_duration(quality->suspended).text);
    screen_print(screen, ")");
}

static void print_hosts(struct screen *screen, const struct js_run *run,
                        const struct js_quality *quality)
{
    size_t n_hosts = js_run_get_info(run)->n_hosts;
    if (quality->n_nodes) {
        screen_line(screen, 2, 2, 2);
        screen_print(screen, "%zu node%s", quality->n_nodes, plural(quality->n_nodes));
    }
    for (size_t i = 0; i < n_hosts && i < MOST_HOSTS_NAMED; i++)
        screen_print(screen, "%s %s", i ? "," : ":", js_run_host(run, i)->name);
    if (n_hosts && quality->n_nodes > (n_hosts < MOST_HOSTS_NAMED ? n_hosts : MOST_HOSTS_NAMED))
        screen_print(screen, " and %zu more",
                     quality->n_nodes - (n_hosts < MOST_HOSTS_NAMED ? n_hosts : MOST_HOSTS_NAMED));
    if (n_hosts && quality->n_hosts_with_data == quality->n_nodes)
        return;
    screen_line(screen, 2, 2, 2);
    screen_tone(screen, TONE_WARNING);
    if (!n_hosts)
        screen_print(screen, "It is in the accounting, but has no samples.");
    else if (!quality->n_hosts_with_data)
        screen_print(screen, "It has only one sample, and rates take two.");
    else
        screen_print(screen, "Only %zu of its %zu nodes %s data. The figures leave out the rest.",
                     quality->n_hosts_with_data, quality->n_nodes,
                     quality->n_hosts_with_data == 1 ? "has" : "have");
    screen_tone(screen, TONE_PLAIN);
}

static void print_other_runs(struct screen *screen, const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run), *other;
    size_t first = info->n_runs > MOST_RUNS_NAMED ? info->n_runs - MOST_RUNS_NAMED : 0, count = 0;
    for (size_t i = first; (other = js_run_sibling(run, i)); i++) {
        if (other->number == info->number)
            continue;
        if (!count)
            screen_line(screen, 2, 2, 3);
        screen_print(screen, "%s %s@%zu from %s", count++ ? "," : "other runs:", other->job,
                     other->number, spell_time(other->start).text);
    }
    if (count + 1 < info->n_runs)
        screen_print(screen, ", and %zu more", info->n_runs - count - 1);
}

static void print_finding(struct screen *screen, const struct js_finding *finding)
{
    screen_line(screen, 2, 4, 3);
    screen_tone(screen, TONE_WARNING);
    screen_print(screen, "%s:", finding->rule);
    screen_tone(screen, TONE_PLAIN);
    screen_print(screen, " %s", finding->message);
    if (finding->core_hours >= 0.05)
        screen_print(screen, " At stake: %.*f core-hours.", finding->core_hours < 10,
                     finding->core_hours);
    if (!*finding->advice)
        return;
    screen_line(screen, 4, 4, 3);
    screen_print(screen, "%s", finding->advice);
}

/* Those that another one explains are only named. */
static void print_findings(struct screen *screen, const struct js_summary *summary)
{
    const struct js_finding *finding;
    size_t n_told = 0, n_named = 0;
    screen_heading(screen, "Findings");
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++)
        if (!finding->follows && n_told++ < MOST_FINDINGS_TOLD)
            print_finding(screen, finding);
    if (!n_told) {
        screen_line(screen, 2, 2, 1);
        const struct js_quality *quality = js_summary_quality(summary);
        bool whole = quality->n_hosts_with_data && quality->n_hosts_with_data == quality->n_nodes &&
                     !quality->n_partial_hosts && !quality->n_shared_hosts;
        screen_print(screen, quality->n_samples && quality->elapsed <= SHORT_JOB
                                 ? "None; most rules leave short jobs alone."
                             : whole ? "None."
                                     : "None that the data can support.");
    }
    n_told = 0;
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++) {
        if (!finding->follows && n_told++ < MOST_FINDINGS_TOLD)
            continue;
        if (!n_named)
            screen_line(screen, 2, 4, 2);
        screen_print(screen, "%s %s", n_named++ ? "," : "Also:", finding->rule);
    }
    if (n_named)
        screen_print(screen, " (in full with --format json)");
}

static void print_count(struct screen *screen, size_t count, const char *noun, const char *rest)
{
    if (count)
        screen_print(screen, "; %zu %s%s%s", count, noun, plural(count), rest);
}

static void print_corrections(struct screen *screen, const struct js_summary *summary)
{
    const uint64_t *corrections = js_summary_quality(summary)->corrections;
    size_t count = 0, n_types = 0;
    for (enum js_correction kind = 0; js_correction_name(kind); kind++) {
        if (!corrections[kind])
            continue;
        if (!count)
            screen_line(screen, 2, 4, 3);
        screen_print(screen, "%s %" PRIu64 " %s", count++ ? "," : "corrections:", corrections[kind],
                     js_correction_name(kind));
    }
    const struct js_type_quality *type;
    for (size_t i = 0; (type = js_summary_type(summary, i)); i++) {
        if (!type->n_lower_bounds)
            continue;
        if (!n_types)
            screen_line(screen, 2, 4, 2);
        screen_print(screen, "%s %s", n_types++ ? "," : "lower bounds: the totals of", type->type);
    }
}

/* Marks, other jobs' begins and ends, and the memory peaks of `jobstats run` all take a sample. */
static bool has_extra_samples(const struct js_run_info *info, const struct js_quality *quality)
{
    int64_t each = (info->end - info->start) / info->interval + 3; /* with a tick, begin and end */
    return each > 0 && quality->n_samples > (size_t)each * info->n_hosts;
}

static void print_quality(struct screen *screen, const struct js_run *run,
                          const struct js_summary *summary)
{
    const struct js_quality *quality = js_summary_quality(summary);
    const struct js_run_info *info = js_run_get_info(run);
    size_t n_problems = 0;
    while (js_summary_problem(summary, n_problems))
        n_problems++;
    screen_heading(screen, "Data");
    screen_line(screen, 2, 4, 3);
    screen_print(screen, "%zu sample%s", quality->n_samples, plural(quality->n_samples));
    if (info->interval)
        screen_print(screen, ", every %s%s", spell_duration(info->interval).text,
                     has_extra_samples(info, quality) ? " and at events in between" : "");
    print_count(screen, quality->n_gaps, "gap", "");
    print_count(screen, quality->n_reboots, "reboot", "");
    print_count(screen, quality->n_clock_steps, "clock step", "");
    print_count(screen, quality->n_late_hosts, "host", " started late");
    print_count(screen, quality->n_early_hosts, "host", " stopped early");
    if (!quality->n_late_hosts && !quality->n_early_hosts)
        print_count(screen, quality->n_partial_hosts, "host", " missed much of the run");
    print_count(screen, quality->n_shared_hosts, "host", " shared with other jobs");
    print_count(screen, n_problems, "problem", " in files (see jobstats check)");
    print_corrections(screen, summary);
}

static void print_marks(struct screen *screen, const struct js_run *run,
                        const struct js_summary *summary)
{
    size_t count = 0;
    for (const struct js_mark *mark; (mark = js_summary_mark(summary, count)); count++) {
        if (!count)
            screen_heading(screen, "Marks");
        if (count >= MOST_MARKS_SHOWN)
            continue;
        screen_line(screen, 2, 4, 2);
        screen_print(screen, "after %s, %s: %s",
                     spell_duration(mark->time - js_run_get_info(run)->start).text, mark->host,
                     mark->text);
    }
    if (count > MOST_MARKS_SHOWN) {
        screen_line(screen, 2, 2, 1);
        screen_print(screen, "and %zu more; --format json lists them", count - MOST_MARKS_SHOWN);
    }
}

void job_write_text(FILE *out, const struct js_run *run, const struct js_summary *summary)
{
    struct screen screen = screen_start(out);
    const struct js_quality *quality = js_summary_quality(summary);
    bool has_samples = js_run_get_info(run)->n_hosts;
    print_title(&screen, run);
    print_facts(&screen, run);
    print_times(&screen, run, quality);
    print_hosts(&screen, run, quality);
    print_other_runs(&screen, run);
    if (js_run_get_info(run)->pruned) {
        screen_line(&screen, 2, 2, 2);
        screen_print(&screen, "Its samples were %s. This is its stored summary.",
                     js_run_get_info(run)->lost ? "pruned by hand, or lost" : "pruned");
    }
    job_text_bars(&screen, run, summary);
    if (has_samples)
        job_text_metrics(&screen, summary);
    job_text_outliers(&screen, run, summary);
    print_findings(&screen, summary);
    print_marks(&screen, run, summary);
    if (has_samples)
        print_quality(&screen, run, summary);
    screen_end_line(&screen);
}
