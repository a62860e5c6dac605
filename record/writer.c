#include "record/writer.h"

#include <errno.h>
#include <msgpack.h>
#include <stdlib.h>
#include <string.h>

#include "record/cells.h"
#include "record/frame.h"

/* What a reader knows of one type by now. */
struct slot {
    const struct rec_rows *rows;
    const struct rec_type *type;
    bool devices_written;
    unsigned revision;
    size_t n_cells;
    ARRAY(uint64_t) values;
    ARRAY(uint8_t) present;
};

struct rec_writer {
    msgpack_packer packer;
    ARRAY(uint8_t) out, values, last_jobs;
    ARRAY(struct slot) slots;
    size_t frame_start;
    unsigned since_header;
    uint64_t sequence;
    int failure; /* sticky, so that packing needs one check at its end */
};

static int append(void *context, const char *data, size_t size)
{
    struct rec_writer *writer = context;
    if (!ARRAY_RESERVE(writer->out, writer->out.count + size))
        return writer->failure = -ENOMEM;
    if (size)
        memcpy(writer->out.items + writer->out.count, data, size);
    writer->out.count += size;
    return 0;
}

struct rec_writer *rec_writer_new(void)
{
    struct rec_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    msgpack_packer_init(&writer->packer, writer, append);
    rec_writer_restart(writer);
    return writer;
}

void rec_writer_free(struct rec_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < writer->slots.capacity; i++) {
        free(writer->slots.items[i].values.items);
        free(writer->slots.items[i].present.items);
    }
    free(writer->slots.items);
    free(writer->out.items);
    free(writer->values.items);
    free(writer->last_jobs.items);
    free(writer);
}

void rec_writer_restart(struct rec_writer *writer)
{
    writer->since_header = SAMPLES_PER_HEADER;
}

static msgpack_packer *open_frame(struct rec_writer *writer, enum frame_kind kind, size_t n_fields)
{
    static const char prefix[FRAME_PREFIX];
    writer->frame_start = writer->out.count;
    append(writer, prefix, sizeof prefix);
    msgpack_pack_array(&writer->packer, 1 + n_fields);
    msgpack_pack_unsigned_int(&writer->packer, kind);
    return &writer->packer;
}

static void close_frame(struct rec_writer *writer)
{
    if (writer->failure)
        return;
    size_t body_size = writer->out.count - writer->frame_start - FRAME_PREFIX;
    if (body_size > FRAME_MAX_BODY)
        writer->failure = -E2BIG;
    else
        frame_seal(writer->out.items + writer->frame_start, body_size);
}

static void pack_text(msgpack_packer *packer, const char *text)
{
    size_t length = strlen(text);
    msgpack_pack_str(packer, length);
    msgpack_pack_str_body(packer, text, length);
}

static void pack_facts(msgpack_packer *packer, struct rec_facts facts)
{
    msgpack_pack_map(packer, facts.count);
    for (size_t i = 0; i < facts.count; i++) {
        pack_text(packer, facts.items[i].name);
        pack_text(packer, facts.items[i].value);
    }
}

static void write_header(struct rec_writer *writer, const struct rec_header *header)
{
    msgpack_packer *packer = open_frame(writer, FRAME_HEADER, 7);
    msgpack_pack_unsigned_int(packer, FORMAT_MAJOR);
    msgpack_pack_unsigned_int(packer, FORMAT_MINOR);
    msgpack_pack_uint64(packer, writer->sequence);
    pack_text(packer, header->host);
    pack_text(packer, header->boot_id);
    msgpack_pack_int64(packer, header->interval);
    pack_facts(packer, header->facts);
    close_frame(writer);
}

