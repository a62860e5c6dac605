/* The report for people. Unless it is verbose, every part has a limit, to keep it to one screen. */
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/array.h"
#include "render/job/host.h"
#include "render/job/report.h"
#include "render/job/steps.h"
#include "render/job/words.h"

#define SHORT_JOB (600 * NS_PER_SECOND)

/* Samples that are missing for longer than this after a job's end are unlikely to come. */
#define SHIPPING_TIME (900 * NS_PER_SECOND)

enum {
    MOST_HOSTS_NAMED = 5,
    MOST_MARKS_SHOWN = 3,
    MOST_RUNS_NAMED = 4,
    FINDINGS_ALWAYS_TOLD = 3,
    LINES_WITH_ROOM = 38 /* up to here, further findings are told in full too */
};

static void print_title(struct screen *screen, const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    const char *state = js_run_fact(run, "state"), *name = js_run_fact(run, "name");
    screen_line(screen, 0, 2, 2);
    screen_tone(screen, TONE_STRONG);
    if (info->subject == JS_SUBJECT_ARRAY)
        screen_print(screen, "Array %s", js_run_fact(run, "array"));
    else
        screen_print(screen, "%s %s", info->subject == JS_SUBJECT_STEP ? "Step" : "Job", info->job);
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

static void print_facts(struct screen *screen, const struct js_summary *summary)
{
    const struct fact *fact;
    size_t count = 0;
    for (size_t i = 0; (fact = fact_at(FACTS_HEADING, i)); i++) {
        const char *value = js_summary_fact(summary, fact->name);
        if (!value || !*value)
            continue;
        if (!count)
            screen_line(screen, 2, 2, 2);
        screen_print(screen, "%s%s %s", count++ ? ", " : "", fact->label, value);
        const char *application = js_summary_fact(summary, "application");
        if (text_equal(fact->name, "program") && application && strcasecmp(application, value) != 0)
            screen_print(screen, " (%s)", application);
    }
}

static void print_times(struct screen *screen, const struct js_run *run,
                        const struct js_quality *quality)
{
    const struct js_run_info *info = js_run_get_info(run);
    int64_t span = info->end - info->start;
    if (!info->start)
        return;
    screen_line(screen, 2, 2, 2);
    if (span < 0 || (info->running && !info->n_hosts)) {
        screen_print(screen, "started %s", spell_time(info->start).text);
        return;
    }
    struct spelt start = spell_time(info->start), end = spell_time(info->end),
                 length = spell_duration(quality->suspended ? quality->elapsed : span);
    if (info->running)
        screen_print(screen, "started %s (%s so far", start.text, length.text);
    else if (falls_short(span, quality->elapsed))
        screen_print(screen, "ran for %s (recorded from %s to %s",
                     spell_duration(quality->elapsed).text, start.text, end.text);
    else
        screen_print(screen, "%s to %s (%s", start.text, end.text, length.text);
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
}

static void print_notice(struct screen *screen, const char *text)
{
    screen_line(screen, 2, 2, 4);
    screen_tone(screen, TONE_WARNING);
    screen_print(screen, "%s", text);
    screen_tone(screen, TONE_PLAIN);
}

static bool may_yet_arrive(const struct js_run *run, const struct js_quality *quality)
{
    const struct js_run_info *info = js_run_get_info(run);
    int64_t since_start = clock_wall() - info->start;
    return !info->running && !job_has_arrived(run) &&
           since_start - quality->elapsed - quality->suspended < SHIPPING_TIME;
}

/* Returns whether there were any. */
static bool print_notices(struct screen *screen, const struct js_run *run,
                          const struct js_summary *summary, bool wait_ran_out)
{
    const struct js_quality *quality = js_summary_quality(summary);
    struct phrases notices = job_notices(run, summary);
    for (size_t i = 0; i < notices.count; i++)
        print_notice(screen, notices.text[i]);
    if (wait_ran_out && !job_ends_early(run, quality))
        print_notice(screen, "The data ends early: the wait for the job's last records ran out.");
    else if (!wait_ran_out && notices.count && may_yet_arrive(run, quality))
        print_notice(screen, "The rest may be on its way. Add --wait 60 to wait for it.");
    return notices.count || wait_ran_out;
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

/* The node of a job that had only one goes without saying. */
static void print_place(struct screen *screen, const struct js_finding *finding, size_t n_nodes)
{
    const char *const labels[] = {"step", "rank", "node"};
    const char *const parts[] = {finding->step, finding->rank, n_nodes > 1 ? finding->host : NULL};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i])
            screen_print(screen, "%s %s %s", count++ ? "," : " Where:", labels[i], parts[i]);
    if (count)
        screen_print(screen, ".");
    if (finding->time)
        screen_print(screen, " When: %s.", spell_time(finding->time).text);
}

