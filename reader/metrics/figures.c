#include "reader/metrics/figures.h"

#include <math.h>
#include <stdlib.h>

#include "base/cpulist.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "record/catalog.h"

/* Prologs and epilogs make the samples span a little more than the scheduler's elapsed time. */
#define HOOK_SECONDS 60
#define HOOK_SHARE 0.02

/* The share of a run that a host's samples may miss, and still speak for it. */
#define TOLERATED_ABSENCE 0.1

#define MOST_NODES 1e7
#define MOST_SECONDS 4e9

double job_number(const struct js_run *run, const char *name)
{
    const char *text = js_run_fact(run, name);
    double number;
    return text && text_to_double(text, &number) && number >= 0 && isfinite(number) ? number : NAN;
}

static double positive_number(const struct js_run *run, const char *name)
{
    double number = job_number(run, name);
    return number > 0 ? number : NAN;
}

static size_t count_nodes(const struct js_run *run)
{
    const char *list = js_run_fact(run, "node_list");
    double nodes = job_number(run, "nodes");
    if (isnan(nodes) && list)
        nodes = hostlist_count(list, NULL);
    return nodes > (double)run->info.n_hosts && nodes < MOST_NODES ? (size_t)nodes
                                                                   : run->info.n_hosts;
}

struct job_facts job_facts_read(const struct js_run *run)
{
    const char *state = js_run_fact(run, "state");
    double span = run->info.start ? fmax(0, (double)(run->info.end - run->info.start) / 1e9) : 0;
    double elapsed = positive_number(run, "elapsed");
    struct job_facts facts = {.n_nodes = count_nodes(run),
                              .elapsed = span,
                              .cores = positive_number(run, "cores"),
                              .memory_request = positive_number(run, "memory_request")};
    /* The accounting of a job that had not ended is older than its samples. */
    bool is_final =
        state ? !catalog_matches("RUNNING SUSPENDED PENDING", state) : !run->info.running;
    if (elapsed < MOST_SECONDS && (is_final || elapsed > span))
        facts.elapsed = elapsed;
    if (span - facts.elapsed > fmax(HOOK_SECONDS, HOOK_SHARE * span))
        facts.suspended = span - facts.elapsed;
    return facts;
}

bool host_reader_start(struct host_reader *reader, struct js_host *host,
                       const struct job_facts *facts, struct grid grid)
{
    const struct definitions *definitions = host->run->archive->definitions;
    *reader = (struct host_reader){host, definitions, facts, .grid = grid};
    reader->figures.readings =
        calloc(definitions->signals.count + 1, sizeof *reader->figures.readings);
    return reader->figures.readings;
}

static bool mentions(const struct formula *node, size_t signal)
{
    if (node && reads_signal(node))
        return node->index == (int)signal;
    return node && (mentions(node->left, signal) || mentions(node->right, signal));
}

static bool wants_signal(const struct host_reader *reader, size_t signal)
{
    return !reader->only || mentions(reader->only->formula, signal);
}

bool host_reader_wants(const struct host_reader *reader, const char *type)
{
    for (size_t i = 0; i < reader->definitions->signals.count; i++)
        if (wants_signal(reader, i) &&
            signal_uses_type(&reader->definitions->signals.items[i], type))
            return true;
    return catalog_matches("cpu host_cpu", type); /* to count the cores */
}

bool host_reader_take(struct host_reader *reader, const struct js_table *table)
{
    if (table->per_cpu)
        reader->figures.cores = fmax(reader->figures.cores, (double)table->info.n_devices);
    /* The levels in a begin sample are from before the job ran. */
    const struct timeline *timeline = &reader->host->timeline;
    const struct js_host_info *span = &timeline->span->info;
    if (timeline->samples.count == 1 && span->has_begin && !span->has_end)
        return true;
    for (size_t i = 0; i < reader->definitions->signals.count; i++)
        if (wants_signal(reader, i) &&
            !signal_offer_table(&reader->definitions->signals.items[i], table,
                                reader->host->timeline.span->interval, reader->grid,
                                &reader->figures.readings[i]))
            return false;
    return true;
}

static bool has_own_cpu_time(const struct js_host *host)
{
    for (size_t i = 0; js_host_type(host, i); i++)
        if (text_equal(js_host_type(host, i), "job"))
            return true;
    return false;
}

/* The CPUs that the job was bound to; else, for a job whose own time is known, its share of those
 * that it was granted; else all of the host's. */
static void count_cores(struct host_reader *reader)
{
    const struct timeline *timeline = &reader->host->timeline;
    struct cpulist cpus = {0};
    const char *listed = rec_fact(timeline->span->facts, "cpus");
    if (listed && *listed && cpulist_parse(&cpus, listed))
        reader->figures.cores = (double)cpulist_count(&cpus);
    else if (!isnan(reader->facts->cores) && has_own_cpu_time(reader->host))
        reader->figures.cores = reader->facts->cores / (double)reader->facts->n_nodes;
    else
        reader->figures.cores_shared = timeline->shared;
}

static bool is_partial(const struct host_reader *reader)
{
    const struct timeline *timeline = &reader->host->timeline;
    const struct span *span = timeline->span;
    if (span->info.has_begin && span->info.has_end && !timeline->n_reboots &&
        reader->host->run->info.n_hosts > 1)
        return false;
    double seconds =
        (double)(timeline->times[timeline->samples.count - 1] - timeline->times[0]) / 1e9;
    double run_seconds = reader->facts->elapsed + reader->facts->suspended;
    double unmarked = (double)span->interval / 1e9 * (!span->info.has_begin + !span->info.has_end);
    return run_seconds - seconds >
           fmax(TOLERATED_ABSENCE * run_seconds, fmax(unmarked, HOOK_SECONDS));
}

/* A suspended job's work was done in the time that it ran. Whoever ran meanwhile had its CPUs. */
static void leave_out_suspension(const struct host_reader *reader, struct signal_reading *reading)
{
    reading->whole.seconds = fmin(reading->whole.seconds, reader->facts->elapsed);
    reading->shared |= reading->per_cpu && reader->host->timeline.shared;
}

void host_reader_finish(struct host_reader *reader)
{
    struct host_figures *figures = &reader->figures;
    count_cores(reader);
    figures->memory_request = reader->facts->memory_request / (double)reader->facts->n_nodes;
    figures->has_data = reader->host->timeline.samples.count > 1;
    figures->partial = !figures->has_data || is_partial(reader);
    for (size_t i = 0; i < reader->definitions->signals.count; i++) {
        const struct signal *signal = &reader->definitions->signals.items[i];
        struct signal_reading *reading = &figures->readings[i];
        if (!reading->known)
            reading->note = signal_why_unknown(signal, reader->host, reading);
        else if (reader->facts->suspended > 0 && !signal->goes_on)
            leave_out_suspension(reader, reading);
    }
}

int host_reader_run(struct host_reader *reader, bool drop, struct js_error *error)
{
    const char *type;
    for (size_t i = 0; (type = js_host_type(reader->host, i)); i++) {
        if (!host_reader_wants(reader, type))
            continue;
        const struct js_table *table;
        int result = js_host_table(reader->host, type, &table, error);
        if (result < 0)
            return result;
        if (!host_reader_take(reader, table))
            return error_no_memory(error);
        if (drop)
            host_drop_table(reader->host, type);
    }
    host_reader_finish(reader);
    return 0;
}

void host_reader_free(struct host_reader *reader)
{
    for (size_t i = 0; reader->figures.readings && i < reader->definitions->signals.count; i++)
        free(reader->figures.readings[i].intervals);
    free(reader->figures.readings);
}