/* Fields at the end that hold their default are left out. */
static void pack_key(msgpack_packer *packer, const struct rec_key *key)
{
    size_t n_fields = key->facts.count   ? 6
                      : key->width != 64 ? 5
                      : key->scale != 1  ? 4
                      : *key->unit       ? 3
                                         : 2;
    msgpack_pack_array(packer, n_fields);
    pack_text(packer, key->name);
    msgpack_pack_unsigned_int(packer, key->kind);
    if (n_fields > 2)
        pack_text(packer, key->unit);
    if (n_fields > 3)
        msgpack_pack_uint64(packer, key->scale);
    if (n_fields > 4)
        msgpack_pack_unsigned_int(packer, key->width);
    if (n_fields > 5)
        pack_facts(packer, key->facts);
}

static void write_schema(struct rec_writer *writer, size_t index, const struct rec_type *type)
{
    if (type->n_keys > REC_MAX_KEYS)
        writer->failure = -E2BIG;
    msgpack_packer *packer = open_frame(writer, FRAME_SCHEMA, 4);
    msgpack_pack_uint64(packer, index);
    pack_text(packer, type->name);
    msgpack_pack_array(packer, type->n_keys);
    for (size_t i = 0; i < type->n_keys; i++)
        pack_key(packer, &type->keys[i]);
    pack_facts(packer, type->facts);
    close_frame(writer);
}

static struct cells state_of(const struct slot *slot)
{
    return (struct cells){slot->values.items, slot->present.items, slot->n_cells,
                          slot->type->n_keys};
}

static void write_devices(struct rec_writer *writer, size_t index, const struct rec_rows *rows)
{
    struct slot *slot = &writer->slots.items[index];
    size_t n_cells = rec_rows_cells(rows);
    if (slot->devices_written && slot->revision == rows->revision && slot->n_cells == n_cells)
        return;
    if (!ARRAY_RESERVE(slot->values, n_cells) || !ARRAY_RESERVE(slot->present, n_cells)) {
        writer->failure = -ENOMEM;
        return;
    }
    slot->devices_written = true;
    slot->revision = rows->revision;
    slot->n_cells = n_cells;
    cells_reset(state_of(slot));

    msgpack_packer *packer = open_frame(writer, FRAME_DEVICES, 3);
    msgpack_pack_uint64(packer, writer->sequence++);
    msgpack_pack_uint64(packer, index);
    msgpack_pack_array(packer, rows->devices.count);
    for (size_t i = 0; i < rows->devices.count; i++)
        pack_text(packer, rows->devices.items[i]);
    close_frame(writer);
}

static bool types_changed(const struct rec_writer *writer, const struct rec_sample *sample)
{
    if (writer->slots.count != sample->n_tables)
        return true;
    for (size_t i = 0; i < sample->n_tables; i++)
        if (writer->slots.items[i].rows != sample->tables[i] ||
            writer->slots.items[i].type != sample->tables[i]->type)
            return true;
    return false;
}

static void write_preamble(struct rec_writer *writer, const struct rec_sample *sample)
{
    write_header(writer, sample->header);
    for (size_t i = 0; i < sample->n_tables; i++) {
        struct slot *slot = &writer->slots.items[i];
        slot->rows = sample->tables[i];
        slot->type = slot->rows->type;
        slot->devices_written = false;
        write_schema(writer, i, slot->type);
    }
    writer->slots.count = sample->n_tables;
    writer->last_jobs.count = 0;
    writer->since_header = 0;
}

/* Writes the jobs' facts if they differ from the last ones written. */
static void write_jobs(struct rec_writer *writer, const struct rec_sample *sample)
{
    size_t n_described = 0;
    for (size_t i = 0; i < sample->n_jobs; i++)
        n_described += sample->jobs[i].facts.count != 0;
    if (!n_described && !writer->last_jobs.count)
        return;
    msgpack_packer *packer = open_frame(writer, FRAME_JOBS, 1);
    msgpack_pack_map(packer, n_described);
    for (size_t i = 0; i < sample->n_jobs; i++) {
        if (!sample->jobs[i].facts.count)
            continue;
        pack_text(packer, sample->jobs[i].id);
        pack_facts(packer, sample->jobs[i].facts);
    }
    close_frame(writer);
    size_t size = writer->out.count - writer->frame_start;
    if (writer->failure)
        return;
    const uint8_t *frame = writer->out.items + writer->frame_start;
    if (size == writer->last_jobs.count && memcmp(frame, writer->last_jobs.items, size) == 0) {
        writer->out.count = writer->frame_start;
    } else if (ARRAY_RESERVE(writer->last_jobs, size)) {
        memcpy(writer->last_jobs.items, frame, size);
        writer->last_jobs.count = size;
    } else {
        writer->failure = -ENOMEM;
    }
}

