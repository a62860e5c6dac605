/* What a job's page says in words and figures. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "render/job/report.h"
#include "render/job/words.h"
#include "render/page/page.h"

enum {
    MOST_MARKS = 500,
    MOST_PROBLEMS = 200
};

struct shared_mark {
    const struct js_mark *mark;
    const char *latest_host;
    size_t n_hosts;
};

static bool repeats(const struct shared_mark *kept, const struct js_mark *mark)
{
    const int64_t slack = 5000000000;
    return llabs(kept->mark->time - mark->time) <= slack &&
           text_equal(kept->mark->text, mark->text) && !text_equal(kept->latest_host, mark->host);
}

/* A mark that many hosts made together is shown once. */
static void write_marks(struct json *json, const struct js_summary *summary)
{
    struct shared_mark kept[MOST_MARKS];
    size_t count = 0, n_left_out = 0;
    const struct js_mark *mark;
    for (size_t i = 0; (mark = js_summary_mark(summary, i)); i++) {
        if (text_equal(mark->kind, "begin") || text_equal(mark->kind, "end"))
            continue; /* a node's page has the jobs themselves */
        size_t same = 0;
        while (same < count && !repeats(&kept[same], mark))
            same++;
        if (same == MOST_MARKS) {
            n_left_out++;
            continue;
        }
        if (same == count)
            kept[count++] = (struct shared_mark){.mark = mark};
        kept[same].latest_host = mark->host;
        kept[same].n_hosts++;
    }
    json_count(json, "marks_left_out", n_left_out);
    json_open(json, "marks", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_time(json, "time", kept[i].mark->time);
        json_text(json, "host", kept[i].mark->host);
        json_count(json, "hosts", kept[i].n_hosts);
        json_text(json, "kind", kept[i].mark->kind);
        json_text(json, "text", kept[i].mark->text);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_definitions(struct json *json, const struct js_summary *summary)
{
    const struct js_metric *metric;
    json_open(json, "definitions", '{');
    for (size_t i = 0; (metric = js_summary_metric(summary, i)); i++) {
        const struct js_metric_definition *definition = metric->definition;
        json_open(json, definition->name, '{');
        json_text(json, "label", definition->label);
        json_text(json, "unit", definition->unit);
        json_text(json, "about", definition->about);
        json_text(json, "caveat", definition->caveat);
        json_close(json, '}');
    }
    json_close(json, '}');
}

/* Only where the scheduler gave a number. */
static void write_numeric_fact(struct json *json, const struct js_run *run, const char *name)
{
    double value;
    if (js_run_fact(run, name) && text_to_double(js_run_fact(run, name), &value))
        json_number(json, name, value);
}

struct title {
    char text[320];
};

static struct title title_of(const struct js_run *run)
{
    static const char *const nouns[] = {[JS_SUBJECT_JOB] = "Job",
                                        [JS_SUBJECT_STEP] = "Step",
                                        [JS_SUBJECT_ARRAY] = "Array",
                                        [JS_SUBJECT_HOST] = "Node"};
    const struct js_run_info *info = js_run_get_info(run);
    bool has_prefix = info->subject == JS_SUBJECT_ARRAY || info->subject == JS_SUBJECT_HOST;
    const char *colon = has_prefix ? strchr(info->job, ':') : NULL;
    struct title title;
    snprintf(title.text, sizeof title.text, "%s %s", nouns[info->subject],
             colon ? colon + 1 : info->job);
    return title;
}

static void write_phrases(struct json *json, const char *key, struct phrases phrases)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < phrases.count; i++)
        json_text(json, NULL, phrases.text[i]);
    json_close(json, ']');
}

/* What the job's text says too. */
static void write_words(struct json *json, const struct js_run *run,
                        const struct js_summary *summary)
{
    struct phrases options = job_sbatch_options(summary), caution = job_sbatch_caution(&options);
    json_open(json, "words", '{');
    json_text(json, "title", title_of(run).text);
    write_phrases(json, "notices", job_notices(run, summary));
    write_phrases(json, "data", job_data_remarks(run, summary));
    write_phrases(json, "counters", job_counter_remarks(summary));
    write_phrases(json, "sbatch", options);
    json_text(json, "sbatch_caution", caution.text[0]);
    json_text(json, "cpu_metric", job_cpu_metric(summary)->definition->name);
    json_open(json, "stakes", '[');
    for (size_t i = 0; js_summary_finding(summary, i); i++)
        json_text(json, NULL, finding_stake(js_summary_finding(summary, i)).text);
    json_close(json, ']');
    for (enum request request = 0; request < N_REQUESTS; request++) {
        struct request_use use = job_request_use(run, summary, request);
        if (isnan(use.share))
            continue;
        json_open(json, use.label, '{');
        json_number(json, "share", use.share);
        json_text(json, "held", use.held.text);
        json_text(json, "text", use.text);
        json_text(json, "aside", use.aside.text);
        json_bool(json, "ran_out", use.ran_out);
        json_close(json, '}');
    }
    json_close(json, '}');
}

/* The highest of the nodes' peaks, each of which is its figure over that figure's share of it. */
static double measured_peak(const struct js_run *run, const struct js_summary *summary,
                            const char *figure, const char *share)
{
    double peak = NAN;
    for (size_t host = 0; host < js_run_get_info(run)->n_hosts; host++)
        peak =
            fmax(peak, js_summary_host_value(summary, job_metric_index(summary, figure), host) /
                           js_summary_host_value(summary, job_metric_index(summary, share), host));
    return peak;
}

int job_page_write_data(struct json *json, struct js_run *run, const struct js_summary *summary,
                        const struct job_page_options *options, struct js_error *error)
{
    const struct fact *fact;
    job_json_heading(json, run, summary);
    job_json_figures(json, run, summary, MOST_PROBLEMS);
    size_t n_problems = 0;
    while (js_summary_problem(summary, n_problems))
        n_problems++;
    json_count(json, "problems", n_problems);
    json_open(json, "scheduler", '{');
    for (size_t i = 0; (fact = fact_at(FACTS_REQUESTS, i)); i++)
        write_numeric_fact(json, run, fact->name);
    json_close(json, '}');
    write_words(json, run, summary);
    write_definitions(json, summary);
    write_marks(json, summary);
    json_number(json, "peak_flops", options->peak_flops);
    json_number(json, "peak_bandwidth", options->peak_bandwidth);
    json_number(json, "measured_flops", measured_peak(run, summary, "flops", "flops_of_peak"));
    json_number(json, "measured_bandwidth",
                measured_peak(run, summary, "memory_bandwidth", "bandwidth_of_peak"));
    json_bool(json, "in_site", options->in_site);
    struct js_comparison *comparison = NULL;
    int result = js_run_compare(run, &comparison, error);
    job_json_comparison(json, comparison);
    js_comparison_free(comparison);
    return result < 0 ? result : page_write_timeline(json, run, summary, 0, INFINITY, error);
}

int job_page_write(FILE *out, struct js_run *run, const struct js_summary *summary,
                   const struct job_page_options *options, struct js_error *error)
{
    struct json json = page_begin(out, title_of(run).text);
    int result = job_page_write_data(&json, run, summary, options, error);
    if (!result)
        page_end(&json, PAGE_JOB);
    return result;
}
