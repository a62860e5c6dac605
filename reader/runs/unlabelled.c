/* Where samples carry no job id, accounting says on which hosts a job ran, and when. */
#include <errno.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/runs/match.h"

#define NEAR (600 * NS_PER_SECOND)

struct unlabelled_search {
    const struct hosts *hosts;
    const struct run_record *run;
    struct period period;
    struct sections sections;
    struct spans found;
    struct arena *memory;
};

static struct period recorded_period(const struct run_record *run)
{
    const struct accounting_record *record = &run->accounting;
    int64_t start = record_start(record), end = record_end(record);
    if (run->info.n_hosts && (!record->end || llabs(start - run->info.start) > NEAR))
        return (struct period){run->info.start, run->info.end};
    if (!start)
        return NO_TIME;
    if (!record->end &&
        (!record->facts[ACCOUNTING_ELAPSED] || record_is_in(record, "RUNNING SUSPENDED")))
        end = record_latest_end(record);
    return (struct period){start, end + NS_PER_SECOND - 1}; /* it knows only whole seconds */
}

static size_t count_up_to(const struct host_section *section, int64_t wall)
{
    size_t low = 0, high = section->n_jobless;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (section->jobless[middle] <= wall)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void extend(struct span *span, const struct host_section *section, struct period period)
{
    size_t first = count_up_to(section, period.since - 1), end = count_up_to(section, period.until);
    if (first >= end)
        return;
    if (!span->info.full_name || section->jobless[first] < span->first.wall)
        span->first.wall = section->jobless[first];
    if (section->jobless[end - 1] > span->last.wall)
        span->last.wall = section->jobless[end - 1];
    if (section->interval > span->interval)
        span->interval = section->interval;
    span->info.full_name = section->full_name;
    span->cluster = section->cluster;
}

static int search_host(void *context, const char *host, struct js_error *error)
{
    struct unlabelled_search *search = context;
    const struct run_record *run = search->run;
    if (run_span(run->spans, run->info.n_hosts, host))
        return 0;
    struct short_name name = short_name(host);
    search->hosts->find(search->hosts->context, name.text, search->period, false,
                        &search->sections);
    enum clash clash = sections_find_clash(&search->sections, search->period);
    struct span span = {
        .job = run->accounting.id, .open = !run->accounting.end, .watch = search->period};
    for (size_t i = 0; clash != CLASH_OF_BOOTS && i < search->sections.list.count; i++)
        if (!clash || text_equal(search->sections.list.items[i]->full_name, host))
            extend(&span, search->sections.list.items[i], search->period);
    span.info.start = span.first.wall;
    span.info.end = span.last.wall;
    if (span.info.start == span.info.end || clusters_differ(span.cluster, run->cluster))
        return 0;
    span.info.name = arena_strdup(search->memory, clash ? host : name.text);
    return span.info.name && ARRAY_PUSH(search->found.list, span) ? 0 : error_no_memory(error);
}

static bool add_found(struct unlabelled_search *search, struct run_record *run)
{
    size_t n_labelled = run->info.n_hosts;
    for (size_t i = 0; i < n_labelled; i++)
        if (!ARRAY_PUSH(search->found.list, run->spans[i]))
            return false;
    struct arena *memory = search->memory;
    run->info.n_hosts = search->found.list.count;
    run->spans =
        arena_copy(memory, search->found.list.items, run->info.n_hosts, sizeof *run->spans);
    return run->spans && run_settle(run, memory) &&
           run_warn(
               run, "accounting",
               arena_printf(memory,
                            "on %zu of job %s's hosts the samples carry no job id, so the figures "
                            "are of the whole node, between accounting's times",
                            run->info.n_hosts - n_labelled, run->info.job),
               memory);
}

bool run_add_unlabelled_hosts(const struct hosts *hosts, struct run_record *run,
                              struct arena *memory)
{
    struct unlabelled_search search = {hosts, run, recorded_period(run), .memory = memory};
    if (!run->accounting.hosts || search.period.since > search.period.until)
        return true;
    period_widen(&run->watch, search.period);
    bool good = hostlist_expand(run->accounting.hosts, search_host, &search, NULL) != -ENOMEM &&
                (!search.found.list.count || add_found(&search, run));
    free(search.sections.list.items);
    free(search.found.list.items);
    return good;
}