/* Each type's section goes behind its length, so that a reader can pass over it. */
static void encode_section(struct rec_writer *writer, const struct slot *slot)
{
    const struct rec_rows *rows = slot->rows;
    uint8_t *at = writer->values.items + writer->values.count, *section = at + VARINT_MAX;
    size_t size = 0;
    if (rows->read) {
        struct cells now = {rows->values.items, rows->present.items, slot->n_cells,
                            slot->type->n_keys};
        size = (size_t)(cells_encode(state_of(slot), now, section) - section);
    }
    at = varint_put(at, size);
    memmove(at, section, size);
    writer->values.count = (size_t)(at + size - writer->values.items);
}

static void write_sample(struct rec_writer *writer, const struct rec_sample *sample)
{
    /* Room for any values, or the buffer would grow whenever they took a byte more than before. */
    size_t room = 0;
    for (size_t i = 0; i < sample->n_tables; i++)
        room += VARINT_MAX +
                (sample->tables[i]->read ? cells_bound(writer->slots.items[i].n_cells) : 0);
    if (!ARRAY_RESERVE(writer->values, room))
        writer->failure = -ENOMEM;
    writer->values.count = 0;
    for (size_t i = 0; i < sample->n_tables && !writer->failure; i++)
        encode_section(writer, &writer->slots.items[i]);

    msgpack_packer *packer = open_frame(writer, FRAME_SAMPLE, 6);
    msgpack_pack_uint64(packer, writer->sequence++);
    msgpack_pack_int64(packer, sample->wall);
    msgpack_pack_int64(packer, sample->monotonic);
    msgpack_pack_array(packer, sample->n_jobs);
    for (size_t i = 0; i < sample->n_jobs; i++)
        pack_text(packer, sample->jobs[i].id);
    msgpack_pack_array(packer, sample->n_marks);
    for (size_t i = 0; i < sample->n_marks; i++) {
        msgpack_pack_array(packer, 3);
        pack_text(packer, sample->marks[i].kind);
        pack_text(packer, sample->marks[i].subject);
        pack_text(packer, sample->marks[i].text);
    }
    msgpack_pack_bin(packer, writer->values.count);
    msgpack_pack_bin_body(packer, writer->values.items, writer->values.count);
    close_frame(writer);
}

int rec_writer_encode(struct rec_writer *writer, const struct rec_sample *sample,
                      const void **bytes, size_t *size)
{
    if (sample->n_tables > REC_MAX_TYPES || sample->n_jobs > REC_MAX_JOBS)
        return -E2BIG;
    if (!ARRAY_RESERVE(writer->slots, sample->n_tables))
        return -ENOMEM;
    writer->failure = 0;
    writer->out.count = 0;
    if (writer->since_header >= SAMPLES_PER_HEADER || types_changed(writer, sample))
        write_preamble(writer, sample);
    for (size_t i = 0; i < sample->n_tables; i++)
        if (sample->tables[i]->read)
            write_devices(writer, i, sample->tables[i]);
    write_jobs(writer, sample);
    write_sample(writer, sample);
    if (writer->failure) {
        rec_writer_restart(writer);
        return writer->failure;
    }
    writer->since_header++;
    *bytes = writer->out.items;
    *size = writer->out.count;
    return 0;
}
