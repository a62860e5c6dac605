#include "reader/series/stream.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/series/plain.h"
#include "reader/series/step_samples.h"

/* What one job needs of one file section. */
struct need {
    struct stream_job *job;
    const struct span_file *file;
    struct wanted_period period;
    struct stream_section *section;
    bool is_met;
};

struct stream_section {
    struct need **needs; /* by their first instants */
    size_t n_needs, first_unmet;
    struct section_reader *reader; /* NULL unless it is being read */
    struct loader *own_loader;     /* if the stream's was in use */
    bool has_reached, is_finished;
    struct instant reached; /* all samples before it have been given */
    int failure;
    const char *message;
};

static int compare_sections(const struct span_file *a, const struct span_file *b)
{
    int order = ORDER(a->first.wall, b->first.wall);
    order = order ? order : ORDER(a->first.boot, b->first.boot);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : ORDER(a->member, b->member);
    order = order ? order : ORDER(a->first_position, b->first_position);
    return order ? order : strcmp(a->full_name, b->full_name);
}

static int by_section_and_start(const void *left, const void *right)
{
    const struct need *a = *(struct need *const *)left, *b = *(struct need *const *)right;
    int order = compare_sections(a->file, b->file);
    order = order ? order : instant_order(a->period.first, b->period.first);
    return order ? order : ORDER(a, b);
}

static size_t list_needs(struct stream_job *job, struct need *needs)
{
    size_t count = 0;
    for (size_t i = 0; !job->wants_nothing && i < job->span->n_files; i++) {
        const struct span_file *file = &job->span->files[i];
        struct wanted_period period = job->wanted;
        bool starts_here = instant_order(period.first, file->first) > 0;
        if (!starts_here)
            period.first = file->first;
        if (!starts_here || period.offset < file->offset)
            period.offset = file->offset;
        if (instant_order(period.last, file->last) >= 0)
            period.last = file->last;
        if (instant_order(file->first, job->wanted.last) <= 0 &&
            instant_order(file->last, job->wanted.first) >= 0)
            needs[count++] = (struct need){job, file, .period = period};
    }
    return count;
}

static bool list_sections(struct stream *stream, size_t n_needs)
{
    struct need **needs = stream->needs_by_section;
    for (size_t i = 0; i < n_needs; i++)
        needs[i] = &stream->needs[i];
    array_sort(needs, n_needs, sizeof(struct need *), by_section_and_start);
    for (size_t first = 0, end = 1; first < n_needs; first = end++) {
        while (end < n_needs && compare_sections(needs[first]->file, needs[end]->file) == 0)
            end++;
        if (!ARRAY_PUSH(stream->sections,
                        (struct stream_section){needs + first, end - first,
                                                .reached = needs[first]->period.first}))
            return false;
    }
    for (size_t i = 0; i < stream->sections.count; i++)
        for (size_t j = 0; j < stream->sections.items[i].n_needs; j++)
            stream->sections.items[i].needs[j]->section = &stream->sections.items[i];
    return true;
}

int stream_start(struct stream *stream, struct js_error *error)
{
    size_t n_needs = 0;
    for (size_t i = 0; i < stream->n_jobs; i++)
        n_needs += stream->jobs[i].span->n_files;
    stream->needs = arena_take(&stream->memory, n_needs, sizeof *stream->needs);
    stream->needs_by_section = arena_take(&stream->memory, n_needs, sizeof(struct need *));
    if (!stream->needs || !stream->needs_by_section ||
        !ARRAY_RESERVE(stream->changed, stream->n_jobs))
        return error_no_memory(error);
    n_needs = 0;
    for (struct stream_job *job = stream->jobs; job < stream->jobs + stream->n_jobs; job++) {
        job->first_need = n_needs;
        n_needs += job->n_needs = list_needs(job, stream->needs + n_needs);
        if ((job->is_done = !job->n_needs))
            stream->changed.items[stream->changed.count++] = job;
    }
    if (stream->n_jobs == 1) {
        owner_start(&stream->owner, stream->jobs->span->job, stream->jobs->span->facts);
        stream->plan.owner = &stream->owner;
    }
    stream->is_done = !n_needs;
    return list_sections(stream, n_needs) ? 0 : error_no_memory(error);
}

static bool open_section(struct stream *stream, struct stream_section *section)
{
    struct wanted_period *periods = arena_take(&stream->memory, section->n_needs, sizeof *periods);
    struct section_reader *reader = section->reader = calloc(1, sizeof *reader);
    if (!periods || !reader ||
        (stream->loader_is_lent && !(section->own_loader = calloc(1, sizeof(struct loader)))))
        return false;
    reader->plan = &stream->plan;
    reader->section = section->needs[0]->file;
    reader->periods = periods;
    reader->loader = section->own_loader ? section->own_loader : stream->loader;
    stream->loader_is_lent = true;
    for (size_t i = 0; i < section->n_needs; i++) {
        const struct need *need = section->needs[i];
        if (!i || instant_order(periods[reader->n_periods - 1].last, need->period.first) < 0)
            periods[reader->n_periods++] = need->period;
        if (instant_order(periods[reader->n_periods - 1].last, need->period.last) <= 0) {
            periods[reader->n_periods - 1].last = need->period.last;
            reader->must_reach_end = instant_order(need->period.last, need->file->last) == 0;
            reader->section = need->file;
        }
    }
    return true;
}

