#include "reader/series/step_samples.h"

#include <math.h>

#include "base/text.h"
#include "record/catalog.h"

#define KEYS_OF_A_JOB "user system used_max shmem oom_kills"
#define KEYS_FROM_NOW "age ended ago" /* they count back from their sample */

/* Whether a device is JOB/STEP, or lies under that. */
static bool is_of_step(const char *device, const char *job, const char *step)
{
    if (!text_starts(device, job) || device[strlen(job)] != '/')
        return false;
    device += strlen(job) + 1;
    return text_starts(device, step) && (!device[strlen(step)] || device[strlen(step)] == '/');
}

/* NaN if the sample has no such value of the step. A NULL key gives 0 if it has the step. */
static double step_value(const struct kept_sample *sample, const char *job, const char *step,
                         const char *key)
{
    for (size_t i = 0; i < sample->chunk->blocks.count; i++) {
        const struct block *block = &sample->chunk->blocks.items[i];
        if (!text_equal(block->type->name, "step") || !any_row_set(block->read, sample->row, 1))
            continue;
        for (size_t device = 0; device < block->n_devices; device++) {
            if (!any_row_set(block->devices[device].listed, sample->row, 1) ||
                !is_of_step(block->devices[device].name, job, step))
                continue;
            for (size_t j = 0, cell = device * block->type->n_keys; key && j < block->type->n_keys;
                 j++, cell++)
                if (text_equal(block->type->keys[j].name, key) &&
                    block_presence(block, cell, sample->row))
                    return (double)block_value(block, cell, sample->row) *
                           (double)block->type->keys[j].scale;
            return key ? NAN : 0;
        }
    }
    return NAN;
}

static struct instant earlier(struct instant at, double microseconds)
{
    int64_t by = microseconds * 1e3 < (double)at.wall ? llround(microseconds) * 1000 : 0;
    at.wall -= by;
    at.monotonic -= at.monotonic ? by : 0;
    return at;
}

bool step_narrow_span(const struct timeline *job, struct span_step *step, struct span *span)
{
    const struct kept_sample *first = NULL, *before_last = NULL, *last = NULL;
    size_t count = 0;
    step->cpus = NAN;
    for (size_t row = 0; row < job->n_rows; row++) {
        const struct kept_sample *sample = job->samples.items[row];
        if (isnan(step_value(sample, span->job, step->id, NULL)))
            continue;
        first = first ? first : sample;
        before_last = last;
        last = sample;
        count++;
        step->cpus = fmax(step->cpus, step_value(sample, span->job, step->id, "cpus"));
    }
    if (!first)
        return false;
    double age = step_value(first, span->job, step->id, "age"),
           ended = step_value(last, span->job, step->id, "ended");
    step->has_start = !isnan(age);
    step->has_end = !isnan(ended);
    step->start = earlier(first->at, step->has_start ? fmax(age, 1e3) : 0);
    struct instant previous = before_last ? before_last->at : step->start;
    double room = (double)instant_elapsed(previous, last->at) / 1e3 - 1e3;
    step->end = earlier(last->at, step->has_end ? fmax(0, fmin(ended, room)) : 0);
    span->step = step;
    span->info.has_begin = step->has_start;
    span->info.has_end =
        step->has_end || (span->info.has_end && instant_order(last->at, span->last) == 0);
    span->first = first->at;
    span->last = last->at;
    span->info.start = step->start.wall;
    span->info.end = step->start.wall + instant_elapsed(step->start, step->end);
    span->covered = span->info.end - span->info.start;
    span->n_samples = count + step->has_start;
    return true;
}

struct wanted step_wanted(struct wanted wanted)
{
    return wanted.type && text_equal(wanted.type, "job") ? (struct wanted){"step", NULL} : wanted;
}

enum view_part {
    VIEW_START,
    VIEW_MIDDLE,
    VIEW_END
};

/* A chunk that borrows another's values. */
struct chunk_view {
    const struct span *span;
    enum view_part part;
    size_t row;    /* that the start or the end is made from */
    int64_t shift; /* by which it lies before that */
    struct chunk *made;
};

static struct packed_column view_column(const struct chunk_view *view, const struct block *block,
                                        size_t device, size_t key)
{
    static const uint8_t absent[PACKED_MAX_ROWS];
    const struct rec_key *about = &block->type->keys[key];
    size_t cell = device * block->type->n_keys + key;
    if (view->part == VIEW_MIDDLE)
        return block->columns[cell];
    if (!block_presence(block, cell, view->row) ||
        (view->part == VIEW_START && about->kind != REC_COUNTER))
        return (struct packed_column){.present = absent};
    uint64_t value = view->part == VIEW_START ? 0 : block_value(block, cell, view->row);
    uint64_t shift = catalog_matches(KEYS_FROM_NOW, about->name) ? (uint64_t)view->shift / 1000 : 0;
    return (struct packed_column){.constant = value > shift ? value - shift : 0};
}