static void print_finding(struct screen *screen, const struct js_summary *summary,
                          const struct js_finding *finding, size_t column, bool verbose)
{
    size_t most_lines = verbose ? SIZE_MAX : 6;
    struct spelt stake = finding_stake(finding);
    screen_line(screen, column, column + 2, most_lines);
    screen_tone(screen, TONE_WARNING);
    screen_print(screen, "%s:", finding->rule);
    screen_tone(screen, TONE_PLAIN);
    screen_print(screen, " %s", finding->message);
    if (*stake.text)
        screen_print(screen, " At stake: %s.", stake.text);
    print_place(screen, finding, js_summary_quality(summary)->n_nodes);
    if (!*finding->advice)
        return;
    screen_line(screen, column + 2, column + 2, most_lines);
    screen_print(screen, "%s", finding->advice);
}

/* A short report only names them, since it is their cause's advice that should be followed. */
static void print_followers(struct screen *screen, const struct js_summary *summary,
                            const struct js_finding *cause, bool verbose)
{
    const struct js_finding *finding;
    size_t count = 0;
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++) {
        if (!finding_follows(finding, cause))
            continue;
        if (!count++) {
            screen_line(screen, 4, 6, 2);
            screen_print(screen, "This also explains:");
        }
        if (verbose)
            print_finding(screen, summary, finding, 6, true);
        else
            screen_print(screen, "%s %s", count > 1 ? "," : "", finding->rule);
    }
}

static void print_findings(struct screen *screen, const struct js_summary *summary,
                           bool has_notices, bool verbose)
{
    const struct js_quality *quality = js_summary_quality(summary);
    const struct js_finding *finding;
    size_t n_told = 0;
    screen_heading(screen, "Findings");
    for (; (finding = js_summary_finding(summary, n_told)) && !finding->follows; n_told++) {
        if (!verbose && n_told >= FINDINGS_ALWAYS_TOLD && screen->n_lines > LINES_WITH_ROOM)
            break;
        print_finding(screen, summary, finding, 2, verbose);
        print_followers(screen, summary, finding, verbose);
    }
    if (!n_told) {
        bool whole = !has_notices && !quality->n_partial_hosts && !quality->n_shared_hosts;
        screen_line(screen, 2, 2, 1);
        screen_print(screen, quality->n_samples && quality->elapsed <= SHORT_JOB && !has_notices
                                 ? "None; most rules leave short jobs alone."
                             : whole ? "None."
                                     : "None that the data can support.");
    }
    if (!finding || finding->follows)
        return;
    screen_line(screen, 2, 4, 3);
    screen_print(screen, "Also, and in full with --verbose: %s", finding->rule);
    while ((finding = js_summary_finding(summary, ++n_told)) && !finding->follows)
        screen_print(screen, ", %s", finding->rule);
}

/* They start in the first column, as they must in a script. */
static void print_sbatch_lines(struct screen *screen, const struct js_summary *summary)
{
    struct phrases options = job_sbatch_options(summary);
    if (!options.count)
        return;
    screen_heading(screen, "Lines to change in the job script");
    struct phrases caution = job_sbatch_caution(&options);
    if (*caution.text[0]) {
        screen_line(screen, 2, 2, 2);
        screen_print(screen, "%s", caution.text[0]);
    }
    for (size_t i = 0; i < options.count; i++) {
        screen_line(screen, 0, 0, SIZE_MAX);
        screen_print(screen, "#SBATCH %s", options.text[i]);
    }
}

static void print_quality(struct screen *screen, const struct js_run *run,
                          const struct js_summary *summary, bool verbose)
{
    struct phrases remarks = job_data_remarks(run, summary);
    size_t n_problems = 0;
    while (js_summary_problem(summary, n_problems))
        n_problems++;
    screen_heading(screen, "Data");
    screen_line(screen, 2, 4, verbose ? SIZE_MAX : 3);
    for (size_t i = 0; i < remarks.count; i++)
        screen_print(screen, "%s%s", i ? "; " : "", remarks.text[i]);
    if (n_problems)
        screen_print(screen, "; %zu problem%s in files (see jobstats check)", n_problems,
                     plural(n_problems));
    if (!verbose)
        return;
    remarks = job_counter_remarks(summary);
    for (size_t i = 0; i < remarks.count; i++) {
        screen_line(screen, 2, 4, SIZE_MAX);
        screen_print(screen, "%s.", remarks.text[i]);
    }
}

