/* The frames that list devices and jobs, and a partial sample's own tables. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "record/parser_state.h"

/* So many items of the earlier list, from `first` on, are in the new one too. */
struct kept_run {
    size_t first, count;
};

/* False if the next item is something else. Runs follow the earlier list's order. */
static bool read_run(const struct rec_parser *parser, struct unpack *unpack, struct fields *list,
                     struct kept_run *run)
{
    const msgpack_object *next = list->next;
    if (!parser->is_version_2 || next->type != MSGPACK_OBJECT_ARRAY || !next->via.array.size ||
        next->via.array.ptr->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return false;
    struct fields fields = unpack_array(unpack, list, SIZE_MAX);
    size_t reached = run->first + run->count;
    run->first = unpack_number(unpack, &fields, REC_MAX_DEVICES);
    run->count = unpack_number(unpack, &fields, REC_MAX_DEVICES);
    unpack_require(unpack, run->first >= reached);
    return true;
}

static void take_result(struct unpack *unpack, int result)
{
    if (result < 0 && !unpack->failure)
        unpack->failure = result == -ENOMEM ? result : -EBADMSG;
}

static void add_named_device(struct unpack *unpack, struct fields *names, struct rec_rows *rows)
{
    const char *name = unpack_text(unpack, names, REC_MAX_NAME);
    take_result(unpack, rec_rows_add_zeros(rows, name));
}

static void end_devices(struct rec_parser *parser, struct rec_rows *rows)
{
    rec_rows_end(rows);
    rows->revision = ++parser->revision;
}

void parser_read_devices(struct rec_parser *parser, struct unpack *unpack, struct fields devices,
                         struct slot *slot)
{
    struct rec_rows rows = {.type = slot->rows.type};
    struct kept_run run = {0};
    while (devices.left && !unpack->failure) {
        if (!read_run(parser, unpack, &devices, &run)) {
            add_named_device(unpack, &devices, &rows);
            continue;
        }
        if (!(parser->needs & REC_NEEDS_VALUES))
            continue; /* such a parser's saved state has no devices */
        parser_catch_up(parser, slot);
        unpack_require(unpack, run.first + run.count <= slot->rows.devices.count);
        for (size_t i = 0; i < run.count && !unpack->failure; i++)
            take_result(unpack, rec_rows_add_copy(&rows, &slot->rows, run.first + i));
    }
    rec_rows_free(&slot->rows);
    slot->rows = rows;
    end_devices(parser, &slot->rows);
    slot->n_pending = 0;
    slot->has_devices = true;
    slot->broken &= run.first + run.count > 0;
}

struct rec_job parser_read_job(struct unpack *unpack, struct fields *fields)
{
    const char *id = unpack_text(unpack, fields, REC_MAX_NAME);
    return (struct rec_job){id, unpack_facts(unpack, fields)};
}

static void add_job(struct unpack *unpack, struct job_list *jobs, struct rec_job job)
{
    unpack_require(unpack, jobs->count < REC_MAX_JOBS);
    if (!unpack->failure && !ARRAY_PUSH(*jobs, job))
        unpack->failure = -ENOMEM;
}

/* After damage a run may give other jobs than it means, but each has its own id and facts. */
void parser_read_jobs(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    struct job_list earlier = parser->described, *jobs = &parser->described;
    struct kept_run run = {0};
    *jobs = parser->described_by_id;
    parser->described_by_id = earlier;
    jobs->count = parser->described_by_id.count = 0;
    unpack->arena = &parser->jobs_memory;
    if (!parser->is_version_2)
        arena_reset(&parser->jobs_memory);
    struct fields list =
        parser->is_version_2 ? unpack_array(unpack, fields, SIZE_MAX) : unpack_map(unpack, fields);
    while (list.left && !unpack->failure) {
        if (read_run(parser, unpack, &list, &run)) {
            for (size_t i = run.first; i < run.first + run.count && i < earlier.count; i++)
                add_job(unpack, jobs, earlier.items[i]);
        } else if (parser->is_version_2) {
            struct fields pair = unpack_array(unpack, &list, SIZE_MAX);
            add_job(unpack, jobs, parser_read_job(unpack, &pair));
        } else {
            add_job(unpack, jobs, parser_read_job(unpack, &list));
        }
    }
    if (unpack->failure)
        jobs->count = 0;
}

static void read_own_table(struct rec_parser *parser, struct unpack *unpack, struct fields *fields,
                           struct slot *slot)
{
    struct rec_rows *rows = &slot->own;
    struct fields names = unpack_array(unpack, fields, REC_MAX_DEVICES);
    msgpack_object_bin section = unpack_bin(unpack, fields);
    rows->type = slot->rows.type;
    rec_rows_begin(rows);
    while (names.left && !unpack->failure)
        add_named_device(unpack, &names, rows);
    end_devices(parser, rows);
    rows->read = false;
    if (!unpack->failure)
        unpack_require(unpack, cells_decode(rec_rows_as_cells(rows), (const uint8_t *)section.ptr,
                                            section.size));
}

void parser_read_own_tables(struct rec_parser *parser, struct unpack *unpack, struct fields tables)
{
    size_t n_tables = parser->tables.count;
    struct rec_rows **mixed =
        arena_copy(unpack->arena, parser->tables.items, n_tables, sizeof(struct rec_rows *));
    if (!mixed) {
        unpack->failure = -ENOMEM;
        return;
    }
    for (size_t least = 0; tables.left && !unpack->failure;) {
        struct fields fields = unpack_array(unpack, &tables, SIZE_MAX);
        size_t index = unpack_number(unpack, &fields, REC_MAX_TYPES);
        unpack_require(unpack, index >= least && index < n_tables);
        if (unpack->failure)
            return;
        least = index + 1;
        read_own_table(parser, unpack, &fields, slot_at(parser, index));
        mixed[index] = &slot_at(parser, index)->own;
    }
    parser->sample.tables = mixed;
}
