#include "reader/runs/outline.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "reader/index/index.h"
#include "reader/summaries/locate.h"
#include "reader/summaries/match.h"

static int by_host_and_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int order = strverscmp(a->info.name, b->info.name);
    return order ? order : ORDER(a->info.start, b->info.start);
}

static int by_interval(const void *left, const void *right)
{
    return ORDER(((const struct span *)left)->interval, ((const struct span *)right)->interval);
}

static int64_t median_interval(struct span *spans, size_t count)
{
    size_t unknown = 0;
    array_sort(spans, count, sizeof *spans, by_interval);
    while (unknown < count && !spans[unknown].interval)
        unknown++;
    return unknown < count ? spans[unknown + (count - unknown - 1) / 2].interval : 0;
}

/* A node on which no step ran gets an epilog but no prolog, perhaps after the others have ended. */
static bool belongs(const struct span *span, const struct js_run_info *run)
{
    bool only_an_end = !span->info.has_begin && span->info.start == span->info.end;
    return span->info.start < run->end || span->info.start == run->start ||
           (only_an_end && span->info.start - run->end < GRACE);
}

void outline_settle(struct outline *outline)
{
    struct js_run_info *run = &outline->info;
    struct span *spans = outline->spans;
    size_t count = run->n_hosts;
    *run = (struct js_run_info){.job = run->job,
                                .start = spans->info.start,
                                .end = spans->info.end,
                                .interval = median_interval(spans, count)};
    array_sort(spans, count, sizeof *spans, by_host_and_start);
    for (size_t i = 0; i < count; i++) {
        run->start = spans[i].info.start < run->start ? spans[i].info.start : run->start;
        run->end = spans[i].info.end > run->end ? spans[i].info.end : run->end;
        if (run->n_hosts && text_equal(spans[run->n_hosts - 1].info.name, spans[i].info.name))
            span_absorb(&spans[run->n_hosts - 1], &spans[i]);
        else
            spans[run->n_hosts++] = spans[i];
    }
    int64_t now = (int64_t)time(NULL) * NS_PER_SECOND;
    for (size_t i = 0; i < run->n_hosts; i++) {
        struct span *span = &spans[i];
        if (!span->interval)
            span->interval = run->interval;
        span->info.interval = span->interval;
        run->running |= span->open && (now - span->last.wall - GRACE) / 2 < span->interval;
    }
}

/* Makes a run of the first spans. Returns how many it took. */
static size_t outline_run(struct span *spans, size_t available, struct outline *outline)
{
    struct js_run_info *run = &outline->info;
    *outline = (struct outline){
        .info = {.job = spans->job, .start = spans->info.start, .end = spans->info.end},
        .spans = spans};
    size_t count = 1;
    for (;
         count < available && text_equal(spans[count].job, run->job) && belongs(&spans[count], run);
         count++)
        if (spans[count].info.end > run->end)
            run->end = spans[count].info.end;
    run->n_hosts = count;
    outline_settle(outline);
    return count;
}

int64_t outline_time(const struct outline *outline)
{
    const struct accounting_record *booking = outline->booking;
    if (outline->info.start || !booking)
        return outline->info.start;
    int64_t submit = record_time(booking, ACCOUNTING_SUBMIT);
    return submit ? submit : booking->end;
}

const char *outline_fact(const struct outline *outline, const char *name)
{
    const struct accounting_record *booking = outline->booking;
    const char *value = NULL;
    for (size_t i = 0; booking && i < ACCOUNTING_N_FACTS && !value; i++)
        if (text_equal(name, accounting_fact_names[i]))
            value = booking->facts[i];
    if (booking && !value)
        value = text_equal(name, "raw_id")      ? booking->raw_id
                : text_equal(name, "node_list") ? booking->hosts
                                                : NULL;
    for (size_t i = 0; i < outline->info.n_hosts && !value; i++)
        value = rec_fact(outline->spans[i].facts, name);
    return value;
}

static int by_job_and_time(const void *left, const void *right)
{
    const struct outline *a = left, *b = right;
    int order = strcmp(a->info.job, b->info.job);
    order = order ? order : ORDER(outline_time(a), outline_time(b));
    return order ? order : ORDER(a->info.n_hosts, b->info.n_hosts);
}

static void number_runs(struct outlines *outlines)
{
    struct outline *list = outlines->list.items;
    for (size_t i = 0; i < outlines->list.count; i++)
        list[i].info.number = i && text_equal(list[i].info.job, list[i - 1].info.job)
                                  ? list[i - 1].info.number + 1
                                  : 1;
    for (size_t i = outlines->list.count; i-- > 0;) {
        bool is_last = i + 1 == outlines->list.count || list[i + 1].info.number == 1;
        list[i].info.n_runs = is_last ? list[i].info.number : list[i + 1].info.n_runs;
    }
}

void outlines_order(struct outlines *outlines)
{
    ARRAY_SORT(outlines->list, by_job_and_time);
    number_runs(outlines);
}

int outlines_find(struct inventory *inventory, struct outlines *outlines, struct js_error *error)
{
    const struct names *jobs = inventory->has_all_jobs ? NULL : &inventory->jobs;
    if (spans_find(inventory, jobs, &outlines->spans) < 0 ||
        bookings_find(&inventory->ledger, jobs, &outlines->bookings) < 0)
        return -ENOMEM;
    int result = inventory_find_host_lists(inventory, &outlines->bookings, error);
    if (result < 0)
        return result;
    for (size_t next = 0; next < outlines->spans.list.count;) {
        struct outline outline;
        next += outline_run(outlines->spans.list.items + next, outlines->spans.list.count - next,
                            &outline);
        if (!ARRAY_PUSH(outlines->list, outline))
            return -ENOMEM;
    }
    if (outlines->bookings.list.count) {
        if (outlines_join_bookings(inventory, outlines) < 0)
            return -ENOMEM;
        ARRAY_SORT(outlines->list, by_job_and_time);
    }
    number_runs(outlines);
    return 0;
}

int outlines_select(const struct js_archive *archive, const struct selection *selection,
                    struct inventory **inventory, struct outlines *outlines, struct js_error *error)
{
    int result = summaries_locate(archive, selection, inventory, outlines, error);
    if (!result)
        result = index_select(archive, selection, inventory, outlines, error);
    if (!result) {
        result = inventory_select(archive, selection, inventory, error);
        if (!result && (result = outlines_find(*inventory, outlines, error)) == -ENOMEM)
            result = error_no_memory(error);
    }
    return result < 0 ? result : outlines_join_summaries(selection, *inventory, outlines, error);
}

void outlines_free(struct outlines *outlines)
{
    free(outlines->list.items);
    free(outlines->spans.list.items);
    free(outlines->bookings.list.items);
    arena_free(&outlines->memory);
    *outlines = (struct outlines){0};
}
