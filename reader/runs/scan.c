#include "reader/runs/scan.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "reader/input/ranges.h"

#define MOST_SECTIONS 65536
#define LONGEST_PAUSE NS_PER_DAY

struct step {
    struct instant from, to;
    bool from_mark, to_mark; /* the sample was taken for a mark, and not by the clock */
};

struct scan {
    struct source *source;
    const struct scan_options *options;
    struct input input;
    struct file_section *section;
    ARRAY(size_t) open; /* of the section's job_sections */
    ARRAY(struct step) steps;
    bool was_marked;
};

struct source *source_new(const char *path, const char *folder, size_t member,
                          const char *member_name)
{
    struct source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    struct arena *memory = &source->memory;
    source->member = member;
    source->path = arena_strdup(memory, path);
    source->name = member_name ? arena_printf(memory, "%s(%s)", path, member_name) : source->path;
    source->folder = folder ? arena_strdup(memory, folder) : NULL;
    if (source->path && source->name && (source->folder || !folder))
        return source;
    source_free(source);
    return NULL;
}

void source_free(struct source *source)
{
    if (!source)
        return;
    for (size_t i = 0; i < source->sections.count; i++) {
        struct file_section *section = source->sections.items[i];
        for (size_t j = 0; j < section->job_sections.count; j++)
            fragment_free(section->job_sections.items[j].fragment);
        free(section->job_sections.items);
        free(section->jobless.items);
    }
    free(source->sections.items);
    problems_free(&source->problems);
    arena_free(&source->memory);
    free(source);
}

void problems_add_gap(struct problems *problems, const char *file, struct instant from,
                      struct instant to)
{
    char when[32] = "";
    time_t seconds = from.wall / NS_PER_SECOND;
    struct tm utc;
    if (gmtime_r(&seconds, &utc))
        strftime(when, sizeof when, "%Y-%m-%d %H:%M:%S", &utc);
    problems_add(problems, JS_PROBLEM_GAP, file, "", "no samples for %.1f s after %s UTC",
                 (double)instant_elapsed(from, to) / 1e9, when);
}

static int64_t length_of(const struct step *step)
{
    return instant_elapsed(step->from, step->to);
}

static bool is_periodic(const struct step *step)
{
    return !step->from_mark && !step->to_mark;
}

static int periodic_first_by_length(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    if (is_periodic(a) != is_periodic(b))
        return is_periodic(b) - is_periodic(a);
    return ORDER(length_of(a), length_of(b));
}

static int by_start(const void *left, const void *right)
{
    return instant_order(((const struct step *)left)->from, ((const struct step *)right)->from);
}

/* Samples from cron come a few seconds late, so a spacing near a round figure means that figure. */
static int64_t round_interval(int64_t spacing)
{
    static const int64_t units[] = {300000, 60000, 10000, 1000, 100, 1};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        int64_t unit = units[i] * 1000000, rounded = (spacing + unit / 2) / unit * unit;
        if (rounded && llabs(rounded - spacing) <= spacing / 25)
            return rounded;
    }
    return 0;
}

/* Whether a sample of the step that is not for a mark lies where TACC Stats' usual ten minutes
 * would put it. */
static bool is_on_usual_time(const struct step *step)
{
    return (step->from_mark ? step->to : step->from).wall % USUAL_INTERVAL < USUAL_INTERVAL / 25;
}

/* With no two periodic samples in a row, the interval is at least the longest step beside one. */
static const struct step *longest_beside_periodic(const struct scan *scan)
{
    for (size_t i = scan->steps.count; i-- > 0;)
        if (!scan->steps.items[i].from_mark || !scan->steps.items[i].to_mark)
            return &scan->steps.items[i];
    return NULL;
}

/* One or two steps may well be gaps, so they do not outweigh the usual interval. */
static int64_t infer_interval(struct scan *scan)
{
    size_t n_periodic = 0;
    ARRAY_SORT(scan->steps, periodic_first_by_length);
    while (n_periodic < scan->steps.count && is_periodic(&scan->steps.items[n_periodic]))
        n_periodic++;
    const struct step *typical =
        n_periodic ? &scan->steps.items[(n_periodic - 1) / 2] : longest_beside_periodic(scan);
    if (!typical)
        return 0;
    bool doubtful = !n_periodic || (n_periodic < 3 && length_of(typical) > USUAL_INTERVAL);
    return doubtful && is_on_usual_time(typical) ? USUAL_INTERVAL
                                                 : round_interval(length_of(typical));
}

