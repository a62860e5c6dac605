/* How much a job used of its CPUs, GPUs, memory and time. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/facts.h"
#include "render/job/words.h"

#define NEARLY_ALL 0.98
#define LONGEST_LIMIT 4e9 /* seconds; anything longer stands for no limit */

const char *bound_qualifier(enum js_bound bound)
{
    static const char *const words[] = {[JS_EXACT] = "",
                                        [JS_LOWER_BOUND] = "at least ",
                                        [JS_UPPER_BOUND] = "at most ",
                                        [JS_ESTIMATE] = "about "};
    return words[bound];
}

/* Other jobs' work can only add to a share that was used. */
static const char *usage_qualifier(const struct js_metric *metric)
{
    return bound_qualifier(metric->bound | (metric->shared ? JS_UPPER_BOUND : 0));
}

/* As sbatch --mem takes it. Slurm keeps only the amount, so 2048M comes back as 2G. */
static struct spelt spell_memory_held(uint64_t bytes, const char *ending)
{
    struct spelt spelt;
    if (bytes % (1U << 30) == 0)
        return spell("%" PRIu64 "G%s", bytes >> 30, ending);
    if (bytes % (1U << 20) == 0)
        return spell("%" PRIu64 "M%s", bytes >> 20, ending);
    return spell("%.32s%s", spell_quantity((double)bytes, "B").text, ending);
}

static bool was_killed(const struct js_run *run, const char *state)
{
    return js_run_fact(run, "state") && text_equal(js_run_fact(run, "state"), state);
}

static bool has_finding(const struct js_summary *summary, const char *rule)
{
    const struct js_finding *finding;
    size_t i = 0;
    while ((finding = js_summary_finding(summary, i)) && !text_equal(finding->rule, rule))
        i++;
    return finding;
}

static struct spelt cpu_aside(const struct js_run *run, const struct js_summary *summary)
{
    struct spelt spelt = {""};
    const struct js_metric *cpu = job_metric(summary, "cpu_usage");
    size_t n_cpus = js_summary_quality(summary)->n_cores;
    uint64_t allocated;
    if (job_cpu_metric(summary) != cpu)
        return spell("%s%.16s of %zu hardware threads", usage_qualifier(cpu),
                     spell_quantity(cpu->value, "ratio").text, n_cpus);
    if (fact_count(run, "cores", &allocated) && allocated && allocated < n_cpus)
        return spell("the scheduler gave it %" PRIu64, allocated);
    return cpu->value >= 1.01 ? spell("more than it was given") : spelt;
}

static const struct js_metric *describe_cpus(struct request_use *use, const struct js_run *run,
                                             const struct js_summary *summary)
{
    const struct js_quality *quality = js_summary_quality(summary);
    const struct js_metric *metric = job_cpu_metric(summary);
    size_t count =
        metric == job_metric(summary, "cpu_usage") ? quality->n_cores : quality->n_physical_cores;
    snprintf(use->held.text, sizeof use->held.text, "%zu core%s", count, plural(count));
    use->aside = cpu_aside(run, summary);
    return metric;
}

static const struct js_metric *describe_memory(struct request_use *use, const struct js_run *run,
                                               const struct js_summary *summary)
{
    const struct js_quality *quality = js_summary_quality(summary);
    const struct js_metric *usage = job_metric(summary, "memory_usage");
    if (quality->memory_held) {
        use->held = spell_memory_held(quality->memory_held,
                                      quality->n_nodes > 1 ? " on its fullest node" : "");
        /* A process may also be killed because the node is full, far below the job's own limit. */
        use->ran_out = was_killed(run, "OUT_OF_MEMORY") ||
                       (has_finding(summary, "out_of_memory") && usage->value >= NEARLY_ALL);
    }
    return usage;
}

static void describe_time(struct request_use *use, const struct js_run *run, int64_t elapsed)
{
    const char *text = js_run_fact(run, "time_limit");
    double limit;
    if (!text || !text_to_double(text, &limit) || !(limit > 0 && limit < LONGEST_LIMIT) || !elapsed)
        return;
    use->share = (double)elapsed / 1e9 / limit;
    use->held = spell_duration(llround(limit * 1e9));
    use->ran_out = was_killed(run, "TIMEOUT");
}

struct request_use job_request_use(const struct js_run *run, const struct js_summary *summary,
                                   enum request request)
{
    static const char *const labels[N_REQUESTS] = {"CPU", "GPU", "Memory", "Time"};
    struct request_use use = {labels[request], .share = NAN};
    const struct js_metric *metric = NULL;
    if (request == REQUEST_CPU)
        metric = describe_cpus(&use, run, summary);
    else if (request == REQUEST_GPU)
        metric = job_metric(summary, "gpu_usage");
    else if (request == REQUEST_MEMORY)
        metric = describe_memory(&use, run, summary);
    else
        describe_time(&use, run, js_summary_quality(summary)->elapsed);
    use.share = use.ran_out ? 1 : metric ? metric->value : use.share;
    if (isnan(use.share))
        return (struct request_use){use.label, .share = NAN};
    const char *qualifier =
        metric
            ? usage_qualifier(metric)
            : bound_qualifier(js_summary_quality(summary)->n_cut_hosts ? JS_LOWER_BOUND : JS_EXACT);
    if (use.ran_out)
        snprintf(use.text, sizeof use.text, "the limit was reached: %s", use.held.text);
    else
        snprintf(use.text, sizeof use.text, "%s%s%s%s", qualifier,
                 spell_quantity(use.share, "ratio").text, *use.held.text ? " of " : "",
                 use.held.text);
    return use;
}
