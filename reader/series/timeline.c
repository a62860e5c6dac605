#include "reader/series/timeline.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/files.h"
#include "reader/series/columns.h"

#define SMALLEST_CLOCK_STEP (NS_PER_SECOND / 4)

struct window {
    struct instant first, last;
};

static bool holds(struct window window, struct instant at)
{
    return instant_order(window.first, at) <= 0 && instant_order(at, window.last) <= 0;
}

static struct window overlap(const struct span *span, const struct file_section *section)
{
    return (struct window){
        instant_order(span->first, section->first) > 0 ? span->first : section->first,
        instant_order(span->last, section->last) < 0 ? span->last : section->last};
}

static const struct fragment *kept_by_scan(const struct file_section *section, struct window window)
{
    for (size_t i = 0; i < section->job_sections.count; i++) {
        const struct job_section *job_section = &section->job_sections.items[i];
        struct window kept = {job_section->first, job_section->last};
        if (job_section->fragment && holds(kept, window.first) && holds(kept, window.last))
            return job_section->fragment;
    }
    return NULL;
}

static int load_source(struct js_run *run, const struct source *source, struct loader *loader,
                       struct contents *contents, struct js_error *error)
{
    int result = source->member
                     ? spill_read(run, source, loader, error)
                     : archive_read(run->archive, source->path, &loader->stored, NULL, error);
    if (result < 0)
        return result;
    struct problems reported_already = {0};
    result = loader_unwrap(loader, source->name, contents, &reported_already);
    problems_free(&reported_already);
    return result < 0 ? error_no_memory(error) : 0;
}

/* A job's samples being taken from one section. */
struct reading {
    struct js_run *run;
    const char *job;
    const struct file_section *section;
    struct window window;
    struct wanted wanted;
    struct loader *loader;
    struct fragment *fragment;
};

static int take_row(const struct reading *reading, struct input *input)
{
    const char *type = reading->wanted.type;
    if ((!type || *type) && input_values(input, type, &reading->fragment->problems) < 0)
        return -ENOMEM;
    return fragment_add(reading->fragment, input, reading->job);
}

/* By column if there are ranges to read from, and otherwise by row. */
static int read_window(const struct reading *reading, const struct contents *contents,
                       struct ranges *ranges, struct js_error *error)
{
    struct input input;
    struct column_reader columns = {reading->fragment, &input, reading->run->archive->schema_cache,
                                    .wanted = reading->wanted};
    struct window window = reading->window;
    int result = input_open(&input, contents, NULL);
    bool is_open = result > 0, reached_last = false;
    while (result > 0 && (result = input_next(&input)) > 0) {
        if (!holds(window, input.at) ||
            !text_equal(input.sample->header->host, reading->section->full_name))
            continue;
        if ((ranges ? columns_add_sample(&columns, reading->job) : take_row(reading, &input)) < 0)
            result = -ENOMEM;
        reached_last |= instant_order(input.at, window.last) == 0;
    }
    if (!result && ranges && is_open)
        result = columns_finish(&columns, ranges, reading->loader);
    free(columns.excerpts.items);
    input_close(&input);
    if (result < 0)
        return error_no_memory(error);
    if (!reached_last && instant_order(window.last, reading->section->last) == 0)
        return error_set(error, ESTALE, "%s: it changed while it was being read", contents->name);
    return 0;
}

/* 1 if it was a packed file, and is done; 0 if not; or -errno. */
static int read_in_parts(const struct reading *reading, struct js_error *error)
{
    const struct source *source = reading->section->source;
    struct ranges ranges;
    int result = ranges_open(&ranges, reading->run->archive, source->path);
    struct contents contents = {.name = source->name, .parts = &ranges.source};
    if (result > 0 && (result = read_window(reading, &contents, &ranges, error)) == 0)
        result = 1;
    return ranges_close(&ranges, result, error);
}

static int read_section(const struct reading *reading, struct js_error *error)
{
    const struct source *source = reading->section->source;
    struct contents contents;
    int result = source->member ? 0 : read_in_parts(reading, error);
    if (!result &&
        (result = load_source(reading->run, source, reading->loader, &contents, error)) == 0)
        result = read_window(reading, &contents, NULL, error);
    return result < 0 ? result : 0;
}

static int add_section(struct js_run *run, const struct file_section *section, struct wanted wanted,
                       struct loader *loader, struct timeline *timeline, struct js_error *error)
{
    struct window window = overlap(timeline->span, section);
    const struct fragment *fragment = kept_by_scan(section, window);
    if (!fragment) {
        struct fragment *fresh = calloc(1, sizeof *fresh);
        if (!fresh || !ARRAY_PUSH(timeline->owned, fresh)) {
            free(fresh);
            return error_no_memory(error);
        }
        struct reading reading = {run, timeline->span->job, section, window, wanted, loader, fresh};
        int result = read_section(&reading, error);
        if (result < 0)
            return result;
        fragment = fresh;
    }
    bool good = ARRAY_PUSH(timeline->fragments, fragment) &&
                ARRAY_RESERVE(timeline->samples, timeline->samples.count + fragment->samples.count);
    for (size_t i = 0; i < fragment->samples.count && good; i++)
        if (holds(window, fragment->samples.items[i].at))
            good = ARRAY_PUSH(timeline->samples, &fragment->samples.items[i]);
    return good ? 0 : error_no_memory(error);
}

