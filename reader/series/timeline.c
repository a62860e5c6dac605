#include "reader/series/timeline.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/series/page_file.h"

#define SMALLEST_CLOCK_STEP (NS_PER_SECOND / 4)

struct timeline *timeline_new(const struct span *span)
{
    struct timeline *timeline = calloc(1, sizeof *timeline);
    if (timeline) {
        timeline->span = span;
        owner_start(&timeline->owner, span->job, span->facts);
    }
    return timeline;
}

void timeline_clear(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->chunks.count; i++)
        chunk_unref(timeline->chunks.items[i]);
    page_file_free(timeline->page_file);
    free(timeline->chunks.items);
    free(timeline->samples.items);
    free(timeline->times.items);
    free(timeline->batch_ends.items);
    free(timeline->restarts.items);
    memset(&timeline->samples, 0,
           offsetof(struct timeline, counts) - offsetof(struct timeline, samples));
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    timeline_clear(timeline);
    free(timeline->marks.items);
    free(timeline->missing.items);
    problems_free(&timeline->problems);
    arena_free(&timeline->memory);
    free(timeline);
}

/* Only copies of a file are out of order. Of two copies one may be damaged: the fuller stays. */
static void insert(struct timeline *timeline, const struct kept_sample *sample)
{
    const struct kept_sample **samples = timeline->samples.items;
    size_t count = timeline->samples.count, at = count;
    int order = -1;
    while (at && (order = instant_order(samples[at - 1]->at, sample->at)) > 0)
        at--;
    if (at && !order && kept_samples_agree(samples[at - 1], sample)) {
        if (at > timeline->times.count &&
            kept_sample_size(sample) > kept_sample_size(samples[at - 1]))
            samples[at - 1] = sample;
    } else if (at >= timeline->times.count) {
        if (at < count)
            memmove(samples + at + 1, samples + at, (count - at) * sizeof(struct kept_sample *));
        samples[at] = sample;
        timeline->samples.count++;
    }
}

static void add_problem(struct problems *problems, const struct js_problem *problem)
{
    size_t n_listed = 0;
    for (size_t i = 0; i < problems->list.count; i++) {
        const struct js_problem *listed = &problems->list.items[i];
        if (!text_equal(listed->file, problem->file))
            continue;
        if (++n_listed > MOST_COMPLAINTS || (text_equal(listed->place, problem->place) &&
                                             text_equal(listed->cause, problem->cause)))
            return;
    }
    bool is_last = n_listed == MOST_COMPLAINTS && !text_ends(problem->cause, UNLISTED_FAULTS);
    problems_add(problems, problem->kind, problem->file, problem->place, "%s%s", problem->cause,
                 is_last ? UNLISTED_FAULTS : "");
}

static const char *find_missing(const struct timeline *timeline, const char *type, const char *fact)
{
    for (size_t i = 0; i < timeline->missing.count; i++) {
        const struct missing *missing = &timeline->missing.items[i];
        if (text_equal(missing->type, type) && text_equal(missing->fact.name, fact))
            return missing->fact.value;
    }
    return NULL;
}

static bool add_missing(struct timeline *timeline, struct missing missing)
{
    struct arena *memory = &timeline->memory;
    return find_missing(timeline, missing.type, missing.fact.name) ||
           ((missing.type = arena_strdup(memory, missing.type)) &&
            (missing.fact.name = arena_strdup(memory, missing.fact.name)) &&
            (missing.fact.value = arena_strdup(memory, missing.fact.value)) &&
            ARRAY_PUSH(timeline->missing, missing));
}

static bool lies_between(struct instant at, struct instant first, struct instant last)
{
    return instant_order(first, at) <= 0 && instant_order(at, last) <= 0;
}

bool timeline_add(struct timeline *timeline, struct chunk *chunk, struct instant first,
                  struct instant last)
{
    const struct kept_sample *samples = chunk->samples.items;
    if (!ARRAY_RESERVE(timeline->samples, timeline->samples.count + chunk->samples.count) ||
        !ARRAY_RESERVE(timeline->chunks, timeline->chunks.count + 1))
        return false;
    bool has_any = false;
    for (size_t row = 0; row < chunk->samples.count; row++) {
        if (lies_between(samples[row].at, first, last) &&
            kept_sample_is_for(&samples[row], timeline->span->job)) {
            insert(timeline, &samples[row]);
            has_any = true;
        }
    }
    if (!has_any)
        return true;
    timeline->chunks.items[timeline->chunks.count++] = chunk_ref(chunk);
    for (size_t i = 0; i < chunk->problem_rows.count; i++) {
        uint32_t row = chunk->problem_rows.items[i];
        if (row == EVERY_ROW || lies_between(samples[row].at, first, last))
            add_problem(&timeline->problems, &chunk->problems.list.items[i]);
    }
    for (size_t i = 0; i < chunk->missing.count; i++)
        if (!add_missing(timeline, chunk->missing.items[i]))
            return false;
    return !timeline->problems.out_of_memory;
}

bool timeline_set_times(struct timeline *timeline, size_t count)
{
    const struct kept_sample *const *samples = timeline->samples.items;
    if (!ARRAY_RESERVE(timeline->times, count))
        return false;
    int64_t *times = timeline->times.items;
    if (!timeline->times.count && count)
        times[timeline->times.count++] =
            timeline->first_time ? timeline->first_time : samples[0]->at.wall;
    for (size_t i = timeline->times.count; i < count; i = ++timeline->times.count) {
        struct instant before = samples[i - 1]->at, now = samples[i]->at;
        times[i] =
            instant_same_boot(before, now) ? times[i - 1] + instant_elapsed(before, now) : now.wall;
        if (times[i] <= times[i - 1] || times[i] > REC_MAX_TIME)
            times[i] = times[i - 1] + 1;
    }
    return true;
}

