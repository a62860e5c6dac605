#include "render/job/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "base/array.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/host.h"

/* Missing less than this share of a job is not worth a notice. */
#define NOTICEABLE_SHARE 0.01

#define FEWEST_HOURS 0.05

enum {
    MOST_NODES_NAMED = 3
};

/* Starts a phrase, or goes on with the last one. */
__attribute__((format(printf, 3, 4))) static void say(struct phrases *phrases, bool is_new,
                                                      const char *format, ...)
{
    if (is_new && phrases->count == MOST_PHRASES)
        return;
    phrases->count += is_new;
    char *text = phrases->text[phrases->count - 1];
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof *phrases->text - used, format, arguments);
    va_end(arguments);
}

/* ---- What the data does not cover ---- */

/* Accounting rounds its times to seconds. */
bool falls_short(int64_t recorded, int64_t elapsed)
{
    return (double)(elapsed - recorded) > fmax(2e9, NOTICEABLE_SHARE * (double)elapsed);
}

/* Not counting the nodes that have no data at all, which are told of separately. */
static bool misses_time(const struct js_quality *quality)
{
    return quality->n_hosts_with_data &&
           quality->coverage <= (1 - NOTICEABLE_SHARE) * (double)quality->n_hosts_with_data /
                                    (double)quality->n_nodes;
}

static bool has_any_end(const struct js_run *run)
{
    const struct js_host_info *host;
    size_t i = 0;
    while ((host = js_run_host(run, i)) && !host->has_end)
        i++;
    return host;
}

/* Neither a node nor accounting says when the job ended. */
static bool lacks_end(const struct js_run *run, const struct js_quality *quality)
{
    return quality->n_cut_hosts && !has_any_end(run);
}

/* A node that never marked the job's begin cannot be expected to mark its end. */
static bool stops_early(const struct js_run *run, const struct js_quality *quality,
                        const struct js_host_info *host)
{
    const struct js_run_info *info = js_run_get_info(run);
    if (host->has_end || info->running)
        return false;
    if (!host->has_begin)
        return info->end - host->end > host->interval;
    return falls_short(host->end - info->start - quality->suspended, quality->elapsed) ||
           lacks_end(run, quality);
}

bool job_ends_early(const struct js_run *run, const struct js_quality *quality)
{
    const struct js_host_info *host;
    size_t i = 0;
    while ((host = js_run_host(run, i)) && !stops_early(run, quality, host))
        i++;
    return host;
}

static void tell_early_end(struct phrases *notices, const struct js_run *run,
                           const struct js_quality *quality)
{
    const struct js_run_info *info = js_run_get_info(run);
    const struct js_host_info *host;
    size_t count = 0;
    say(notices, true, "The data ends early");
    for (size_t i = 0; (host = js_run_host(run, i)); i++) {
        if (!stops_early(run, quality, host))
            continue;
        if (count++ < MOST_NODES_NAMED)
            say(notices, false, "%s after %s on %.64s", count > 1 ? "," : ": it stops",
                spell_duration(host->end - info->start).text, host->name);
    }
    if (count > MOST_NODES_NAMED)
        say(notices, false, ", and on %zu more node%s", count - MOST_NODES_NAMED,
            plural(count - MOST_NODES_NAMED));
    say(notices, false, ".");
    if (lacks_end(run, quality))
        say(notices, false, " The job's end was not recorded, so it may have run for longer.");
    if (js_run_fact(run, "cut_off"))
        say(notices, true, "The monitor noted why: %s.", js_run_fact(run, "cut_off"));
}

