#include "reader/input/chunk.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

struct chunk *chunk_new(void)
{
    struct chunk *chunk = calloc(1, sizeof *chunk);
    if (chunk)
        chunk->references = 1;
    return chunk;
}

struct chunk *chunk_ref(struct chunk *chunk)
{
    chunk->references++;
    return chunk;
}

void chunk_unref(struct chunk *chunk)
{
    if (!chunk || --chunk->references)
        return;
    free(chunk->samples.items);
    free(chunk->blocks.items);
    free(chunk->missing.items);
    free(chunk->problem_rows.items);
    problems_free(&chunk->problems);
    arena_free(&chunk->memory);
    arena_free(&chunk->columns);
    chunk_unref(chunk->lender);
    free(chunk);
}

bool header_is_tacc(const struct rec_header *header)
{
    const char *format = rec_fact(header->facts, "format");
    return format && text_equal(format, "tacc_stats");
}

static bool keep_marks(struct arena *memory, const struct rec_sample *sample,
                       struct kept_sample *kept)
{
    struct rec_mark *marks = arena_alloc(memory, sample->n_marks, sizeof *marks);
    if (!marks)
        return false;
    for (size_t i = 0; i < sample->n_marks; i++) {
        marks[i].kind = arena_strdup(memory, sample->marks[i].kind);
        marks[i].subject = arena_strdup(memory, sample->marks[i].subject);
        marks[i].text = arena_strdup(memory, sample->marks[i].text);
        if (!marks[i].kind || !marks[i].subject || !marks[i].text)
            return false;
    }
    kept->marks = marks;
    kept->n_marks = sample->n_marks;
    return true;
}

static bool keep_shared_gpus(struct chunk *chunk, const struct rec_sample *sample,
                             struct kept_sample *kept)
{
    for (size_t i = 1; i < sample->n_jobs; i++) {
        const char *gpus = rec_fact(sample->jobs[i].facts, "gpus");
        for (size_t j = 0; gpus && !text_equal(gpus, "none") && j < i; j++) {
            const char *other = rec_fact(sample->jobs[j].facts, "gpus");
            for (const char *at = gpus; other && *at; at += *at == ',') {
                char name[REC_MAX_NAME + 1];
                size_t length = strcspn(at, ",");
                snprintf(name, sizeof name, "%.*s", (int)length, at);
                at += length;
                if (gpus_overlap(name, other) && !gpus_overlap(name, kept->shared_gpus) &&
                    !(kept->shared_gpus = arena_printf(&chunk->memory, "%s,%s", name,
                                                       kept->shared_gpus ? kept->shared_gpus : "")))
                    return false;
            }
        }
    }
    return true;
}

static bool begins_or_ends(const struct rec_mark *mark)
{
    return text_equal(mark->kind, REC_MARK_BEGIN) || text_equal(mark->kind, REC_MARK_END) ||
           text_equal(mark->kind, REC_MARK_CUT);
}

/* A sample is partial only because there are other jobs. As in the scan, a mark alone makes it a
 * job's too. */
static bool keep_partial_jobs(struct arena *memory, const struct rec_sample *sample,
                              struct kept_sample *kept)
{
    const char **jobs = arena_alloc(memory, sample->n_jobs + sample->n_marks + 1, sizeof *jobs);
    for (size_t i = 0; jobs && i < sample->n_jobs; i++)
        if (!(jobs[i] = arena_strdup(memory, sample->jobs[i].id)))
            return false;
    for (size_t i = 0, count = sample->n_jobs; jobs && i < sample->n_marks; i++)
        if (begins_or_ends(&sample->marks[i]) &&
            !(jobs[count++] = arena_strdup(memory, sample->marks[i].subject)))
            return false;
    kept->has_more_jobs = true;
    return (kept->only_for = jobs);
}

bool kept_sample_is_for(const struct kept_sample *sample, const char *job)
{
    for (const char *const *own = sample->only_for; own && *own; own++)
        if (text_equal(*own, job))
            return true;
    return !sample->only_for;
}