/* By insertion: it is stable, which keeps the files' order for equal times, and only copies of a
 * file are out of order. */
static void sort_samples(struct timeline *timeline)
{
    const struct kept_sample **samples = timeline->samples.items;
    for (size_t i = 1; i < timeline->samples.count; i++) {
        const struct kept_sample *sample = samples[i];
        size_t at = i;
        for (; at && instant_order(samples[at - 1]->at, sample->at) > 0; at--)
            samples[at] = samples[at - 1];
        samples[at] = sample;
    }
}

/* Of two copies of a sample, one may be damaged: the fuller one stays. */
static void drop_copies(struct timeline *timeline)
{
    const struct kept_sample **samples = timeline->samples.items;
    size_t kept = 0;
    for (size_t i = 0; i < timeline->samples.count; i++) {
        if (!kept || instant_order(samples[kept - 1]->at, samples[i]->at) != 0 ||
            !kept_samples_agree(samples[kept - 1], samples[i]))
            samples[kept++] = samples[i];
        else if (kept_sample_size(samples[i]) > kept_sample_size(samples[kept - 1]))
            samples[kept - 1] = samples[i];
    }
    timeline->samples.count = kept;
}

static void set_times(struct timeline *timeline)
{
    int64_t *times = timeline->times;
    times[0] = timeline->samples.items[0]->at.wall;
    for (size_t i = 1; i < timeline->samples.count; i++) {
        const struct kept_sample *before = timeline->samples.items[i - 1],
                                 *now = timeline->samples.items[i];
        int64_t elapsed = instant_elapsed(before->at, now->at);
        times[i] = instant_same_boot(before->at, now->at) ? times[i - 1] + elapsed : now->at.wall;
        if (times[i] <= times[i - 1] || times[i] > REC_MAX_TIME)
            times[i] = times[i - 1] + 1;
        timeline->n_clock_steps +=
            llabs(now->at.wall - before->at.wall - elapsed) > SMALLEST_CLOCK_STEP;
        timeline->n_reboots += instant_rebooted(before->at, now->at);
        timeline->n_gaps += spacing_is_gap(times[i] - times[i - 1], timeline->span->interval);
        timeline->shared |= before->has_other_jobs && now->has_other_jobs;
    }
}

static bool find_batches_and_restarts(struct timeline *timeline)
{
    const struct kept_sample *const *samples = timeline->samples.items;
    for (size_t i = 1; i < timeline->samples.count; i++) {
        const struct kept_sample *before = samples[i - 1], *now = samples[i];
        bool follows = now->blocks == before->blocks && now->row == before->row + 1;
        if ((!follows && !ARRAY_PUSH(timeline->batch_ends, i)) ||
            ((now->n_marks || instant_rebooted(before->at, now->at)) &&
             !ARRAY_PUSH(timeline->restarts, i)))
            return false;
    }
    return ARRAY_PUSH(timeline->batch_ends, timeline->samples.count);
}

int timeline_read(struct js_run *run, size_t host, struct wanted wanted, struct loader *loader,
                  struct timeline *timeline, struct js_error *error)
{
    const struct span *span = timeline->span = &run->spans[host];
    struct section_range sections = inventory_host(run->inventory, span->info.name);
    for (size_t i = 0; i < sections.count; i++) {
        int result = span_overlaps(span, sections.items[i])
                         ? add_section(run, sections.items[i], wanted, loader, timeline, error)
                         : 0;
        if (result < 0)
            return result;
    }
    sort_samples(timeline);
    drop_copies(timeline);
    if (!timeline->samples.count)
        return error_set(error, ESTALE, "the files of %s changed while they were being read",
                         span->info.name);
    timeline->times = calloc(timeline->samples.count, sizeof *timeline->times);
    if (!timeline->times || !find_batches_and_restarts(timeline))
        return error_no_memory(error);
    set_times(timeline);
    return 0;
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->owned.count; i++)
        fragment_free(timeline->owned.items[i]);
    free(timeline->owned.items);
    free(timeline->fragments.items);
    free(timeline->samples.items);
    free(timeline->times);
    free(timeline->batch_ends.items);
    free(timeline->restarts.items);
    *timeline = (struct timeline){0};
}

size_t timeline_distinct_times(const struct timeline *timeline, int64_t *times)
{
    size_t count = 0, n_samples = timeline->samples.count;
    for (size_t i = 0; i < n_samples; i++)
        if (!count || timeline->times[i] - times[count - 1] >= SAME_TIME ||
            (count == 1 && i + 1 == n_samples))
            times[count++] = timeline->times[i];
    return count;
}
