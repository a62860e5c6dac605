/* Where samples carry no job id, accounting says on which hosts a job ran, and when. */
#include <stdio.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/runs/outline.h"

#define NEAR (600 * NS_PER_SECOND)

struct search {
    const struct inventory *inventory;
    const struct outline *outline;
    ARRAY(struct span) found;
};

static struct period booked_period(const struct outline *outline)
{
    const struct accounting_record *booking = outline->booking;
    const struct js_run_info *run = &outline->info;
    int64_t start = record_start(booking), end = record_end(booking);
    if (run->n_hosts && (!booking->end || llabs(start - run->start) > NEAR))
        return (struct period){run->start, run->end};
    if (!start)
        return (struct period){0, -1};
    if (!booking->end && !booking->facts[ACCOUNTING_ELAPSED])
        end = record_latest_end(booking);
    return (struct period){start, end + NS_PER_SECOND - 1}; /* it knows only whole seconds */
}

static size_t count_up_to(const struct file_section *section, int64_t wall)
{
    size_t low = 0, high = section->jobless.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (section->jobless.items[middle] <= wall)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void extend(struct span *span, const struct file_section *section, struct period period)
{
    size_t first = count_up_to(section, period.since - 1), end = count_up_to(section, period.until);
    if (first >= end)
        return;
    if (!span->info.name || section->jobless.items[first] < span->first.wall)
        span->first.wall = section->jobless.items[first];
    if (section->jobless.items[end - 1] > span->last.wall)
        span->last.wall = section->jobless.items[end - 1];
    if (section->interval > span->interval)
        span->interval = section->interval;
    span->info.name = section->host;
    span->info.full_name = section->full_name;
}

static int by_name(const void *name, const void *span)
{
    return strverscmp(name, ((const struct span *)span)->info.name);
}

static int search_host(void *context, const char *host, struct js_error *error)
{
    struct search *search = context;
    const struct outline *outline = search->outline;
    struct section_range sections = inventory_host(search->inventory, host);
    if (!sections.count) {
        char short_name[HOSTLIST_MAX_NAME + 1];
        snprintf(short_name, sizeof short_name, "%.*s", (int)short_name_length(host), host);
        sections = inventory_host(search->inventory, short_name);
    }
    if (!sections.count ||
        (outline->info.n_hosts && bsearch(sections.items[0]->host, outline->spans,
                                          outline->info.n_hosts, sizeof *outline->spans, by_name)))
        return 0;
    struct span span = {.job = outline->booking->id};
    for (size_t i = 0; i < sections.count; i++)
        if (sections.items[i]->last.wall >= outline->searched.since)
            extend(&span, sections.items[i], outline->searched);
    span.info.start = span.first.wall;
    span.info.end = span.last.wall;
    span.open = !outline->booking->end;
    return span.info.start == span.info.end || ARRAY_PUSH(search->found, span)
               ? 0
               : error_no_memory(error);
}

int outline_add_unlabelled_hosts(struct inventory *inventory, struct outline *outline,
                                 struct arena *memory)
{
    outline->searched = booked_period(outline);
    struct search search = {inventory, outline, {0}};
    const char *hosts = outline->booking->hosts;
    int result = hosts && inventory->has_jobless_samples
                     ? hostlist_expand(hosts, search_host, &search, NULL)
                     : 0;
    size_t n_labelled = outline->info.n_hosts;
    for (size_t i = 0; search.found.count && i < n_labelled && result != -ENOMEM; i++)
        if (!ARRAY_PUSH(search.found, outline->spans[i]))
            result = -ENOMEM;
    if (search.found.count && result != -ENOMEM) {
        outline->spans =
            arena_copy(memory, search.found.items, search.found.count, sizeof *outline->spans);
        outline->info.n_hosts = outline->spans ? search.found.count : 0;
        if (outline->spans)
            outline_settle(outline);
        else
            result = -ENOMEM;
        outline->n_unlabelled = outline->info.n_hosts - n_labelled;
    }
    free(search.found.items);
    return result == -ENOMEM ? result : 0;
}