bool chunk_add_sample(struct chunk *chunk, struct instant at, const struct rec_sample *sample)
{
    size_t row = chunk->samples.count;
    struct kept_sample kept = {at, chunk, .row = (uint32_t)row};
    if (sample->n_jobs) {
        const char *job = sample->jobs->id,
                   *before = row ? chunk->samples.items[row - 1].first_job : NULL;
        kept.first_job =
            before && text_equal(before, job) ? before : arena_strdup(&chunk->memory, job);
        if (!kept.first_job)
            return false;
        for (size_t i = 1; i < sample->n_jobs && !kept.has_more_jobs; i++)
            kept.has_more_jobs = !text_equal(sample->jobs[i].id, job);
    }
    return (row || topology_read(&chunk->topology, sample->header->facts, &chunk->memory)) &&
           (!chunk->has_gpus || keep_shared_gpus(chunk, sample, &kept)) &&
           (!sample->n_marks || keep_marks(&chunk->memory, sample, &kept)) &&
           (!sample->is_partial || keep_partial_jobs(&chunk->memory, sample, &kept)) &&
           ARRAY_PUSH(chunk->samples, kept);
}

bool chunk_note_type(struct chunk *chunk, const struct rec_type *type)
{
    chunk->has_gpus |= text_equal(type->name, "gpu");
    for (size_t i = 0; i < type->facts.count; i++) {
        const struct rec_fact *fact = &type->facts.items[i];
        if (!text_starts(fact->name, "missing"))
            continue;
        struct missing missing = {
            arena_strdup(&chunk->memory, type->name),
            {arena_strdup(&chunk->memory, fact->name), arena_strdup(&chunk->memory, fact->value)}};
        if (!missing.type || !missing.fact.name || !missing.fact.value ||
            !ARRAY_PUSH(chunk->missing, missing))
            return false;
    }
    return true;
}

bool chunk_place_problems(struct chunk *chunk, uint32_t row)
{
    while (chunk->problem_rows.count < chunk->problems.list.count)
        if (!ARRAY_PUSH(chunk->problem_rows, row))
            return false;
    return !chunk->problems.out_of_memory;
}

size_t chunk_width(const struct chunk *chunk)
{
    size_t n_cells = 0;
    for (size_t i = 0; i < chunk->blocks.count; i++)
        n_cells += chunk->blocks.items[i].n_devices * chunk->blocks.items[i].type->n_keys;
    return n_cells;
}

size_t kept_sample_size(const struct kept_sample *sample)
{
    size_t n_cells = 0;
    for (size_t i = 0; i < sample->chunk->blocks.count; i++) {
        const struct block *block = &sample->chunk->blocks.items[i];
        for (size_t device = 0; device < block->n_devices; device++)
            if (any_row_set(block->devices[device].listed, sample->row, 1))
                n_cells += block->type->n_keys;
    }
    return n_cells;
}

/* The next device from `from` on that the row has, or the number of devices. */
static size_t next_listed(const struct block *block, size_t row, size_t from)
{
    while (from < block->n_devices && !any_row_set(block->devices[from].listed, row, 1))
        from++;
    return from;
}

static bool blocks_agree(const struct block *a, size_t a_row, const struct block *b, size_t b_row)
{
    size_t n_keys = a->type->n_keys;
    if (n_keys != b->type->n_keys || !text_equal(a->type->name, b->type->name))
        return true;
    for (size_t i = next_listed(a, a_row, 0), j = next_listed(b, b_row, 0);
         i < a->n_devices && j < b->n_devices && text_equal(a->devices[i].name, b->devices[j].name);
         i = next_listed(a, a_row, i + 1), j = next_listed(b, b_row, j + 1))
        for (size_t x = i * n_keys, y = j * n_keys; x < (i + 1) * n_keys; x++, y++)
            if (block_value(a, x, a_row) != block_value(b, y, b_row) &&
                block_presence(a, x, a_row) && block_presence(b, y, b_row))
                return false;
    return true;
}

bool kept_samples_agree(const struct kept_sample *a, const struct kept_sample *b)
{
    if (a->n_marks != b->n_marks)
        return false;
    for (size_t i = 0; i < a->chunk->blocks.count; i++)
        for (size_t j = 0; j < b->chunk->blocks.count; j++)
            if (!blocks_agree(&a->chunk->blocks.items[i], a->row, &b->chunk->blocks.items[j],
                              b->row))
                return false;
    return true;
}