static bool was_programmed(const struct kept_sample *sample)
{
    for (size_t i = 0; i < sample->n_marks; i++)
        if (text_equal(sample->marks[i].kind, REC_MARK_PROGRAMMED))
            return true;
    return false;
}

bool timeline_set_rows(struct timeline *timeline, size_t count)
{
    const struct kept_sample *const *samples = timeline->samples.items;
    timeline->n_rows = count;
    timeline->batch_ends.count = timeline->restarts.count = 0;
    for (size_t i = 1; i < count; i++) {
        const struct kept_sample *before = samples[i - 1], *now = samples[i];
        bool follows = now->chunk == before->chunk && now->row == before->row + 1;
        if ((!follows && !ARRAY_PUSH(timeline->batch_ends, i)) ||
            ((was_programmed(now) || instant_rebooted(before->at, now->at)) &&
             !ARRAY_PUSH(timeline->restarts, i)))
            return false;
    }
    return ARRAY_PUSH(timeline->batch_ends, count) && timeline_set_times(timeline, count);
}

static bool has_other_jobs(const struct kept_sample *sample, const char *job)
{
    return sample->has_more_jobs || (sample->first_job && !text_equal(sample->first_job, job));
}

static bool keep_marks(struct timeline *timeline, size_t row, size_t most)
{
    const struct kept_sample *sample = timeline->samples.items[row];
    for (size_t i = 0; i < sample->n_marks && timeline->marks.count < most; i++) {
        const struct rec_mark *mark = &sample->marks[i];
        const char *kind = text_equal(mark->kind, REC_MARK_TEXT)     ? REC_MARK_TEXT
                           : text_equal(mark->kind, REC_MARK_NOTE)   ? REC_MARK_NOTE
                           : text_equal(mark->kind, REC_MARK_CAVEAT) ? REC_MARK_CAVEAT
                                                                     : NULL;
        if (!kind || (*mark->subject && !text_equal(mark->subject, timeline->span->job)))
            continue;
        struct js_mark kept = {timeline->times.items[row], timeline->span->info.name, kind,
                               arena_strdup(&timeline->memory, mark->text)};
        if (!kept.text || !ARRAY_PUSH(timeline->marks, kept))
            return false;
    }
    return true;
}

bool timeline_count(struct timeline *timeline, size_t first, size_t end, size_t most_marks)
{
    struct sample_counts *counts = &timeline->counts;
    const int64_t *times = timeline->times.items;
    const char *job = timeline->span->job;
    const struct topology *topology = &timeline->samples.items[end - 1]->chunk->topology;
    if (!counts->n_samples)
        counts->first_time = times[0];
    counts->node_cpus = topology->n_cpus;
    counts->n_threads = topology->n_threads;
    counts->own_cores =
        timeline->owner.has_cpus ? topology_count_cores(topology, &timeline->owner.cpus) : 0;
    counts->last_time = times[end - 1];
    counts->n_samples += end - first;
    for (size_t i = first; i < end; i++) {
        const struct kept_sample *now = timeline->samples.items[i];
        if (!keep_marks(timeline, i, most_marks))
            return false;
        if (!i)
            continue;
        const struct kept_sample *before = timeline->samples.items[i - 1];
        counts->n_clock_steps += llabs(now->at.wall - before->at.wall -
                                       instant_elapsed(before->at, now->at)) > SMALLEST_CLOCK_STEP;
        counts->n_reboots += instant_rebooted(before->at, now->at);
        bool is_gap = spacing_is_gap(times[i] - times[i - 1], timeline->span->interval);
        counts->n_gaps += is_gap;
        counts->gap_time += is_gap ? times[i] - times[i - 1] : 0;
        counts->shares_gpus |= gpus_overlap(now->shared_gpus, timeline->owner.gpus) &&
                               gpus_overlap(before->shared_gpus, timeline->owner.gpus);
        counts->shared =
            counts->shared ||
            (!timeline->span->is_node && has_other_jobs(before, job) && has_other_jobs(now, job));
    }
    return true;
}

void timeline_drop(struct timeline *timeline, size_t count)
{
    const struct kept_sample **samples = timeline->samples.items;
    size_t n_chunks = 0, n_left = timeline->samples.count -= count;
    timeline->times.count -= count;
    timeline->n_rows = 0;
    if (n_left) {
        memmove(samples, samples + count, n_left * sizeof(struct kept_sample *));
        memmove(timeline->times.items, timeline->times.items + count,
                timeline->times.count * sizeof(int64_t));
    }
    for (size_t i = 0; i < timeline->chunks.count; i++) {
        struct chunk *chunk = timeline->chunks.items[i];
        size_t row = 0;
        while (row < n_left && samples[row]->chunk != chunk)
            row++;
        if (row < n_left)
            timeline->chunks.items[n_chunks++] = chunk;
        else
            chunk_unref(chunk);
    }
    timeline->chunks.count = n_chunks;
}

size_t timeline_distinct_times(const struct timeline *timeline, int64_t *times)
{
    size_t count = 0;
    for (size_t i = 0; i < timeline->n_rows; i++)
        if (!count || timeline->times.items[i] - times[count - 1] >= SAME_TIME ||
            (count == 1 && i + 1 == timeline->n_rows))
            times[count++] = timeline->times.items[i];
    return count;
}

const char *timeline_why_missing(const struct timeline *timeline, const char *type, const char *key)
{
    char fact[sizeof "missing." + REC_MAX_NAME];
    if (!timeline->missing.count)
        return NULL;
    snprintf(fact, sizeof fact, "missing.%s", key ? key : "");
    const char *why = find_missing(timeline, type, fact);
    return why ? why : find_missing(timeline, type, "missing");
}
