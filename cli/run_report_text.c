#include <inttypes.h>
#include <stdlib.h>

#include "cli/run_report.h"
#include "cli/spell.h"

enum {
    MOST_HOSTS_NAMED = 6,
    MOST_MARKS_SHOWN = 8,
    MOST_RUNS_NAMED = 5
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_label(FILE *out, const char *label)
{
    fprintf(out, "  %-18s", label);
}

static void print_other_runs(FILE *out, const struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run), *other;
    size_t first = info->n_runs > MOST_RUNS_NAMED ? info->n_runs - MOST_RUNS_NAMED : 0;
    for (size_t i = first; (other = js_run_sibling(run, i)); i++) {
        if (other->number == info->number)
            continue;
        print_label(out, "other run");
        print_safely(out, other->job);
        fprintf(out, "@%zu, from %s\n", other->number, spell_time(other->start).text);
    }
}

static void print_identity(FILE *out, const struct js_run *run)
{
    static const char *const facts[] = {"name", "user", "account", "partition", "exit_code"};
    const struct js_run_info *info = js_run_get_info(run);
    fputs("Job ", out);
    print_safely(out, info->job);
    if (info->n_runs > 1)
        fprintf(out, ", run %zu of %zu", info->number, info->n_runs);
    fputs(info->running ? " (running)\n" : "\n", out);
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        if (!js_run_fact(run, facts[i]))
            continue;
        print_label(out, facts[i]);
        print_safely(out, js_run_fact(run, facts[i]));
        putc('\n', out);
    }
    print_label(out, "time");
    fprintf(out, "%s to %s (%s)\n", spell_time(info->start).text, spell_time(info->end).text,
            spell_duration(info->end - info->start).text);
    char *hosts = run_host_list(run, MOST_HOSTS_NAMED);
    print_label(out, "hosts");
    fprintf(out, "%zu: ", info->n_hosts);
    print_safely(out, hosts ? hosts : "");
    putc('\n', out);
    free(hosts);
    print_other_runs(out, run);
}

static void print_metric(FILE *out, const struct js_metric *metric, size_t n_hosts)
{
    static const char *const bounds[] = {[JS_EXACT] = "",
                                         [JS_LOWER_BOUND] = "lower bound",
                                         [JS_UPPER_BOUND] = "upper bound",
                                         [JS_ESTIMATE] = "estimate"};
    print_label(out, metric->definition->name);
    if (metric->reason) {
        fputs("unknown: ", out);
        print_safely(out, metric->reason);
        putc('\n', out);
        return;
    }
    print_safely(out, spell_quantity(metric->value, metric->definition->unit).text);
    if (metric->n_hosts < n_hosts)
        fprintf(out, ", from %zu of %zu hosts", metric->n_hosts, n_hosts);
    if (metric->shared)
        fputs(", shared with other jobs", out);
    if (metric->bound)
        fprintf(out, " (%s: %s)", bounds[metric->bound], metric->note ? metric->note : "see below");
    putc('\n', out);
}

static void print_count(FILE *out, size_t count, const char *noun, const char *rest)
{
    if (count)
        fprintf(out, "; %zu %s%s%s", count, noun, plural(count), rest);
}

static void print_quality(FILE *out, const struct js_run *run, const struct js_summary *summary)
{
    const struct js_quality *quality = js_summary_quality(summary);
    const struct js_run_info *info = js_run_get_info(run);
    print_label(out, "samples");
    fprintf(out, "%zu", quality->n_samples);
    if (info->interval)
        fprintf(out, ", every %s", spell_duration(info->interval).text);
    fprintf(out, ", from %zu host%s with %zu core%s", quality->n_hosts_with_data,
            plural(quality->n_hosts_with_data), quality->n_cores, plural(quality->n_cores));
    print_count(out, quality->n_gaps, "gap", "");
    print_count(out, quality->n_reboots, "reboot", "");
    print_count(out, quality->n_clock_steps, "clock step", "");
    print_count(out, quality->n_late_hosts, "host", " started late");
    print_count(out, quality->n_early_hosts, "host", " stopped early");
    print_count(out, quality->n_shared_hosts, "host", " shared with other jobs");

    size_t count = 0;
    for (enum js_correction kind = 0; js_correction_name(kind); kind++)
        if (quality->corrections[kind])
            fprintf(out, "%s%" PRIu64 " %s", count++ ? ", " : "\n  corrections       ",
                    quality->corrections[kind], js_correction_name(kind));
    const struct js_type_quality *type;
    count = 0;
    for (size_t i = 0; (type = js_summary_type(summary, i)); i++) {
        if (!type->n_lower_bounds)
            continue;
        fputs(count++ ? ", " : "\n  lower bounds      totals of ", out);
        print_safely(out, type->type);
    }
    for (count = 0; js_summary_problem(summary, count);)
        count++;
    if (count)
        fprintf(out, "\n  files             %zu problem%s; see the warnings, or jobstats check",
                count, plural(count));
    putc('\n', out);
}

static void print_marks(FILE *out, const struct js_run *run, const struct js_summary *summary)
{
    const struct js_mark *mark;
    for (size_t i = 0; (mark = js_summary_mark(summary, i)); i++) {
        if (i == MOST_MARKS_SHOWN) {
            fputs("  and more; --format json lists them all\n", out);
            return;
        }
        fputs(i ? "" : "\nMarks\n", out);
        print_label(out, spell_duration(mark->time - js_run_get_info(run)->start).text);
        print_safely(out, mark->host);
        fputs(": ", out);
        print_safely(out, mark->text);
        putc('\n', out);
    }
}

void run_report_text(FILE *out, const struct js_run *run, const struct js_summary *summary)
{
    print_identity(out, run);
    fputs("\nMetrics\n", out);
    for (size_t i = 0; js_summary_metric(summary, i); i++)
        print_metric(out, js_summary_metric(summary, i), js_run_get_info(run)->n_hosts);
    print_marks(out, run, summary);
    fputs("\nData\n", out);
    print_quality(out, run, summary);
}
