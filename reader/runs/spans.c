#include "reader/runs/spans.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    MOST_MERGED_FACTS = 256
};

/* One job's job_sections on one host, in order, as they are joined. */
struct joiner {
    const struct job_section *const *job_sections;
    size_t count, next;
    struct section_range sections;
    struct span span;
    size_t most_samples;            /* in a section that gave the interval */
    const struct job_section *tail; /* the job_section that reaches furthest */
    struct arena *memory;
    bool out_of_memory;
};

static bool closes_section(const struct job_section *job_section)
{
    return instant_order(job_section->last, job_section->section->last) == 0;
}

/* The first section that starts after the instant. */
static size_t section_after(struct section_range sections, struct instant at)
{
    size_t low = 0, high = sections.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (instant_order(sections.items[middle]->first, at) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whether no sample lies between them, or for a job that only marks name, no other job. */
static bool adjoins(const struct joiner *joiner, const struct job_section *next)
{
    const struct job_section *tail = joiner->tail;
    bool opens =
        tail->carried ? instant_order(next->first, next->section->first) == 0 : next->leads;
    if (!closes_section(tail) || !opens)
        return false;
    for (size_t i = section_after(joiner->sections, tail->last); i < joiner->sections.count; i++) {
        const struct file_section *section = joiner->sections.items[i];
        if (instant_order(section->first, next->section->first) >= 0)
            break;
        if (tail->carried || section->job_sections.count)
            return false;
    }
    return true;
}

static bool end_comes_before_another_begin(const struct joiner *joiner)
{
    for (size_t i = joiner->next; i < joiner->count && !joiner->job_sections[i]->begun; i++)
        if (joiner->job_sections[i]->ended)
            return true;
    return false;
}

static bool is_brief(const struct span *span, int64_t pause)
{
    int64_t interval = span->interval ? span->interval : USUAL_INTERVAL;
    return pause - interval <= interval + 60 * NS_PER_SECOND;
}

/* An epilog may mark the end a moment before it stops naming the job, or may run twice. */
static bool is_echo(const struct joiner *joiner, const struct job_section *next)
{
    if (next->begun)
        return instant_order(next->begin, joiner->span.last) < 0 ||
               instant_order(next->begin, joiner->span.first) == 0;
    int64_t pause = instant_elapsed(joiner->tail->last, next->first);
    if (next->ended && pause > 0)
        return instant_order(next->first, next->last) == 0 && pause < NS_PER_DAY;
    return is_brief(&joiner->span, pause);
}

static bool continues(const struct joiner *joiner, const struct job_section *next)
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
static void take_interval(struct joiner *joiner, const struct file_section *section)
{
    size_t weight = section->first.boot ? SIZE_MAX : section->n_samples;
    if (section->interval && (weight > joiner->most_samples ||
                              (weight == SIZE_MAX && section->interval > joiner->span.interval))) {
        joiner->span.interval = section->interval;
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

static void take_job_section(struct joiner *joiner, const struct job_section *job_section)
{
    struct span *span = &joiner->span;
    if (!joiner->tail || instant_order(job_section->last, joiner->tail->last) >= 0)
        joiner->tail = job_section;
    if (span->info.has_end) {
        add_late_facts(joiner, job_section->facts);
        return;
    }
    if (job_section->begun &&
        (!span->info.has_begin || instant_order(job_section->begin, span->first) < 0)) {
        span->first = job_section->begin;
        span->info.has_begin = true;
    }
    span->info.has_end = job_section->ended && instant_order(job_section->last, span->first) >= 0;
    span->last = span->info.has_end ? job_section->last : joiner->tail->last;
    if (job_section->facts.count)
        span->facts = job_section->facts;
    take_interval(joiner, job_section->section);
    if (strlen(job_section->section->full_name) > strlen(span->info.full_name))
        span->info.full_name = job_section->section->full_name;
}

/* A job that only a mark names goes on into later files, until another job appears. */
static void extend_through_idle_files(struct joiner *joiner)
{
    struct span *span = &joiner->span;
    for (size_t i = section_after(joiner->sections, span->last); i < joiner->sections.count; i++) {
        const struct file_section *section = joiner->sections.items[i];
        if (!section->starts_idle || instant_rebooted(span->last, section->first) ||
            instant_elapsed(span->last, section->first) >= NS_PER_DAY)
            return;
        if (instant_order(section->idle_until, span->last) > 0)
            span->last = section->idle_until;
        if (section->job_sections.count)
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
    const struct job_section *first = joiner->job_sections[joiner->next];
    struct span *span = &joiner->span;
    *span = (struct span){.info = {.name = first->section->host, .full_name = ""},
                          .job = first->job,
                          .first = first->first};
    joiner->tail = NULL;
    joiner->most_samples = 0;
    do
        take_job_section(joiner, joiner->job_sections[joiner->next++]);
    while (joiner->next < joiner->count && continues(joiner, joiner->job_sections[joiner->next]));

    if (!span->info.has_end && closes_section(joiner->tail)) {
        if (!joiner->tail->carried)
            extend_through_idle_files(joiner);
        span->open = section_after(joiner->sections, span->last) == joiner->sections.count;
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

static int by_job_and_host(const struct job_section *a, const struct job_section *b)
{
    int order = strcmp(a->job, b->job);
    return order ? order : strcmp(a->section->host, b->section->host);
}

static int by_job_host_and_time(const void *left, const void *right)
{
    const struct job_section *a = *(const struct job_section *const *)left,
                             *b = *(const struct job_section *const *)right;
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
    ARRAY(const struct job_section *) all = {0};
    bool good = true;
    for (size_t i = 0; i < inventory->sections.count && good; i++) {
        const struct file_section *section = inventory->sections.items[i];
        for (size_t j = 0; j < section->job_sections.count && good; j++)
            if (!jobs || names_find(jobs, section->job_sections.items[j].job) >= 0)
                good = ARRAY_PUSH(all, &section->job_sections.items[j]);
    }
    ARRAY_SORT(all, by_job_host_and_time);
    for (size_t first = 0, end; first < all.count && good; first = end) {
        for (end = first + 1; end < all.count; end++)
            if (by_job_and_host(all.items[first], all.items[end]) != 0)
                break;
        struct joiner joiner = {.job_sections = all.items + first,
                                .count = end - first,
                                .memory = &inventory->memory,
                                .sections =
                                    inventory_host(inventory, all.items[first]->section->host)};
        while (good && joiner.next < joiner.count) {
            join_next_span(&joiner);
            good = !joiner.out_of_memory && ARRAY_PUSH(spans->list, joiner.span);
        }
    }
    free(all.items);
    ARRAY_SORT(spans->list, by_job_and_start);
    return good ? 0 : -ENOMEM;
}
