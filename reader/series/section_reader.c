#include "reader/series/section_reader.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/core/stamp.h"
#include "reader/input/packed.h"

static bool is_own(const struct section_reader *reader, const char *host, struct instant at)
{
    return reader->section->first.boot == at.boot && text_equal(host, reader->section->full_name);
}

/* The first period that does not end before the instant, or NULL. */
static const struct wanted_period *period_from(const struct section_reader *reader,
                                               struct instant at)
{
    size_t low = 0, high = reader->n_periods;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (instant_order(reader->periods[middle].last, at) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < reader->n_periods ? &reader->periods[low] : NULL;
}

static bool is_wanted(const struct section_reader *reader, const struct wanted_period *period,
                      struct instant at)
{
    return period && instant_order(period->first, at) <= 0 &&
           (!reader->is_repeating || instant_order(reader->given, at) < 0);
}

static void reach(struct section_reader *reader, struct instant at)
{
    if (!reader->has_reached || instant_order(reader->reached, at) < 0)
        reader->reached = at;
    reader->has_reached = true;
}

/* ---- Opening ---- */

static bool open_cached(struct section_reader *reader)
{
    const struct span_file *section = reader->section;
    reader->cached = (struct cached_samples){
        section->path, section->member, section->first_position, .first = reader->periods->first,
        .last = reader->periods[reader->n_periods - 1].last};
    if (chunk_cache_get(reader->plan->archive->chunk_cache, &reader->cached)) {
        struct stored_file now = archive_examine(reader->plan->archive, section->path);
        if (file_stamp(&now) == reader->cached.stamp)
            return true;
    }
    cached_samples_clear(&reader->cached);
    return false;
}

static bool list_row_ranges(struct section_reader *reader)
{
    const struct reading_plan *plan = reader->plan;
    struct input *input = &reader->file.input;
    const struct packed_file *file = packed_input_file(input);
    reader->columns = (struct column_reader){&reader->file, plan->archive->schema_cache,
                                             plan->wanted, .owner = plan->owner};
    for (size_t i = 0; i < file->n_blocks; i++) {
        const struct packed_block *block = &file->blocks[i];
        struct row_range row_range = {.block = block};
        input_note_header(input, block->header);
        for (size_t row = 0; row < block->n_samples; row++) {
            const struct packed_sample *sample = &block->samples[row];
            struct instant at = input_instant(input, sample->wall, sample->monotonic);
            /* The position alone proves nothing, as the file may have been live when scanned. */
            if (block->first_sample + row == reader->section->first_position &&
                instant_order(at, reader->section->first) == 0)
                reader->columns.row_ranges.count = row_range.count = 0;
            if (!is_wanted(reader, period_from(reader, at), at) ||
                (!row_range.count && !is_own(reader, block->header->host, at)))
                continue;
            row_range.first_row = row_range.count ? row_range.first_row : row;
            row_range.count = row + 1 - row_range.first_row;
        }
        if (row_range.count && !ARRAY_PUSH(reader->columns.row_ranges, row_range))
            return false;
    }
    return true;
}

static const struct live_place *has_resume_point_place(const struct section_reader *reader,
                                                       uint64_t offset)
{
    const struct resume_point *resume_point = reader->plan->resume_point;
    return resume_point && resume_point->place.state_size && resume_point->place.offset >= offset &&
                   instant_same_boot(resume_point->at, reader->start) &&
                   instant_order(resume_point->at, reader->start) < 0 &&
                   instant_order(resume_point->at, reader->section->first) >= 0
               ? &resume_point->place
               : NULL;
}

static int open_file(struct section_reader *reader, struct js_error *error)
{
    const struct reading_plan *plan = reader->plan;
    const struct span_file *section = reader->section;
    const struct wanted_period *period =
        reader->has_reached ? period_from(reader, reader->reached) : reader->periods;
    uint64_t offset = period ? period->offset : 0;
    reader->start = period ? period->first : reader->given;
    if (reader->has_given && instant_order(reader->given, reader->start) >= 0) {
        reader->start = reader->given;
        offset = reader->offset;
    }
    reader->file = (struct sample_file){plan->archive,
                                        section->path,
                                        section->name,
                                        reader->loader,
                                        REC_NEEDS_VALUES,
                                        .is_loaded = section->member,
                                        .problems = &reader->problems,
                                        .n_openings = reader->file.n_openings};
    reader->is_open = true;
    reader->is_repeating = reader->has_given;
    reader->holds_sample = false;
    int result = section->member ? spill_read(plan->spill, section, reader->loader, error) : 0;
    if (!result)
        result = reader->ignores_offsets
                     ? sample_file_open(&reader->file, NULL, 0, error)
                     : sample_file_open(&reader->file, has_resume_point_place(reader, offset),
                                        offset, error);
    reader->doubts_start =
        !reader->ignores_offsets && (reader->file.moved || section->first_position);
    reader->is_finished = !result;
    if (result > 0 && reader->file.contents.parts && !list_row_ranges(reader))
        result = -ENOMEM;
    return result < 0 ? result : 0;
}

static int close_file(struct section_reader *reader, int result, struct js_error *error)
{
    columns_free(&reader->columns);
    reader->is_open = false;
    return sample_file_close(&reader->file, result, error);
}

/* The next call opens it again, and that is no sign of a file that keeps changing. */
static int start_elsewhere(struct section_reader *reader)
{
    reader->file.n_openings--;
    return close_file(reader, 0, NULL);
}

/* ---- Reading ---- */

static int read_cached(struct section_reader *reader, struct chunk **chunk)
{
    *chunk = chunk_ref(reader->cached.chunks.items[reader->next_cached++]);
    reader->is_finished = reader->next_cached == reader->cached.chunks.count;
    reach(reader, (*chunk)->samples.items[(*chunk)->samples.count - 1].at);
    return 0;
}

static int read_columns(struct section_reader *reader, struct chunk **chunk)
{
    struct column_reader *columns = &reader->columns;
    if ((reader->is_finished = !columns->row_ranges.count))
        return 0;
    struct chunk *made = chunk_new();
    if (made && !reader->section->has_problems)
        problems_append(&made->problems, &reader->problems);
    problems_free(&reader->problems);
    int result =
        made && chunk_place_problems(made, EVERY_ROW) ? columns_read(columns, made) : -ENOMEM;
    if (result < 0) {
        chunk_unref(made);
        return result;
    }
    for (size_t row = 0; row < made->samples.count; row++)
        reach(reader, made->samples.items[row].at);
    reader->given = reader->reached;
    reader->has_given = true;
    reader->is_finished = columns->next == columns->row_ranges.count;
    *chunk = made;
    return 0;
}

static void move_resume_point(struct section_reader *reader)
{
    struct resume_point *resume_point = reader->plan->resume_point;
    struct input *input = &reader->file.input;
    if (!resume_point || resume_point->next.out.size || !reader->file.contents.pieces ||
        !instant_same_boot(input->at, resume_point->end) ||
        instant_order(reader->section->last, resume_point->end) < 0 ||
        instant_elapsed(input->at, resume_point->end) > resume_point->lead)
        return;
    codec_nearby_instant(&resume_point->next, &input->at, (struct instant){0});
    live_save(input, &resume_point->next);
}

static int take_row(struct section_reader *reader)
{
    struct input *input = &reader->file.input;
    int result = chunk_builder_add(&reader->builder, input,
                                   reader->section->has_problems ? NULL : &reader->problems);
    problems_free(&reader->problems);
    reader->given = input->at;
    reader->offset = input->offset;
    reader->has_given = true;
    move_resume_point(reader);
    return result;
}

static bool is_far_ahead(const struct section_reader *reader, const struct wanted_period *period)
{
    const struct pieces *pieces = reader->file.contents.pieces;
    return pieces && period && !reader->ignores_offsets && reader->file.input.at.boot &&
           instant_order(reader->start, period->first) < 0 &&
           period->offset > pieces->offset + pieces->buffer->size;
}

/* Time rises only within a section: files may have been joined in any order, or more than once. */
static int next_in_section(struct section_reader *reader)
{
    struct input *input = &reader->file.input;
    int result;
    while ((result = input_next(input)) > 0 && !reader->ignores_offsets &&
           input->position < reader->section->first_position)
        problems_free(&reader->problems);
    return result;
}

/* A later sample ends the reading, but only if a monotonic clock says that it is later. */
static int read_rows(struct section_reader *reader)
{
    struct input *input = &reader->file.input;
    for (int result = 0; result >= 0;) {
        if ((result = reader->holds_sample ? 1 : next_in_section(reader)) < 0)
            return result;
        bool is_ours = result && is_own(reader, input->sample->header->host, input->at);
        if (reader->doubts_start && (!is_ours || instant_order(input->at, reader->start) > 0)) {
            reader->ignores_offsets = true;
            return start_elsewhere(reader);
        }
        const struct wanted_period *period = is_ours ? period_from(reader, input->at) : NULL;
        if (is_ours)
            reach(reader, input->at);
        reader->doubts_start = reader->holds_sample = false;
        if ((reader->is_finished = !result || (is_ours && !period && input->at.boot)))
            return 0;
        if (is_wanted(reader, period, input->at)) {
            if ((reader->holds_sample = !chunk_builder_has_room(&reader->builder, input)))
                return 0;
            result = take_row(reader);
        } else if (is_far_ahead(reader, period)) {
            return start_elsewhere(reader);
        } else if (input->sample->n_tables) {
            problems_free(&reader->problems);
        }
    }
    return -ENOMEM;
}

/* Only here is the chunk still the reader's alone. */
static bool look_up_schemas(const struct js_archive *archive, struct chunk *chunk)
{
    for (size_t i = 0; chunk && i < chunk->blocks.count; i++) {
        struct block *block = &chunk->blocks.items[i];
        if (!(block->known = schema_cache_schema(archive->schema_cache, block, &chunk->memory)))
            return false;
    }
    return true;
}

static int read_file(struct section_reader *reader, struct chunk **chunk, struct js_error *error)
{
    const struct reading_plan *plan = reader->plan;
    int result = reader->is_open ? 0 : open_file(reader, error);
    if (result < 0 || reader->is_finished)
        return result;
    if (reader->file.contents.parts)
        return read_columns(reader, chunk);
    reader->builder.types = &plan->archive->types;
    reader->builder.type = plan->wanted.type;
    reader->builder.owner = plan->owner;
    if ((result = read_rows(reader)) == -ENOMEM ||
        chunk_builder_finish(&reader->builder, chunk) < 0)
        return -ENOMEM;
    return look_up_schemas(plan->archive, *chunk) ? result : -ENOMEM;
}

int section_reader_next(struct section_reader *reader, struct chunk **chunk, struct js_error *error)
{
    *chunk = NULL;
    if (reader->cached.chunks.count || (!reader->file.archive && open_cached(reader)))
        return read_cached(reader, chunk);
    int result = read_file(reader, chunk, error);
    struct instant end = reader->periods[reader->n_periods - 1].last;
    if (!result && reader->is_finished && reader->must_reach_end &&
        (!reader->has_reached || instant_order(reader->reached, end) < 0))
        result = error_set(error, ESTALE, "%s: it changed while it was being read",
                           reader->section->name);
    if (result < 0) {
        result = close_file(reader, result, error);
        reader->is_finished = !sample_file_should_reopen(&reader->file, result);
    }
    return reader->is_finished ? result : 0;
}

void section_reader_close(struct section_reader *reader)
{
    close_file(reader, 0, NULL);
    chunk_builder_free(&reader->builder);
    cached_samples_clear(&reader->cached);
    problems_free(&reader->problems);
}
