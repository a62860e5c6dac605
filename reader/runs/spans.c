#include "reader/runs/spans.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"

#define LONGEST_PAUSE (7 * NS_PER_DAY)

enum {
    MOST_MERGED_FACTS = 256
};

/* One job's parts on one host, in order, as they are joined. */
struct joiner {
    const struct job_part *const *parts;
    size_t count, next;
    const struct sections *sections;
    struct span span;
    size_t most_samples;         /* in a section that gave the interval */
    const struct job_part *tail; /* the part that reaches furthest */
    bool is_cut;                 /* the span is over, and will get no end mark */
    struct arena *memory;
    bool out_of_memory;
};

static bool closes_section(const struct job_part *part)
{
    return instant_order(part->last, part->section->last) == 0;
}

/* The first section that starts after the instant. */
static size_t section_after(const struct sections *sections, struct instant at)
{
    size_t low = 0, high = sections->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (instant_order(sections->list.items[middle]->first, at) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whether no sample lies between them, or for a job that only marks name, no other job. */
static bool adjoins(const struct joiner *joiner, const struct job_part *next)
{
    const struct job_part *tail = joiner->tail;
    bool opens =
        tail->carried ? instant_order(next->first, next->section->first) == 0 : next->leads;
    if (!closes_section(tail) || !opens)
        return false;
    for (size_t i = section_after(joiner->sections, tail->last); i < joiner->sections->list.count;
         i++) {
        const struct host_section *section = joiner->sections->list.items[i];
        if (instant_order(section->first, next->section->first) >= 0)
            break;
        if (tail->carried || section->has_jobs)
            return false;
    }
    return true;
}

static bool end_comes_before_another_begin(const struct joiner *joiner)
{
    for (size_t i = joiner->next; i < joiner->count && !joiner->parts[i]->begun; i++)
        if (joiner->parts[i]->ended)
            return true;
    return false;
}

static bool is_brief(const struct span *span, int64_t pause)
{
    int64_t interval = span->interval ? span->interval : USUAL_INTERVAL;
    return pause - interval <= interval + 60 * NS_PER_SECOND;
}

/* An epilog may mark the end a moment before it stops naming the job, or may run twice. */
static bool is_echo(const struct joiner *joiner, const struct job_part *next)
{
    if (next->begun)
        return instant_order(next->begin, joiner->span.last) < 0 ||
               instant_order(next->begin, joiner->span.first) == 0;
    int64_t pause = instant_elapsed(joiner->tail->last, next->first);
    if (next->ended && pause > 0)
        return instant_order(next->first, next->last) == 0 && pause < NS_PER_DAY;
    return is_brief(&joiner->span, pause);
}

static bool is_lone_end(const struct job_part *part)
{
    return part->ended && !part->begun && instant_order(part->first, part->last) == 0;
}

/* Whether the part shows that the job's end went unseen. An epilog may run when the host is back,
 * long after a crash has ended the job. */
static bool cuts_off(const struct span *span, const struct job_part *next)
{
    return part_is_cut(next) || (is_lone_end(next) && !span->info.has_end && span->last.boot &&
                                 instant_rebooted(span->last, next->first));
}

static bool continues(const struct joiner *joiner, const struct job_part *next)
{
    const struct span *span = &joiner->span;
    if (joiner->is_cut || cuts_off(span, next))
        return is_lone_end(next);
    if (span->info.has_end)
        return is_echo(joiner, next);
    int64_t pause = instant_elapsed(span->last, next->first);
    if (pause <= 0)
        return true;
    /* No job outlives a reboot and is then begun again: that is a requeue. */
    if (next->begun && (instant_rebooted(span->last, next->begin) || pause >= NS_PER_DAY))
        return false;
    if (adjoins(joiner, next) && pause < LONGEST_PAUSE)
        return true;
    if (next->begun)
        return span->info.has_begin && is_brief(span, pause);
    return span->info.has_begin && end_comes_before_another_begin(joiner);
}

/* Our headers state the interval, and the longest makes no false gaps. Of intervals that were
 * inferred, the one from most samples is the surest. */
static void take_interval(struct joiner *joiner, const struct host_section *section)
{
    size_t weight = section->first.boot ? SIZE_MAX : section->n_samples;
    if (section->interval && (weight > joiner->most_samples ||
                              (weight == SIZE_MAX && section->interval > joiner->span.interval))) {
        joiner->span.interval = section->interval;
        joiner->most_samples = weight;
    }
}

/* An epilog may come after the job's cgroup has gone, and be the only one to name its user. */
static bool add_facts(struct rec_facts *facts, struct rec_facts late, struct arena *memory)
{
    if (!late.count || facts->count >= MOST_MERGED_FACTS)
        return true;
    size_t count = facts->count;
    struct rec_fact *all = arena_alloc(memory, count + late.count, sizeof *all);
    if (!all)
        return false;
    for (size_t i = 0; i < count; i++)
        all[i] = facts->items[i];
    for (size_t i = 0; i < late.count && count < MOST_MERGED_FACTS; i++)
        if (!rec_fact(*facts, late.items[i].name))
            all[count++] = late.items[i];
    *facts = (struct rec_facts){all, count};
    return true;
}

static void take_part(struct joiner *joiner, const struct job_part *part)
{
    struct span *span = &joiner->span;
    if (joiner->is_cut || cuts_off(span, part)) {
        joiner->is_cut = true;
        joiner->out_of_memory |=
            !span->info.has_end && !add_facts(&span->facts, part->facts, joiner->memory);
        return;
    }
    if (!joiner->tail || instant_order(part->last, joiner->tail->last) >= 0)
        joiner->tail = part;
    period_widen(&span->watch, part->period);
    const char *cluster = rec_fact(part->facts, "cluster");
    span->cluster = cluster ? cluster : span->cluster ? span->cluster : part->section->cluster;
    if (span->info.has_end) {
        joiner->out_of_memory |= !add_facts(&span->facts, part->facts, joiner->memory);
        return;
    }
    if (part->begun && (!span->info.has_begin || instant_order(part->begin, span->first) < 0)) {
        span->first = part->begin;
        span->info.has_begin = true;
    }
    span->info.has_end = part->ended && instant_order(part->last, span->first) >= 0;
    span->last = span->info.has_end ? part->last : joiner->tail->last;
    if (part->facts.count)
        span->facts = part->facts;
    take_interval(joiner, part->section);
    if (strlen(part->section->full_name) > strlen(span->info.full_name))
        span->info.full_name = part->section->full_name;
}

/* A job that only a mark names goes on into later files, until another job appears. */
static void extend_through_idle_files(struct joiner *joiner)
{
    struct span *span = &joiner->span;
    for (size_t i = section_after(joiner->sections, span->last); i < joiner->sections->list.count;
         i++) {
        const struct host_section *section = joiner->sections->list.items[i];
        if (!section->starts_idle || instant_rebooted(span->last, section->first) ||
            instant_elapsed(span->last, section->first) >= NS_PER_DAY)
            return;
        if (instant_order(section->idle_until, span->last) > 0)
            span->last = section->idle_until;
        if (section->has_jobs)
            return;
    }
}

static void set_times(struct span *span)
{
    int64_t elapsed = instant_elapsed(span->first, span->last);
    span->info.start = span->first.wall;
    span->info.end = span->first.wall + (elapsed > 0 ? elapsed : 0);
}

static int by_job_and_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int order = strcmp(a->job, b->job);
    order = order ? order : ORDER(a->info.start, b->info.start);
    order = order ? order : strcmp(a->info.name, b->info.name);
    return order ? order : ORDER(a->node, b->node);
}

static void join_next_span(struct joiner *joiner, const char *name)
{
    size_t first = joiner->next;
    struct span *span = &joiner->span;
    *span = (struct span){.info = {.name = name, .full_name = ""},
                          .job = joiner->parts[first]->job,
                          .first = joiner->parts[first]->first,
                          .watch = NO_TIME,
                          .parts = joiner->parts + first};
    joiner->tail = NULL;
    joiner->most_samples = 0;
    joiner->is_cut = false;
    do
        take_part(joiner, joiner->parts[joiner->next++]);
    while (joiner->next < joiner->count && continues(joiner, joiner->parts[joiner->next]));
    span->n_parts = joiner->next - first;

    bool may_go_on = !span->info.has_end && !joiner->is_cut && closes_section(joiner->tail);
    if (may_go_on && !joiner->tail->carried)
        extend_through_idle_files(joiner);
    span->open =
        may_go_on && section_after(joiner->sections, span->last) == joiner->sections->list.count;
    set_times(span);
    period_widen(&span->watch, (struct period){span->info.start, span->info.end});
    if (may_go_on)
        span->watch.until = span->open ? INT64_MAX : period_pad(span->watch, LONGEST_PAUSE).until;
}

bool span_absorb(struct span *span, const struct span *later, struct arena *memory)
{
    const struct job_part **parts =
        arena_alloc(memory, span->n_parts + later->n_parts + 1, sizeof *parts);
    if (!parts)
        return false;
    for (size_t i = 0; i < span->n_parts + later->n_parts; i++)
        parts[i] = i < span->n_parts ? span->parts[i] : later->parts[i - span->n_parts];
    span->parts = parts;
    span->n_parts += later->n_parts;
    period_widen(&span->watch, later->watch);
    if (instant_order(later->last, span->last) < 0)
        return true;
    span->last = later->last;
    span->info.has_end = later->info.has_end;
    span->open = later->open;
    if (later->facts.count)
        span->facts = later->facts;
    set_times(span);
    return true;
}

static int by_job_and_host(const struct job_part *a, const struct job_part *b)
{
    int order = strcmp(a->job, b->job);
    return order ? order : strcmp(a->host, b->host);
}

static int by_job_host_and_time(const void *left, const void *right)
{
    const struct job_part *a = *(const struct job_part *const *)left,
                          *b = *(const struct job_part *const *)right;
    int order = by_job_and_host(a, b);
    order = order ? order : instant_order(a->first, b->first);
    order = order ? order : ORDER(part_is_cut(b), part_is_cut(a));
    order = order ? order : instant_order(a->last, b->last);
    return order || !a->section || !b->section ? order : strcmp(a->section->key, b->section->key);
}

static const struct host_section *find_section(const struct sections *sections,
                                               const struct job_part *part)
{
    size_t count = sections->list.count, near = section_after(sections, part->first) + count;
    for (size_t i = 1; i <= count; i++)
        if (section_id_equal(sections->list.items[(near - i) % count]->id, part->id))
            return sections->list.items[(near - i) % count];
    return NULL;
}

struct span_search {
    const struct hosts *hosts;
    struct sections all, own;
    struct arena *memory;
    struct spans *spans;
};

/* Joins those of the parts that lie on the node of the first, and moves the others to the front. */
static bool join_node(struct span_search *search, const struct job_part **left, size_t *n_left,
                      enum clash clash)
{
    const struct host_section *first = left[0]->section;
    const char *name = clash == CLASH_OF_DOMAINS ? first->full_name : left[0]->host;
    const struct job_part **own = arena_alloc(search->memory, *n_left, sizeof *own);
    if (!own || !sections_of_node(&search->all, first, clash, &search->own))
        return false;
    struct joiner joiner = {.parts = own, .sections = &search->own, .memory = search->memory};
    size_t n_others = 0;
    for (size_t i = 0; i < *n_left; i++) {
        if (!clash || find_section(&search->own, left[i]))
            own[joiner.count++] = left[i];
        else
            left[n_others++] = left[i];
    }
    *n_left = n_others;
    while (joiner.next < joiner.count) {
        if (part_is_cut(own[joiner.next])) { /* none of the job's samples is here */
            joiner.next++;
            continue;
        }
        join_next_span(&joiner, name);
        joiner.span.has_namesake = clash == CLASH_OF_BOOTS;
        joiner.span.node = clash == CLASH_OF_BOOTS ? first->first.boot : 0;
        if (joiner.out_of_memory || !ARRAY_PUSH(search->spans->list, joiner.span))
            return false;
    }
    return true;
}

static bool join_host(struct span_search *search, struct job_part **parts, size_t n_parts)
{
    struct period period = NO_TIME;
    bool follow = false;
    for (size_t i = 0; i < n_parts; i++) {
        period_widen(&period, parts[i]->period);
        follow |= !parts[i]->carried && !parts[i]->ended;
    }
    search->hosts->find(search->hosts->context, parts[0]->host, period, follow, &search->all);
    const struct job_part **left = arena_alloc(search->memory, n_parts, sizeof *left);
    size_t n_left = 0;
    period = NO_TIME;
    for (size_t i = 0; left && i < n_parts; i++) {
        if ((parts[i]->section = find_section(&search->all, parts[i]))) {
            left[n_left++] = parts[i];
            period_widen(&period, parts[i]->period);
        }
    }
    array_sort(left, n_left, sizeof *left, by_job_host_and_time);
    enum clash clash = sections_find_clash(&search->all, period);
    bool good = left;
    while (good && n_left)
        good = join_node(search, left, &n_left, clash);
    return good;
}

/* The kernel's boot id shows that a node only changed its name. */
static bool was_renamed(const struct span *span, const struct span *later)
{
    return instant_same_boot(span->last, later->first) && !span->info.has_end &&
           text_equal(span->job, later->job) && !text_equal(span->info.name, later->info.name) &&
           span->watch.until > span->info.end && instant_order(span->last, later->first) < 0 &&
           instant_elapsed(span->last, later->first) < NS_PER_DAY;
}

static bool join_renamed(struct spans *spans, struct arena *memory)
{
    struct span *list = spans->list.items;
    size_t n_kept = 0;
    for (size_t i = 0; i < spans->list.count; i++) {
        size_t before = 0;
        while (before < n_kept && !was_renamed(&list[before], &list[i]))
            before++;
        if (before == n_kept) {
            list[n_kept++] = list[i];
            continue;
        }
        struct rec_facts facts = list[before].facts;
        if (!span_absorb(&list[before], &list[i], memory) ||
            !add_facts(&list[before].facts, facts, memory))
            return false;
    }
    spans->list.count = n_kept;
    return true;
}

bool spans_find(const struct hosts *hosts, struct job_part **parts, size_t n_parts,
                struct arena *memory, struct spans *spans)
{
    struct span_search search = {.hosts = hosts, .memory = memory, .spans = spans};
    bool good = true;
    for (size_t i = 0; i < n_parts; i++)
        parts[i]->section = NULL;
    array_sort(parts, n_parts, sizeof *parts, by_job_host_and_time);
    for (size_t first = 0, end = 0; first < n_parts && good; first = end) {
        while (end < n_parts && by_job_and_host(parts[first], parts[end]) == 0)
            end++;
        good = join_host(&search, parts + first, end - first);
    }
    free(search.all.list.items);
    free(search.own.list.items);
    ARRAY_SORT(spans->list, by_job_and_start);
    return good && join_renamed(spans, memory);
}
