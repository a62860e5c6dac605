#include "record/parser_state.h"

#include <errno.h>

#include "record/bytes.h"

enum {
    N_FLAGS = 8
};

static void list_flags(struct rec_parser *parser, bool **flags)
{
    bool *all[N_FLAGS] = {&parser->damage.is_open, &parser->damage.is_cut, &parser->has_header,
                          &parser->in_step,        &parser->owes_sample,   &parser->has_samples,
                          &parser->met_newer,      &parser->gave_up};
    memcpy(flags, all, sizeof all);
}

/* Each value is given against that of the device before. An absent one is still built upon. */
static void put_cells(struct byte_writer *out, const struct rec_rows *rows)
{
    size_t n_keys = rows->type->n_keys, count = rec_rows_cells(rows), n_absent = 0;
    const uint64_t *values = rows->values.items;
    put_varint(out, rows->devices.count);
    for (size_t i = 0; i < rows->devices.count; i++)
        put_string(out, rows->devices.items[i]);
    if (!ARRAY_RESERVE(out->bytes, out->bytes.count + count * VARINT_MAX)) {
        out->out_of_memory = true;
        return;
    }
    uint8_t *at = out->bytes.items + out->bytes.count;
    for (size_t i = 0; i < count; i++) {
        at = varint_put(at, zigzag(values[i] - (i < n_keys ? 0 : values[i - n_keys])));
        n_absent += !rows->present.items[i];
    }
    out->bytes.count = (size_t)(at - out->bytes.items);
    put_varint(out, n_absent);
    for (size_t i = 0; n_absent && i < count; i++)
        if (!rows->present.items[i])
            put_varint(out, i);
}

static void get_cells(struct byte_reader *in, struct slot *slot)
{
    for (size_t left = get_varint(in, REC_MAX_DEVICES); left && !in->failure; left--) {
        const char *name = get_string(in, REC_MAX_NAME);
        struct rec_row row;
        int result = rec_rows_add(&slot->rows, name, strlen(name), &row);
        if (result < 0)
            in->failure = result == -ENOMEM ? result : -EBADMSG;
    }
    if (in->failure)
        return;
    struct cells cells = rec_rows_as_cells(&slot->rows);
    cells_reset(cells);
    for (size_t i = 0; i < cells.count; i++)
        cells.values[i] = unzigzag(get_varint(in, UINT64_MAX)) +
                          (i < cells.n_keys ? 0 : cells.values[i - cells.n_keys]);
    for (size_t left = get_varint(in, cells.count); left && !in->failure; left--)
        cells.present[get_varint(in, cells.count - 1)] = 0;
}

uint64_t rec_parser_save(struct rec_parser *parser, struct byte_writer *out)
{
    bool *flags[N_FLAGS];
    list_flags(parser, flags);
    put_varint(out, parser->needs);
    for (size_t i = 0; i < N_FLAGS; i++)
        put_varint(out, *flags[i]);
    put_varint(out, parser->offset);
    put_varint(out, parser->header_offset);
    put_varint(out, parser->searched);
    put_varint(out, parser->damage.start);
    put_varint(out, parser->sequence);
    const struct rec_header none = {"", "", .interval = parser->header.interval};
    put_header(out, parser->has_header ? &parser->header : &none);
    put_varint(out, parser->described.count);
    for (size_t i = 0; i < parser->described.count; i++) {
        put_string(out, parser->described.items[i].id);
        put_fact_list(out, parser->described.items[i].facts);
    }
    put_varint(out, parser->tables.count);
    for (size_t i = 0; i < parser->tables.count; i++) {
        struct slot *slot = slot_at(parser, i);
        parser_catch_up(parser, slot);
        put_varint(out, slot->rows.type->n_keys);
        put_varint(out, slot->has_devices + 2U * slot->broken);
        if (parser->needs & REC_NEEDS_VALUES) {
            put_type(out, slot->rows.type);
            put_cells(out, &slot->rows);
        }
    }
    put_varint(out, parser->is_version_2);
    return parser->offset;
}

static void get_slot(struct rec_parser *parser, struct byte_reader *in)
{
    struct rec_type *type = arena_alloc(in->memory, 1, sizeof *type);
    struct slot *slot = type ? parser_add_slot(parser, type) : NULL;
    if (!slot) {
        in->failure = -ENOMEM;
        return;
    }
    *type = (struct rec_type){.name = "", .n_keys = get_varint(in, REC_MAX_KEYS)};
    uint64_t flags = get_varint(in, 3);
    slot->has_devices = flags & 1;
    slot->broken = flags & 2;
    if (parser->needs & REC_NEEDS_VALUES) {
        get_type(in, type);
        get_cells(in, slot);
    }
    slot->rows.revision = ++parser->revision;
}

int rec_parser_restore(struct rec_parser *parser, const void *state, size_t size)
{
    const uint8_t *copy = arena_copy(&parser->header_memory, state, size, 1);
    if (!copy)
        return -ENOMEM;
    struct byte_reader in = {copy, copy + size, &parser->header_memory, 0};
    bool *flags[N_FLAGS];
    list_flags(parser, flags);
    require(&in, get_varint(&in, UINT64_MAX) == parser->needs);
    for (size_t i = 0; i < N_FLAGS; i++)
        *flags[i] = get_varint(&in, 1);
    require(&in, get_varint(&in, UINT64_MAX) == parser->offset);
    parser->header_offset = get_varint(&in, parser->offset);
    parser->searched = get_varint(&in, INT64_MAX);
    parser->damage.start = get_varint(&in, parser->offset);
    parser->sequence = get_varint(&in, UINT64_MAX);
    get_header(&in, &parser->header);
    for (size_t left = get_varint(&in, REC_MAX_JOBS); left && !in.failure; left--) {
        struct rec_job job = {.id = get_string(&in, REC_MAX_NAME)};
        job.facts = get_fact_list(&in);
        if (!ARRAY_PUSH(parser->described, job))
            in.failure = -ENOMEM;
    }
    for (size_t left = get_varint(&in, REC_MAX_TYPES); left && !in.failure; left--)
        get_slot(parser, &in);
    parser->is_version_2 = get_varint(&in, 1);
    parser->generation = 1;
    return in.failure;
}
