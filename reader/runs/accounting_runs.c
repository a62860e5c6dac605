#include "reader/runs/accounting_runs.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/accounting/steps.h"
#include "reader/runs/hosts.h"

/* A spreadsheet may have dropped a time's seconds. */
#define MINUTE (60 * NS_PER_SECOND)

bool clusters_differ(const char *a, const char *b)
{
    return a && b && !text_equal(a, b);
}

static int stop_at_host(void *wanted, const char *host, struct js_error *error)
{
    (void)error;
    size_t length = short_name_length(host);
    bool same = length == short_name_length(wanted) && strncmp(host, wanted, length) == 0;
    const char *domain = (const char *)wanted + (same ? length : 0);
    return same && (!host[length] || !*domain || text_equal(host + length, domain)) ? -EEXIST : 0;
}

int host_is_listed(const char *list, const char *host)
{
    return list ? hostlist_expand(list, stop_at_host, (void *)host, NULL) == -EEXIST : -1;
}

/* Those that started come first. */
static int by_job_and_time(const void *left, const void *right)
{
    const struct accounting_run *a = left, *b = right;
    int order = strcmp(a->record.id, b->record.id);
    uint64_t a_start = (uint64_t)record_start(&a->record) - 1,
             b_start = (uint64_t)record_start(&b->record) - 1;
    return order ? order : a_start != b_start ? ORDER(a_start, b_start) : ORDER(a->rank, b->rank);
}

static void fill_gaps(struct accounting_record *record, const struct accounting_record *other)
{
    record->raw_id = record->raw_id ? record->raw_id : other->raw_id;
    record->hosts = record->hosts ? record->hosts : other->hosts;
    if (steps_were_not_asked(record) && other->facts[ACCOUNTING_STEPS])
        record->facts[ACCOUNTING_STEPS] = other->facts[ACCOUNTING_STEPS];
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        if (!record->facts[i] && !(i == ACCOUNTING_STEPS && steps_were_not_asked(other)))
            record->facts[i] = other->facts[i];
}

/* What is said after the end beats what was said before it. */
static void merge(struct accounting_run *run, const struct accounting_run *later)
{
    struct accounting_record earlier = run->record;
    if (earlier.end && !later->record.end) {
        struct accounting_record running = later->record;
        running.facts[ACCOUNTING_ELAPSED] = running.facts[ACCOUNTING_STEPS] = NULL;
        fill_gaps(&run->record, &running);
        return;
    }
    *run = *later;
    if (later->record.end && !earlier.end)
        earlier.facts[ACCOUNTING_ELAPSED] = earlier.facts[ACCOUNTING_STATE] =
            earlier.facts[ACCOUNTING_EXIT_CODE] = earlier.facts[ACCOUNTING_STEPS] = NULL;
    fill_gaps(&run->record, &earlier);
}

static bool start_together(const struct accounting_record *run,
                           const struct accounting_record *record)
{
    int64_t start = record_start(run), other = record_start(record);
    bool rounded = start % MINUTE == 0 && other - start < MINUTE && record_end(run) > other;
    return start == other || (start && other && rounded);
}

static bool has_waited_for(const struct accounting_record *waiting,
                           const struct accounting_record *run)
{
    int64_t submit = record_time(waiting, ACCOUNTING_SUBMIT);
    return !submit || llabs(record_start(run) - submit) < LONGEST_JOB;
}

static bool of_one_cluster(const struct accounting_record *a, const struct accounting_record *b)
{
    return !clusters_differ(a->facts[ACCOUNTING_CLUSTER], b->facts[ACCOUNTING_CLUSTER]);
}

/* Whether it went into one of these, the job's earlier runs. */
static bool absorb(struct accounting_run *runs, size_t count, const struct accounting_run *next)
{
    const struct accounting_record *record = &next->record;
    while (count && !of_one_cluster(&runs[count - 1].record, record))
        count--;
    struct accounting_run *last = count ? &runs[count - 1] : NULL;
    if (last && start_together(&last->record, record)) {
        if (last->record.never_started || !record->never_started)
            merge(last, next);
        return true;
    }
    if (last && !record_start(record) && !record->never_started) {
        fill_gaps(&last->record, record);
        return true;
    }
    for (size_t i = 0; record->never_started && i < count; i++)
        if (of_one_cluster(&runs[i].record, record) && has_waited_for(record, &runs[i].record))
            return true;
    return false;
}