struct phrases job_notices(const struct js_run *run, const struct js_summary *summary)
{
    const struct js_quality *quality = js_summary_quality(summary);
    struct phrases notices = {0};
    if (is_host(run))
        return host_notices(run, summary);
    if (js_run_get_info(run)->subject == JS_SUBJECT_ARRAY) {
        size_t n_unsampled = js_summary_task_counts(summary)->n_unsampled;
        if (n_unsampled)
            say(&notices, true, "There are no samples of %zu of its tasks.", n_unsampled);
        return notices;
    }
    if (!js_run_get_info(run)->n_hosts && js_run_get_info(run)->pruned &&
        js_run_get_info(run)->subject == JS_SUBJECT_STEP)
        return notices;
    if (!js_run_get_info(run)->n_hosts)
        say(&notices, true, "It is in the accounting, but has no samples.");
    else if (!quality->n_hosts_with_data)
        say(&notices, true, "Too few samples were recorded to say what it did.");
    else if (quality->n_hosts_with_data < quality->n_nodes)
        say(&notices, true, "Only %zu of its %zu nodes %s data. The figures leave out the rest.",
            quality->n_hosts_with_data, quality->n_nodes,
            quality->n_hosts_with_data == 1 ? "has" : "have");
    if (misses_time(quality))
        say(&notices, true,
            "%.0f%% of the job was not recorded. It may have used more than is shown.",
            fmin(100 * (1 - quality->coverage), 99));
    if (quality->n_cut_hosts && js_run_fact(run, "began_unseen"))
        say(&notices, true,
            "The data starts late: the job was under way when the monitor found it.");
    if (job_ends_early(run, quality))
        tell_early_end(&notices, run, quality);
    return notices;
}

/* ---- The samples and the counters ---- */

/* Marks, other jobs' begins and ends, and the memory peaks of `jobstats run` all take a sample. */
static bool has_extra_samples(const struct js_run_info *info, const struct js_quality *quality)
{
    int64_t each = (info->end - info->start) / info->interval + 3; /* with a tick, begin and end */
    return each > 0 && quality->n_samples > (size_t)each * info->n_hosts;
}

static void say_count(struct phrases *phrases, size_t count, const char *noun, const char *rest)
{
    if (count)
        say(phrases, true, "%zu %s%s%s", count, noun, plural(count), rest);
}

struct phrases job_data_remarks(const struct js_run *run, const struct js_summary *summary)
{
    const struct js_quality *quality = js_summary_quality(summary);
    const struct js_run_info *info = js_run_get_info(run);
    struct phrases remarks = {0};
    say(&remarks, true, "%zu sample%s", quality->n_samples, plural(quality->n_samples));
    if (info->interval)
        say(&remarks, false, ", every %s%s", spell_duration(info->interval).text,
            has_extra_samples(info, quality) ? " and at events in between" : "");
    say_count(&remarks, quality->n_gaps, "gap", " in the samples");
    say_count(&remarks, quality->n_reboots, "reboot", "");
    say_count(&remarks, quality->n_clock_steps, "jump", " of a node's clock");
    say_count(&remarks, quality->n_late_hosts, "node", " with data that starts late");
    say_count(&remarks, quality->n_early_hosts, "node", " with data that ends early");
    if (!quality->n_late_hosts && !quality->n_early_hosts)
        say_count(&remarks, quality->n_partial_hosts, "node", " with much of the job missing");
    say_count(&remarks, quality->n_shared_hosts, "node", " shared with other jobs");
    return remarks;
}

static const char *correction_words(enum js_correction kind)
{
    static const char *const words[JS_MAX_CORRECTIONS] = {
        [JS_WRAP] = "ran over its top",
        [JS_RESET] = "began again from zero",
        [JS_DIP] = "fell slightly",
        [JS_DROPOUT] = "read zero by mistake",
        [JS_SATURATED] = "stuck at its top",
        [JS_REPROGRAMMED] = "was taken by another program",
        [JS_UNSEEN_WRAP] = "may have run over its top between samples",
        [JS_TOO_FAST] = "rose impossibly fast",
        [JS_OVERFLOW] = "was too large to hold",
        [JS_MULTIPLEXED] = "ran part of the time and was scaled up",
        [JS_UNSCHEDULED] = "did not run"};
    return words[kind] ? words[kind] : js_correction_name(kind);
}