static void close_section(struct stream *stream, struct stream_section *section)
{
    if (section->reader)
        section_reader_close(section->reader);
    if (section->own_loader)
        loader_free(section->own_loader);
    else
        stream->loader_is_lent = false;
    free(section->reader);
    free(section->own_loader);
    section->reader = NULL;
    section->own_loader = NULL;
}

/* Reading the one that lags keeps the jobs' unsettled samples few. */
static struct stream_section *choose_section(const struct stream *stream)
{
    struct stream_section *lagging = &stream->sections.items[stream->first_unfinished];
    for (struct stream_section *section = lagging + 1;
         section < stream->sections.items + stream->sections.count &&
         section->needs[0]->file->first.wall <= lagging->reached.wall;
         section++)
        if (!section->is_finished && instant_order(section->reached, lagging->reached) < 0)
            lagging = section;
    return lagging;
}

int stream_read(struct stream *stream, struct js_error *error)
{
    if (deadline_check(stream->plan.archive->deadline, error))
        return -ETIME;
    struct stream_section *section = stream->current = choose_section(stream);
    if (!section->reader && !open_section(stream, section))
        return error_no_memory(error);
    struct js_error failure;
    const struct section_reader *reader = section->reader;
    int result = section_reader_next(section->reader, &stream->chunk, &failure);
    if (result == -ENOMEM || result == -EREMOTEIO)
        return error_set(error, -result, "%s", failure.message);
    if ((section->failure = result) &&
        !(section->message = arena_strdup(&stream->memory, failure.message)))
        return error_no_memory(error);
    struct chunk *chunk = stream->chunk;
    if (chunk && stream->n_jobs > 1 && chunk->references == 1 &&
        chunk->samples.items[chunk->samples.count / 2].has_more_jobs && !find_plain_keys(chunk))
        return error_no_memory(error);
    if ((section->has_reached = reader->has_reached))
        section->reached = reader->reached;
    if ((section->is_finished = reader->is_finished))
        close_section(stream, section);
    return 0;
}

static bool give_samples(const struct need *need, struct chunk *chunk)
{
    struct stream_job *job = need->job;
    if (!job->timeline && !(job->timeline = timeline_new(job->span)))
        return false;
    return (job->span->step ? step_add_samples : timeline_add)(
        job->timeline, chunk, need->period.first, need->period.last);
}

static void judge_need(struct need *need)
{
    const struct stream_section *section = need->section;
    int order = section->has_reached ? instant_order(section->reached, need->period.last) : -1;
    need->is_met = section->is_finished || (order > 0 && section->reached.boot);
    if (section->failure && order < 0 && !need->job->failure) {
        need->job->failure = section->failure;
        need->job->message = section->message;
    }
}

static void settle(const struct stream *stream, struct stream_job *job)
{
    const struct timeline *timeline = job->timeline;
    job->n_settled = timeline ? timeline->samples.count : 0;
    job->is_done = true;
    for (size_t i = 0; i < job->n_needs && !job->failure; i++) {
        const struct need *need = &stream->needs[job->first_need + i];
        struct instant open = instant_order(need->period.first, need->section->reached) > 0
                                  ? need->period.first
                                  : need->section->reached;
        job->is_done &= need->is_met;
        while (!need->is_met && job->n_settled &&
               instant_order(timeline->samples.items[job->n_settled - 1]->at, open) >= 0)
            job->n_settled--;
    }
}

int stream_distribute(struct stream *stream, struct js_error *error)
{
    struct stream_section *section = stream->current;
    bool good = true;
    stream->changed.count = 0;
    for (size_t i = section->first_unmet; good && i < section->n_needs; i++) {
        struct need *need = section->needs[i];
        if (!section->is_finished && instant_order(need->period.first, section->reached) > 0)
            break;
        if (!need->is_met && !need->job->is_done) {
            good = !stream->chunk || give_samples(need, stream->chunk);
            judge_need(need);
            if (!need->job->is_changed)
                stream->changed.items[stream->changed.count++] = need->job;
            need->job->is_changed = true;
        }
        section->first_unmet += need->is_met && i == section->first_unmet;
    }
    chunk_unref(stream->chunk);
    stream->chunk = NULL;
    for (size_t i = 0; i < stream->changed.count; i++) {
        stream->changed.items[i]->is_changed = false;
        settle(stream, stream->changed.items[i]);
    }
    while (!stream->is_done && stream->sections.items[stream->first_unfinished].is_finished)
        stream->is_done = ++stream->first_unfinished == stream->sections.count;
    return good ? 0 : error_no_memory(error);
}

void stream_free(struct stream *stream)
{
    for (size_t i = 0; i < stream->sections.count; i++)
        close_section(stream, &stream->sections.items[i]);
    chunk_unref(stream->chunk);
    free(stream->sections.items);
    free(stream->changed.items);
    arena_free(&stream->memory);
}

int stream_job_result(const struct stream_job *job, struct js_error *error)
{
    if (job->failure)
        return error_set(error, -job->failure, "%s", job->message);
    if (job->timeline && (job->timeline->samples.count || job->wants_nothing))
        return 0;
    return error_set(error, ESTALE, "the files of %s changed while they were being read",
                     job->span->info.name);
}