static void finish_section(struct scan *scan)
{
    struct file_section *section = scan->section;
    if (section && !section->interval)
        section->interval = infer_interval(scan);
    if (section && scan->options->thorough) {
        ARRAY_SORT(scan->steps, by_start);
        for (size_t i = 0; i < scan->steps.count; i++) {
            const struct step *step = &scan->steps.items[i];
            if (spacing_is_gap(length_of(step), section->interval))
                problems_add_gap(&scan->source->problems, scan->source->name, step->from, step->to);
        }
    }
    scan->open.count = scan->steps.count = 0;
}

static bool continues_section(const struct file_section *section, const struct input *input)
{
    const struct rec_header *header = input->sample->header;
    if (!section || !text_equal(section->full_name, header->host) ||
        (header->interval && header->interval != section->interval))
        return false;
    int64_t elapsed = instant_elapsed(section->last, input->at);
    return elapsed >= 0 && elapsed < LONGEST_PAUSE && !instant_rebooted(section->last, input->at);
}

static int enter_sample(struct scan *scan)
{
    const struct input *input = &scan->input;
    struct file_section *section = scan->section;
    bool marked = input->sample->n_marks;
    if (continues_section(section, input)) {
        struct step step = {section->last, input->at, scan->was_marked, marked};
        if ((!section->interval || scan->options->thorough) && !ARRAY_PUSH(scan->steps, step))
            return -ENOMEM;
    } else {
        finish_section(scan);
        struct arena *memory = &scan->source->memory;
        const char *name = arena_strdup(memory, input->sample->header->host);
        scan->section = section = arena_alloc(memory, 1, sizeof *section);
        if (!section || !name || !ARRAY_PUSH(scan->source->sections, section))
            return -ENOMEM;
        *section = (struct file_section){.source = scan->source,
                                         .full_name = name,
                                         .first = input->at,
                                         .interval = input->sample->header->interval};
    }
    section->last = input->at;
    section->n_samples++;
    scan->was_marked = marked;
    return 0;
}

static struct job_section *open_job_section_at(const struct scan *scan, size_t index)
{
    return &scan->section->job_sections.items[scan->open.items[index]];
}

/* The job's open job_section, which now reaches this sample. NULL if memory ran out. */
static struct job_section *extend_job_section(struct scan *scan, const char *job, bool leads)
{
    struct file_section *section = scan->section;
    for (size_t i = 0; i < scan->open.count; i++) {
        struct job_section *job_section = open_job_section_at(scan, i);
        if (!job_section->ended && text_equal(job_section->job, job)) {
            job_section->last = section->last;
            return job_section;
        }
    }
    struct job_section job_section = {.job = arena_strdup(&scan->source->memory, job),
                                      .section = section,
                                      .first = section->last,
                                      .last = section->last,
                                      .leads = leads};
    if (!job_section.job || !ARRAY_PUSH(scan->open, section->job_sections.count) ||
        !ARRAY_PUSH(section->job_sections, job_section))
        return NULL;
    return &section->job_sections.items[section->job_sections.count - 1];
}

static int follow_jobs(struct scan *scan)
{
    const struct rec_sample *sample = scan->input.sample;
    bool leads = !scan->section->job_sections.count;
    for (size_t i = 0; i < sample->n_jobs; i++) {
        const struct rec_job *job = &sample->jobs[i];
        struct job_section *job_section = extend_job_section(scan, job->id, leads);
        if (!job_section)
            return -ENOMEM;
        job_section->carried = true;
        if (job->facts.count && !rec_facts_equal(job_section->facts, job->facts) &&
            !rec_facts_copy(&scan->source->memory, job->facts, &job_section->facts))
            return -ENOMEM;
    }
    for (size_t i = 0; i < sample->n_marks && scan->open.count < 2 * REC_MAX_JOBS; i++) {
        const struct rec_mark *mark = &sample->marks[i];
        bool begins = text_equal(mark->kind, REC_MARK_BEGIN);
        if (!*mark->subject || (!begins && !text_equal(mark->kind, REC_MARK_END)))
            continue;
        struct job_section *job_section = extend_job_section(scan, mark->subject, leads);
        if (!job_section)
            return -ENOMEM;
        if (begins && !job_section->begun)
            job_section->begin = job_section->last;
        job_section->begun |= begins;
        job_section->ended = !begins;
    }
    return 0;
}