static void print_marks(struct screen *screen, const struct js_run *run,
                        const struct js_summary *summary, bool verbose)
{
    size_t count = 0, most = verbose ? SIZE_MAX : MOST_MARKS_SHOWN;
    const struct js_mark *mark;
    for (size_t i = 0; (mark = js_summary_mark(summary, i)); i++) {
        if (text_equal(mark->kind, "begin") || text_equal(mark->kind, "end"))
            continue;
        if (!count)
            screen_heading(screen, "Marks");
        if (count++ >= most)
            continue;
        screen_line(screen, 2, 4, verbose ? SIZE_MAX : 2);
        screen_print(screen, "after %s, %s: %s",
                     spell_duration(mark->time - js_run_get_info(run)->start).text, mark->host,
                     mark->text);
    }
    if (count > most) {
        screen_line(screen, 2, 2, 1);
        screen_print(screen, "and %zu more; --verbose lists them", count - most);
    }
}

static void print_node(struct screen *screen, const struct js_run *run,
                       const struct js_summary *summary, bool verbose)
{
    host_text_heading(screen, run, summary);
    job_text_metrics(screen, summary, verbose);
    host_text_jobs(screen, run, verbose);
    print_marks(screen, run, summary, verbose);
    print_quality(screen, run, summary, verbose);
    screen_end_line(screen);
}

static void print_array(struct screen *screen, const struct js_run *run,
                        const struct js_summary *summary, bool verbose)
{
    const struct js_task_counts *counts = js_summary_task_counts(summary);
    array_text_counts(screen, run, summary);
    print_other_runs(screen, run);
    array_text_figures(screen, summary, verbose);
    print_findings(screen, summary, counts->n_unsampled || !js_summary_spread(summary, 0), verbose);
    print_sbatch_lines(screen, summary);
    screen_end_line(screen);
}

void job_write_text(FILE *out, const struct js_run *run, const struct js_summary *summary,
                    const struct js_comparison *comparison, const struct report_options *options)
{
    struct screen screen = screen_start(out);
    const struct js_quality *quality = js_summary_quality(summary);
    bool has_samples = js_run_get_info(run)->n_hosts, verbose = options->verbose;
    if (is_host(run)) {
        print_node(&screen, run, summary, verbose);
        return;
    }
    print_title(&screen, run);
    print_facts(&screen, summary);
    print_times(&screen, run, quality);
    if (js_run_get_info(run)->subject == JS_SUBJECT_ARRAY) {
        print_array(&screen, run, summary, verbose);
        return;
    }
    print_hosts(&screen, run, quality);
    if (job_is_task(run)) {
        screen_line(&screen, 2, 2, 2);
        screen_print(&screen, "one task of array:%s", js_run_fact(run, "array"));
    }
    bool has_notices = print_notices(&screen, run, summary, options->wait_ran_out);
    print_other_runs(&screen, run);
    if (js_run_get_info(run)->pruned) {
        screen_line(&screen, 2, 2, 2);
        screen_print(&screen, "Its samples were %s. This is its stored summary.",
                     js_run_get_info(run)->lost ? "pruned by hand, or lost" : "pruned");
    }
    job_text_bars(&screen, run, summary);
    if (has_samples)
        job_text_metrics(&screen, summary, verbose);
    job_text_outliers(&screen, run, summary, verbose);
    job_text_steps(&screen, run, summary, verbose);
    print_marks(&screen, run, summary, verbose);
    if (has_samples)
        print_quality(&screen, run, summary, verbose);
    job_text_comparison(&screen, comparison);
    print_findings(&screen, summary, has_notices, verbose);
    if (js_run_get_info(run)->subject == JS_SUBJECT_STEP && js_summary_finding(summary, 0))
        print_notice(&screen, "This is about one step. Read the job's report before you change "
                              "what the job asks for.");
    print_sbatch_lines(&screen, summary);
    screen_end_line(&screen);
}

void job_write_array_text(FILE *out, const struct js_run *array, const struct js_summary *summary)
{
    char id[64], heading[128];
    struct screen screen = screen_start(out);
    snprintf(heading, sizeof heading, "The whole array (jobstats show %s)",
             job_id(array, id, sizeof id));
    screen_heading(&screen, heading);
    array_text_briefly(&screen, summary);
    const struct js_finding *finding;
    for (size_t i = 0; (finding = js_summary_finding(summary, i)) && !finding->follows; i++)
        if (!i || *finding->sbatch)
            print_finding(&screen, summary, finding, 2, false);
    print_sbatch_lines(&screen, summary);
    screen_end_line(&screen);
}