struct phrases job_counter_remarks(const struct js_summary *summary)
{
    const uint64_t *counts = js_summary_quality(summary)->corrections;
    const struct js_type_quality *type;
    struct phrases remarks = {0};
    size_t n_kinds = 0, n_types = 0;
    for (enum js_correction kind = 0; js_correction_name(kind); kind++) {
        if (!counts[kind])
            continue;
        say(&remarks, !n_kinds, "%s %s (%" PRIu64 " time%s)",
            n_kinds ? "," : "Allowed for: a counter", correction_words(kind), counts[kind],
            plural(counts[kind]));
        n_kinds++;
    }
    for (size_t i = 0; (type = js_summary_type(summary, i)); i++) {
        if (!type->n_lower_bounds)
            continue;
        say(&remarks, !n_types, "%s %s",
            n_types ? "," : "Some counting was missed, so totals may be too low in the records of",
            type->type);
        n_types++;
    }
    return remarks;
}

/* ---- Findings ---- */

bool finding_follows(const struct js_finding *finding, const struct js_finding *cause)
{
    return finding->follows && text_equal(finding->follows, cause->rule);
}

static struct spelt spell_hours(double hours, const char *kind)
{
    struct spelt spelt = {""};
    return hours >= FEWEST_HOURS ? spell("%.*f %s-hours", hours < 10, hours, kind) : spelt;
}

struct spelt finding_stake(const struct js_finding *finding)
{
    struct spelt spelt = {""}, cores = spell_hours(finding->core_hours, "core"),
                 gpus = spell_hours(finding->gpu_hours, "GPU");
    return finding->follows ? spelt
                            : spell("%.40s%s%.40s", cores.text,
                                    *cores.text && *gpus.text ? " and " : "", gpus.text);
}

/* sbatch takes only one of --mem, --mem-per-cpu and --mem-per-gpu. */
static bool asks_for_memory(const char *option)
{
    return text_starts(option, "--mem=") || text_starts(option, "--mem-per-");
}

static bool sets_the_same(const char *one, const char *other)
{
    size_t length = strcspn(one, "= ");
    return (length == strcspn(other, "= ") && strncmp(one, other, length) == 0) ||
           (asks_for_memory(one) && asks_for_memory(other));
}

struct phrases job_sbatch_options(const struct js_summary *summary)
{
    struct phrases options = {0};
    const struct js_finding *finding;
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++) {
        for (const char *at = finding->follows ? "" : finding->sbatch; *(at += strspn(at, " "));) {
            size_t length = strcspn(at, " "), same = 0;
            while (same < options.count && !sets_the_same(options.text[same], at))
                same++;
            if (same == options.count)
                say(&options, true, "%.*s", (int)length, at);
            at += length;
        }
    }
    return options;
}

static bool sets(const struct phrases *options, const char *option)
{
    size_t i = 0;
    while (i < options->count && !sets_the_same(options->text[i], option))
        i++;
    return i < options->count;
}

struct phrases job_sbatch_caution(const struct phrases *options)
{
    const char *const cautions[] = {
        sets(options, "--nodes=") && !sets(options, "--ntasks=")
            ? "Ask for no more tasks or GPUs than fit on the nodes that are left."
            : NULL,
        sets(options, "--gpus=") ? "Take out any other line that asks for GPUs, such as --gres=gpu."
                                 : NULL,
        sets(options, "--mem=")
            ? "Take out any other --mem or --mem-per-cpu line; Slurm allows only one."
            : NULL};
    struct phrases caution = {.count = 1};
    for (size_t i = 0; i < COUNT_OF(cautions); i++)
        if (cautions[i])
            say(&caution, false, "%s%s", *caution.text[0] ? " " : "", cautions[i]);
    return caution;
}