static int keep_sample(struct scan *scan, struct job_section *job_section)
{
    atomic_llong *budget = scan->options->keep_budget;
    if (!job_section->fragment && instant_order(job_section->first, job_section->last) == 0 &&
        *budget > 0 && !(job_section->fragment = calloc(1, sizeof *job_section->fragment)))
        return -ENOMEM;
    struct fragment *fragment = job_section->fragment;
    if (!fragment)
        return 0;
    size_t before = fragment->memory.bytes;
    int result = input_values(&scan->input, NULL, &fragment->problems);
    if (!result)
        result = fragment_add(fragment, &scan->input, job_section->job);
    *budget -= (long long)(fragment->memory.bytes - before);
    if (*budget <= 0) {
        fragment_free(fragment);
        job_section->fragment = NULL;
    }
    return result;
}

static int note_jobless(struct file_section *section)
{
    size_t count = section->jobless.count;
    if (count && section->jobless.items[count - 1] >= section->last.wall)
        return 0;
    return ARRAY_PUSH(section->jobless, section->last.wall) ? 0 : -ENOMEM;
}

static int take_sample(struct scan *scan)
{
    int result = enter_sample(scan);
    if (result < 0)
        return result;
    struct file_section *section = scan->section;
    size_t n_before = section->job_sections.count, n_open = 0;
    if ((result = follow_jobs(scan)) < 0)
        return result;
    if (!section->job_sections.count) {
        section->starts_idle = true;
        section->idle_until = section->last;
    }
    bool has_job = false;
    for (size_t i = 0; i < scan->open.count && !result; i++) {
        struct job_section *job_section = open_job_section_at(scan, i);
        /* A job that only a mark names lasts until another one appears. */
        if (!job_section->carried && section->job_sections.count == n_before)
            job_section->last = section->last;
        if (instant_order(job_section->last, section->last) != 0)
            continue;
        has_job = true;
        if (scan->options->keep_jobs && names_find(scan->options->keep_jobs, job_section->job) >= 0)
            result = keep_sample(scan, job_section);
        if (!job_section->ended)
            scan->open.items[n_open++] = scan->open.items[i];
    }
    scan->open.count = n_open;
    if (!result && !has_job)
        result = note_jobless(section);
    if (!result && scan->options->thorough)
        result = input_values(&scan->input, NULL, &scan->source->problems);
    return result;
}

static bool is_past_limit(const struct scan *scan)
{
    struct source *source = scan->source;
    if (source->sections.count < MOST_SECTIONS || continues_section(scan->section, &scan->input))
        return false;
    problems_add(&source->problems, JS_PROBLEM_UNREADABLE, source->name, "",
                 "it holds over %d hosts or boots; the rest is left out", MOST_SECTIONS);
    return true;
}

static int scan_contents(struct source *source, const struct contents *contents,
                         const struct scan_options *options)
{
    struct scan scan = {.source = source, .options = options};
    int result = input_open(&scan.input, contents, &source->problems);
    while (result > 0 && (result = input_next(&scan.input)) > 0)
        result = is_past_limit(&scan) ? 0 : take_sample(&scan) < 0 ? -ENOMEM : 1;
    if (!result)
        finish_section(&scan);
    input_close(&scan.input);
    free(scan.open.items);
    free(scan.steps.items);
    return source->problems.out_of_memory ? -ENOMEM : result;
}

int source_scan(struct source *source, struct loader *loader, const struct scan_options *options)
{
    struct contents contents;
    int result = loader_unwrap(loader, source->name, &contents, &source->problems);
    return result < 0 ? result : scan_contents(source, &contents, options);
}

/* No samples are kept: their chunks can be found again without reading anything twice. */
int source_scan_footer(struct source *source, const struct js_archive *archive,
                       struct js_error *error)
{
    struct ranges ranges;
    int result = ranges_open(&ranges, archive, source->path);
    struct contents contents = {.name = source->name, .parts = &ranges.source};
    if (result > 0 && scan_contents(source, &contents, &(struct scan_options){0}) < 0)
        result = -ENOMEM;
    return ranges_close(&ranges, result, error);
}
