#include "reader/jobs/spans.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    MOST_MERGED_FACTS = 256
};

/* One job's stretches on one host, in order, as they are joined. */
struct joiner {
    const struct stretch *const *stretches;
    size_t count, next;
    struct chapter_range chapters;
    struct span span;
    size_t most_samples;        /* in a chapter that gave the interval */
    const struct stretch *tail; /* the stretch that reaches furthest */
    struct arena *memory;
    bool out_of_memory;
};

static bool closes_chapter(const struct stretch *stretch)
{
    return instant_order(stretch->last, stretch->chapter->last) == 0;
}

/* The first chapter that starts after the instant. */
static size_t chapter_after(struct chapter_range chapters, struct instant at)
{
    size_t low = 0, high = chapters.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (instant_order(chapters.items[middle]->first, at) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whether no sample lies between them, or for a job that only marks name, no other job. */
static bool adjoins(const struct joiner *joiner, const struct stretch *next)
{
    const struct stretch *tail = joiner->tail;
    bool opens =
        tail->carried ? instant_order(next->first, next->chapter->first) == 0 : next->leads;
    if (!closes_chapter(tail) || !opens)
        return false;
    for (size_t i = chapter_after(joiner->chapters, tail->last); i < joiner->chapters.count; i++) {
        const struct chapter *chapter = joiner->chapters.items[i];
        if (instant_order(chapter->first, next->chapter->first) >= 0)
            break;
        if (tail->carried || chapter->stretches.count)
            return false;
    }
    return true;
}

static bool end_comes_before_another_begin(const struct joiner *joiner)
{
    for (size_t i = joiner->next; i < joiner->count && !joiner->stretches[i]->begun; i++)
        if (joiner->stretches[i]->ended)
            return true;
    return false;
}

static bool is_brief(const struct span *span, int64_t pause)
{
    int64_t interval = span->interval ? span->interval : USUAL_INTERVAL;
    return pause - interval <= interval + 60 * NS_PER_SECOND;
}

/* An epilog may mark the end a moment before it stops naming the job, or may run twice. */
static bool is_echo(const struct joiner *joiner, const struct stretch *next)
{
    if (next->begun)
        return instant_order(next->begin, joiner->span.last) < 0 ||
               instant_order(next->begin, joiner->span.first) == 0;
    int64_t pause = instant_elapsed(joiner->tail->last, next->first);
    if (next->ended && pause > 0)
        return instant_order(next->first, next->last) == 0 && pause < NS_PER_DAY;
    return is_brief(&joiner->span, pause);
}

static bool continues(const struct joiner *joiner, const struct stretch *next)
{
    const struct span *span = &joiner->span;
    if (span->info.has_end)
        return is_echo(joiner, next);
    int64_t pause = instant_elapsed(span->last, next->first);
    if (pause <= 0)
        return true;
    /* No job outlives a reboot and is then begun again: that is a requeue. */
    if (next->begun && (instant_rebooted(span->last, next->begin) || pause >= NS_PER_DAY))
        return false;
    if (adjoins(joiner, next) && pause < 7 * NS_PER_DAY)
        return true;
    if (next->begun)
        return span->info.has_begin && is_brief(span, pause);
    return span->info.has_begin && end_comes_before_another_begin(joiner);
}

/* Our headers state the interval, and the longest makes no false gaps. Of intervals that were
 * inferred, the one from most samples is the surest. */
static void take_interval(struct joiner *joiner, const struct chapter *chapter)
{
    size_t weight = chapter->first.boot ? SIZE_MAX : chapter->n_samples;
    if (chapter->interval && (weight > joiner->most_samples ||
                              (weight == SIZE_MAX && chapter->interval > joiner->span.interval))) {
        joiner->span.interval = chapter->interval;
        joiner->most_samples = weight;
    }
}

/* An epilog may come after the job's cgroup has gone, and be the only one to name its user. */
static void add_late_facts(struct joiner *joiner, struct rec_facts late)
{
    struct rec_facts *facts = &joiner->span.facts;
    if (!late.count || facts->count >= MOST_MERGED_FACTS)
        return;
    size_t count = facts->count;
    struct rec_fact *all = arena_alloc(joiner->memory, count + late.count, sizeof *all);
    joiner->out_of_memory |= !all;
    if (!all)
        return;
    for (size_t i = 0; i < count; i++)
        all[i] = facts->items[i];
    for (size_t i = 0; i < late.count && count < MOST_MERGED_FACTS; i++)
        if (!rec_fact(*facts, late.items[i].name))
            all[count++] = late.items[i];
    *facts = (struct rec_facts){all, count};
}

static void take_stretch(struct joiner *joiner, const struct stretch *stretch)
{
    struct span *span = &joiner->span;
    if (!joiner->tail || instant_order(stretch->last, joiner->tail->last) >= 0)
        joiner->tail = stretch;
    if (span->info.has_end) {
        add_late_facts(joiner, stretch->facts);
        return;
    }
    if (stretch->begun &&
        (!span->info.has_begin || instant_order(stretch->begin, span->first) < 0)) {
        span->first = stretch->begin;
        span->info.has_begin = true;
    }
    span->info.has_end = stretch->ended && instant_order(stretch->last, span->first) >= 0;
    span->last = span->info.has_end ? stretch->last : joiner->tail->last;
    if (stretch->facts.count)
        span->facts = stretch->facts;
    take_interval(joiner, stretch->chapter);
    if (strlen(stretch->chapter->full_name) > strlen(span->info.full_name))
        span->info.full_name = stretch->chapter->full_name;
}

/* A job that only a mark names goes on into later files, until another job appears. */
static void extend_through_idle_files(struct joiner *joiner)
{
    struct span *span = &joiner->span;
    for (size_t i = chapter_after(joiner->chapters, span->last); i < joiner->chapters.count; i++) {
        const struct chapter *chapter = joiner->chapters.items[i];
        if (!chapter->starts_idle || instant_rebooted(span->last, chapter->first) ||
            instant_elapsed(span->last, chapter->first) >= NS_PER_DAY)
            return;
        if (instant_order(chapter->idle_until, span->last) > 0)
            span->last = chapter->idle_until;
        if (chapter->stretches.count)
            return;
    }
}

static void set_times(struct span *span)
{
    int64_t elapsed = instant_elapsed(span->first, span->last);
    span->info.start = span->first.wall;
    span->info.end = span->first.wall + (elapsed > 0 ? elapsed : 0);
}

static void join_next_span(struct joiner *joiner)
{
    const struct stretch *first = joiner->stretches[joiner->next];
    struct span *span = &joiner->span;
    *span = (struct span){.info = {.name = first->chapter->host, .full_name = ""},
                          .job = first->job,
                          .first = first->first};
    joiner->tail = NULL;
    joiner->most_samples = 0;
    do
        take_stretch(joiner, joiner->stretches[joiner->next++]);
    while (joiner->next < joiner->count && continues(joiner, joiner->stretches[joiner->next]));

    if (!span->info.has_end && closes_chapter(joiner->tail)) {
        if (!joiner->tail->carried)
            extend_through_idle_files(joiner);
        span->open = chapter_after(joiner->chapters, span->last) == joiner->chapters.count;
    }
    set_times(span);
}

void span_absorb(struct span *span, const struct span *later)
{
    if (instant_order(later->last, span->last) < 0)
        return;
    span->last = later->last;
    span->info.has_end = later->info.has_end;
    span->open = later->open;
    if (later->facts.count)
        span->facts = later->facts;
    set_times(span);
}

static int by_job_and_host(const struct stretch *a, const struct stretch *b)
{
    int order = strcmp(a->job, b->job);
    return order ? order : strcmp(a->chapter->host, b->chapter->host);
}

static int by_job_host_and_time(const void *left, const void *right)
{
    const struct stretch *a = *(const struct stretch *const *)left,
                         *b = *(const struct stretch *const *)right;
    int order = by_job_and_host(a, b);
    order = order ? order : instant_order(a->first, b->first);
    return order ? order : instant_order(a->last, b->last);
}

static int by_job_and_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int order = strcmp(a->job, b->job);
    return order ? order : ORDER(a->info.start, b->info.start);
}

int spans_find(struct inventory *inventory, const struct names *jobs, struct spans *spans)
{
    ARRAY(const struct stretch *) all = {0};
    bool good = true;
    for (size_t i = 0; i < inventory->chapters.count && good; i++) {
        const struct chapter *chapter = inventory->chapters.items[i];
        for (size_t j = 0; j < chapter->stretches.count && good; j++)
            if (!jobs || names_find(jobs, chapter->stretches.items[j].job) >= 0)
                good = ARRAY_PUSH(all, &chapter->stretches.items[j]);
    }
    ARRAY_SORT(all, by_job_host_and_time);
    for (size_t first = 0, end; first < all.count && good; first = end) {
        for (end = first + 1; end < all.count; end++)
            if (by_job_and_host(all.items[first], all.items[end]) != 0)
                break;
        struct joiner joiner = {.stretches = all.items + first,
                                .count = end - first,
                                .memory = &inventory->memory,
                                .chapters =
                                    inventory_host(inventory, all.items[first]->chapter->host)};
        while (good && joiner.next < joiner.count) {
            join_next_span(&joiner);
            good = !joiner.out_of_memory && ARRAY_PUSH(spans->list, joiner.span);
        }
    }
    free(all.items);
    ARRAY_SORT(spans->list, by_job_and_start);
    return good ? 0 : -ENOMEM;
}
