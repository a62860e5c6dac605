#include "reader/input/fragment.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"

/* The latest shape of one of the input's tables. */
struct fragment_slot {
    const struct shape *shape;
    unsigned generation, revision;
};

bool header_is_tacc(const struct rec_header *header)
{
    const char *format = rec_fact(header->facts, "format");
    return format && text_equal(format, "tacc_stats");
}

static bool same_devices(const struct shape *shape, const struct rec_rows *rows)
{
    if (shape->n_devices != rows->devices.count)
        return false;
    for (size_t i = 0; i < shape->n_devices; i++)
        if (!text_equal(shape->devices[i], rows->devices.items[i]))
            return false;
    return true;
}

static const struct shape *shape_of(struct fragment *fragment, struct fragment_slot *slot,
                                    const struct input *input, const struct rec_rows *rows)
{
    const struct shape *old = slot->shape;
    bool same_header = old && slot->generation == input->generation;
    if (same_header && slot->revision == rows->revision)
        return old;
    slot->generation = input->generation;
    slot->revision = rows->revision;
    bool same_type = same_header || (old && rec_type_equal(old->type, rows->type));
    if (same_type && same_devices(old, rows))
        return old;

    struct arena *memory = &fragment->memory;
    struct shape *shape = arena_alloc(memory, 1, sizeof *shape);
    const char **devices = arena_alloc(memory, rows->devices.count, sizeof *devices);
    if (!shape || !devices)
        return NULL;
    for (size_t i = 0; i < rows->devices.count; i++)
        if (!(devices[i] = arena_strdup(memory, rows->devices.items[i])))
            return NULL;
    *shape = (struct shape){same_type ? old->type : rec_type_copy(memory, rows->type), devices,
                            rows->devices.count, header_is_tacc(input->sample->header)};
    return slot->shape = shape->type ? shape : NULL;
}

static bool keep_blocks(struct fragment *fragment, const struct input *input,
                        struct kept_sample *kept)
{
    const struct rec_sample *sample = input->sample;
    struct arena *memory = &fragment->memory;
    size_t n_read = 0;
    for (size_t i = 0; i < sample->n_tables; i++)
        n_read += sample->tables[i]->read;
    struct block *blocks = arena_alloc(memory, n_read, sizeof *blocks);
    if (!blocks || !ARRAY_RESERVE(fragment->slots, sample->n_tables))
        return false;
    kept->blocks = blocks;
    for (size_t i = 0; i < sample->n_tables; i++) {
        const struct rec_rows *rows = sample->tables[i];
        size_t n_cells = rows->read ? rec_rows_cells(rows) : 0;
        if (!n_cells)
            continue;
        struct block *block = &blocks[kept->n_blocks++];
        block->shape = shape_of(fragment, &fragment->slots.items[i], input, rows);
        block->values = arena_copy(memory, rows->values.items, n_cells, sizeof *block->values);
        if (!block->shape || !block->values)
            return false;
        if ((memchr(rows->present.items, 0, n_cells) ||
             memchr(rows->present.items, REC_AFTER_UNKNOWN, n_cells)) &&
            !(block->present = arena_copy(memory, rows->present.items, n_cells, 1)))
            return false;
    }
    return true;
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

static bool keep_incomplete_type(struct fragment *fragment, const struct rec_type *type)
{
    bool says_missing = false;
    for (size_t i = 0; i < type->facts.count; i++)
        says_missing |= text_starts(type->facts.items[i].name, "missing");
    if (!says_missing)
        return true;
    for (size_t i = 0; i < fragment->incomplete_types.count; i++)
        if (text_equal(fragment->incomplete_types.items[i]->name, type->name))
            return true;
    const struct rec_type *copy = rec_type_copy(&fragment->memory, type);
    return copy && ARRAY_PUSH(fragment->incomplete_types, copy);
}

int fragment_add_bare(struct fragment *fragment, const struct input *input, const char *job)
{
    const struct rec_sample *sample = input->sample;
    struct kept_sample kept = {.at = input->at};
    for (size_t i = 0; i < sample->n_jobs; i++)
        kept.has_other_jobs |= !text_equal(sample->jobs[i].id, job);
    for (size_t i = 0; fragment->generation != input->generation && i < sample->n_tables; i++)
        if (!keep_incomplete_type(fragment, sample->tables[i]->type))
            return -ENOMEM;
    fragment->generation = input->generation;
    if ((sample->n_marks && !keep_marks(&fragment->memory, sample, &kept)) ||
        !ARRAY_PUSH(fragment->samples, kept) || fragment->problems.out_of_memory)
        return -ENOMEM;
    return 0;
}

int fragment_add(struct fragment *fragment, const struct input *input, const char *job)
{
    if (fragment_add_bare(fragment, input, job) < 0)
        return -ENOMEM;
    if (keep_blocks(fragment, input, &fragment->samples.items[fragment->samples.count - 1]))
        return 0;
    fragment->samples.count--;
    return -ENOMEM;
}

void fragment_free(struct fragment *fragment)
{
    if (!fragment)
        return;
    free(fragment->samples.items);
    free(fragment->incomplete_types.items);
    free(fragment->slots.items);
    problems_free(&fragment->problems);
    arena_free(&fragment->memory);
    packed_close(fragment->file);
    free(fragment);
}

size_t kept_sample_size(const struct kept_sample *sample)
{
    size_t n_cells = 0;
    for (size_t i = 0; i < sample->n_blocks; i++)
        n_cells += sample->blocks[i].shape->n_devices * sample->blocks[i].shape->type->n_keys;
    return n_cells;
}

static bool blocks_agree(const struct block *a, size_t a_row, const struct block *b, size_t b_row)
{
    if (a->shape->n_devices != b->shape->n_devices ||
        a->shape->type->n_keys != b->shape->type->n_keys ||
        !text_equal(a->shape->type->name, b->shape->type->name))
        return true;
    for (size_t i = 0, n_cells = a->shape->n_devices * a->shape->type->n_keys; i < n_cells; i++)
        if (block_value(a, i, a_row) != block_value(b, i, b_row) && block_presence(a, i, a_row) &&
            block_presence(b, i, b_row))
            return false;
    return true;
}

bool kept_samples_agree(const struct kept_sample *a, const struct kept_sample *b)
{
    if (a->n_marks != b->n_marks)
        return false;
    for (size_t i = 0; i < a->n_blocks; i++)
        for (size_t j = 0; j < b->n_blocks; j++)
            if (!blocks_agree(&a->blocks[i], a->row, &b->blocks[j], b->row))
                return false;
    return true;
}