/* Adds the step's devices of a block; with `as_job`, under the type and the name of its job. */
static bool add_own_block(const struct chunk_view *view, const struct block *from, bool as_job)
{
    struct arena *memory = &view->made->memory;
    const struct span *span = view->span;
    size_t n_keys = from->type->n_keys, n_columns = 0;
    struct rec_type *type = arena_copy(memory, from->type, 1, sizeof *type);
    struct rec_key *keys = arena_take(memory, n_keys + 1, sizeof *keys);
    struct block_device *devices = arena_take(memory, from->n_devices + 1, sizeof *devices);
    struct packed_column *columns =
        arena_take(memory, from->n_devices * n_keys + 1, sizeof *columns);
    if (!type || !keys || !devices || !columns)
        return false;
    bool is_middle = view->part == VIEW_MIDDLE;
    struct block block = {type, .scope = SCOPE_JOB, .read = is_middle ? from->read : NULL,
                          .devices = devices, .columns = columns};
    for (size_t i = 0; i < from->n_devices; i++) {
        struct block_device device = from->devices[i];
        if (!is_of_step(device.name, span->job, span->step->id) ||
            !(is_middle || any_row_set(device.listed, view->row, 1)))
            continue;
        devices[block.n_devices++] = (struct block_device){
            as_job ? span->job : device.name, is_middle ? device.listed : NULL, device.tag};
        type->n_keys = 0;
        for (size_t key = 0; key < n_keys; key++) {
            if (as_job && !catalog_matches(KEYS_OF_A_JOB, from->type->keys[key].name))
                continue;
            keys[type->n_keys++] = from->type->keys[key];
            columns[n_columns++] = view_column(view, from, i, key);
        }
    }
    type->name = as_job ? "job" : type->name;
    type->keys = keys;
    return !n_columns || ARRAY_PUSH(view->made->blocks, block);
}

/* What is of the node was not read at the step's start and end. What is of the job is left out. */
static bool add_blocks(const struct chunk_view *view, const struct chunk *chunk)
{
    bool good = true;
    for (size_t i = 0; good && i < chunk->blocks.count; i++) {
        const struct block *block = &chunk->blocks.items[i];
        bool is_step = text_equal(block->type->name, "step");
        if (block->scope != SCOPE_JOB)
            good = view->part != VIEW_MIDDLE || ARRAY_PUSH(view->made->blocks, *block);
        else if (!text_equal(block->type->name, "procs") && (is_step || view->part != VIEW_START) &&
                 (view->part == VIEW_MIDDLE || any_row_set(block->read, view->row, 1)))
            good =
                add_own_block(view, block, false) && (!is_step || add_own_block(view, block, true));
    }
    return good;
}

static bool copy_samples(const struct chunk_view *view, const struct chunk *chunk,
                         struct instant at)
{
    struct chunk *made = view->made;
    if (view->part != VIEW_MIDDLE) {
        struct kept_sample sample = chunk->samples.items[view->row];
        sample.at = at;
        sample.chunk = made;
        sample.row = 0;
        sample.n_marks = 0;
        sample.n_types = (uint32_t)made->blocks.count;
        return ARRAY_PUSH(made->samples, sample);
    }
    bool good = true;
    for (size_t i = 0; good && i < chunk->samples.count; i++)
        if ((good = ARRAY_PUSH(made->samples, chunk->samples.items[i])))
            made->samples.items[i].chunk = made;
    for (size_t i = 0; good && i < chunk->missing.count; i++)
        good = ARRAY_PUSH(made->missing, chunk->missing.items[i]);
    for (size_t i = 0; good && i < chunk->problem_rows.count; i++)
        good = ARRAY_PUSH(made->problem_rows, chunk->problem_rows.items[i]);
    problems_append(&made->problems, &chunk->problems);
    return good && !made->problems.out_of_memory;
}

static bool add_view(struct timeline *timeline, struct chunk *chunk, enum view_part part,
                     size_t row, struct instant first, struct instant last)
{
    struct chunk_view view = {timeline->span, part, row,
                              instant_elapsed(first, chunk->samples.items[row].at), chunk_new()};
    if (!view.made)
        return false;
    view.made->lender = chunk_ref(chunk);
    view.made->topology = chunk->topology;
    bool good = add_blocks(&view, chunk) && copy_samples(&view, chunk, first) &&
                timeline_add(timeline, view.made, first, last);
    chunk_unref(view.made);
    return good;
}

bool step_add_samples(struct timeline *timeline, struct chunk *chunk, struct instant first,
                      struct instant last)
{
    const struct span *span = timeline->span;
    const struct span_step *step = span->step;
    size_t first_row = SIZE_MAX, last_row = SIZE_MAX;
    for (size_t row = 0; row < chunk->samples.count; row++) {
        const struct kept_sample *sample = &chunk->samples.items[row];
        if (!kept_sample_is_for(sample, span->job))
            continue;
        first_row = instant_order(sample->at, span->first) ? first_row : row;
        last_row = instant_order(sample->at, span->last) ? last_row : row;
    }
    if (step->has_end && instant_order(last, span->last) >= 0)
        last = earlier(span->last, 1);
    return (!step->has_start || first_row == SIZE_MAX ||
            add_view(timeline, chunk, VIEW_START, first_row, step->start, step->start)) &&
           (!chunk->samples.count || add_view(timeline, chunk, VIEW_MIDDLE, 0, first, last)) &&
           (!step->has_end || last_row == SIZE_MAX ||
            add_view(timeline, chunk, VIEW_END, last_row, step->end, step->end));
}