static double number(const struct accounting_record *record, enum accounting_fact fact)
{
    double value;
    return record->facts[fact] && text_to_double(record->facts[fact], &value) ? value : 0;
}

static double seconds_run(const struct accounting_record *record)
{
    return record->facts[ACCOUNTING_ELAPSED]
               ? number(record, ACCOUNTING_ELAPSED)
               : (double)(record_end(record) - record_start(record)) / 1e9;
}

static double held(const struct accounting_record *record, enum accounting_fact sum,
                   enum accounting_fact size)
{
    return record->facts[sum] ? number(record, sum) : number(record, size) * seconds_run(record);
}

static bool set_number(struct accounting_record *record, enum accounting_fact fact, double value,
                       struct arena *memory)
{
    return (record->facts[fact] = arena_printf(memory, "%.0f", value));
}

/* Slurm ends a job's record when the job is resized, and starts another. The run has the largest
 * size that it had, and what it held is added up. */
static bool join_resized(struct accounting_run *run, const struct accounting_run *next,
                         struct arena *memory)
{
    struct accounting_record first = run->record, second = next->record, *both = &run->record;
    *run = *next;
    both->start = record_start(&first);
    both->facts[ACCOUNTING_SUBMIT] = NULL;
    for (size_t i = ACCOUNTING_NODES; i <= ACCOUNTING_MEMORY_REQUEST; i++)
        if (number(&first, i) >= number(&second, i))
            both->facts[i] = NULL;
    first.facts[ACCOUNTING_STATE] = first.facts[ACCOUNTING_EXIT_CODE] = NULL;
    fill_gaps(both, &first);
    if (first.hosts && second.hosts &&
        hostlist_count(first.hosts, NULL) >= hostlist_count(second.hosts, NULL))
        both->hosts = first.hosts;
    const char *steps = first.facts[ACCOUNTING_STEPS], *more = second.facts[ACCOUNTING_STEPS];
    if (steps && more &&
        !(both->facts[ACCOUNTING_STEPS] = arena_printf(memory, "%s%s", steps, more)))
        return false;
    double gpus = held(&first, ACCOUNTING_GPU_SECONDS, ACCOUNTING_GPU_COUNT) +
                  held(&second, ACCOUNTING_GPU_SECONDS, ACCOUNTING_GPU_COUNT);
    double cpus = held(&first, ACCOUNTING_CPU_SECONDS, ACCOUNTING_CORES) +
                  held(&second, ACCOUNTING_CPU_SECONDS, ACCOUNTING_CORES);
    return set_number(both, ACCOUNTING_ELAPSED, seconds_run(&first) + seconds_run(&second),
                      memory) &&
           (!cpus || set_number(both, ACCOUNTING_CPU_SECONDS, cpus, memory)) &&
           (!gpus || set_number(both, ACCOUNTING_GPU_SECONDS, gpus, memory));
}

static bool was_resized_into(const struct accounting_record *run,
                             const struct accounting_record *next)
{
    return record_is_in(run, "RESIZING") && text_equal(run->id, next->id) &&
           of_one_cluster(run, next) && record_start(run) &&
           llabs(record_start(next) - record_end(run)) <= MINUTE;
}

bool accounting_runs_merge(struct accounting_runs *runs, struct arena *memory)
{
    ARRAY_SORT(runs->list, by_job_and_time);
    struct accounting_run *list = runs->list.items;
    size_t count = 0;
    for (size_t i = 0, first = 0; i < runs->list.count; i++) {
        if (count && !text_equal(list[count - 1].record.id, list[i].record.id))
            first = count;
        if (!absorb(list + first, count - first, &list[i]))
            list[count++] = list[i];
    }

    runs->list.count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t before = runs->list.count;
        while (before && !was_resized_into(&list[before - 1].record, &list[i].record))
            before--;
        if (!before)
            list[runs->list.count++] = list[i];
        else if (!join_resized(&list[before - 1], &list[i], memory))
            return false;
    }
    return true;
}
