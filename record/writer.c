#include "record/writer.h"

#include <errno.h>
#include <msgpack.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "record/cells.h"
#include "record/frame.h"

/* What a reader knows of one type by now. */
struct slot {
    const struct rec_rows *rows;
    const struct rec_type *type;
    bool devices_written;
    unsigned revision;
    size_t n_cells;
    struct rec_rows known; /* with the names of its devices only in version 2 */
    bool is_own;           /* the partial sample at hand lists devices of its own */
};

/* In a new list: so many items of the earlier one from `first` on, or if none, a new item. */
struct list_item {
    size_t first, count;
};

struct rec_writer {
    msgpack_packer packer;
    ARRAY(uint8_t) out, values, last_jobs;
    ARRAY(uint64_t) zeros; /* with `present`, what a partial sample's own table is coded against */
    ARRAY(uint8_t) present;
    ARRAY(struct slot) slots;
    size_t frame_start;
    unsigned since_header, partial_since_header;
    bool is_version_2;
    ARRAY(struct list_item) list;    /* that is being written */
    ARRAY(struct rec_job) described; /* in version 2, by the last jobs frame */
    struct arena jobs_memory;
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
    for (size_t i = 0; i < writer->slots.capacity; i++)
        rec_rows_free(&writer->slots.items[i].known);
    free(writer->list.items);
    free(writer->described.items);
    arena_free(&writer->jobs_memory);
    free(writer->slots.items);
    free(writer->out.items);
    free(writer->values.items);
    free(writer->last_jobs.items);
    free(writer->zeros.items);
    free(writer->present.items);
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
    msgpack_pack_unsigned_int(packer, writer->is_version_2 ? 2 : 1);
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
    return (struct cells){slot->known.values.items, slot->known.present.items, slot->n_cells,
                          slot->type->n_keys};
}

/* ---- Version 2's lists, which refer to what has stayed of the earlier list ---- */

typedef bool same_item_fn(const void *earlier, size_t at, const void *now, size_t index);

static bool is_same_device(const void *earlier, size_t at, const void *now, size_t index)
{
    return text_equal(((char *const *)earlier)[at], ((char *const *)now)[index]);
}

static bool is_same_job(const void *earlier, size_t at, const void *now, size_t index)
{
    return rec_job_equal((const struct rec_job *)earlier + at, (const struct rec_job *)now + index);
}

/* Fills writer->list, and returns whether anything has changed. */
static bool compare_lists(struct rec_writer *writer, const void *earlier, size_t n_earlier,
                          const void *now, size_t count, same_item_fn *is_same)
{
    size_t next = 0, n_kept = 0;
    writer->list.count = 0;
    for (size_t i = 0; i < count && !writer->failure; i++) {
        size_t at = next, n_items = writer->list.count;
        while (at < n_earlier && !is_same(earlier, at, now, i))
            at++;
        bool is_kept = at < n_earlier;
        if (is_kept && at == next && n_items && writer->list.items[n_items - 1].count)
            writer->list.items[n_items - 1].count++;
        else if (!ARRAY_PUSH(writer->list, (struct list_item){is_kept ? at : i, is_kept}))
            writer->failure = -ENOMEM;
        next = is_kept ? at + 1 : next;
        n_kept += is_kept;
    }
    return !writer->failure && (n_kept < count || n_kept < n_earlier);
}

static void pack_run(msgpack_packer *packer, struct list_item run)
{
    msgpack_pack_array(packer, 2);
    msgpack_pack_uint64(packer, run.first);
    msgpack_pack_uint64(packer, run.count);
}

static void pack_job(msgpack_packer *packer, const struct rec_job *job)
{
    msgpack_pack_array(packer, 2);
    pack_text(packer, job->id);
    pack_facts(packer, job->facts);
}

static msgpack_packer *open_devices(struct rec_writer *writer, size_t index, size_t n_items)
{
    msgpack_packer *packer = open_frame(writer, FRAME_DEVICES, 3);
    msgpack_pack_uint64(packer, writer->sequence++);
    msgpack_pack_uint64(packer, index);
    msgpack_pack_array(packer, n_items);
    return packer;
}

static bool devices_differ(struct rec_writer *writer, const struct slot *slot,
                           const struct rec_rows *rows)
{
    return compare_lists(writer, slot->known.devices.items,
                         slot->devices_written ? slot->known.devices.count : 0, rows->devices.items,
                         rows->devices.count, is_same_device) ||
           !slot->devices_written;
}

static void write_changed_devices(struct rec_writer *writer, size_t index,
                                  const struct rec_rows *rows)
{
    struct slot *slot = &writer->slots.items[index];
    if (!devices_differ(writer, slot, rows))
        return;
    struct rec_rows known = {.type = rows->type};
    int result = 0;
    msgpack_packer *packer = open_devices(writer, index, writer->list.count);
    for (size_t i = 0; i < writer->list.count && !result; i++) {
        struct list_item item = writer->list.items[i];
        if (item.count) {
            pack_run(packer, item);
        } else {
            pack_text(packer, rows->devices.items[item.first]);
            result = rec_rows_add_zeros(&known, rows->devices.items[item.first]);
        }
        for (size_t j = 0; j < item.count && !result; j++)
            result = rec_rows_add_copy(&known, &slot->known, item.first + j);
    }
    if (result < 0)
        writer->failure = result;
    close_frame(writer);
    rec_rows_free(&slot->known);
    slot->known = known;
    slot->n_cells = rec_rows_cells(&known);
    slot->devices_written = true;
}

/* The copies of jobs that have changed or gone stay in the arena until the next header. */
static void write_changed_jobs(struct rec_writer *writer, const struct rec_sample *sample)
{
    size_t n_earlier = writer->described.count;
    if (!compare_lists(writer, writer->described.items, n_earlier, sample->jobs, sample->n_jobs,
                       is_same_job))
        return;
    if (!ARRAY_RESERVE(writer->described, n_earlier + sample->n_jobs)) {
        writer->failure = -ENOMEM;
        return;
    }
    struct rec_job *earlier = writer->described.items, *next = earlier + n_earlier;
    msgpack_packer *packer = open_frame(writer, FRAME_JOBS, 1);
    msgpack_pack_array(packer, writer->list.count);
    for (size_t i = 0; i < writer->list.count; i++) {
        struct list_item item = writer->list.items[i];
        if (item.count) {
            pack_run(packer, item);
            next = mempcpy(next, earlier + item.first, item.count * sizeof *next);
            continue;
        }
        const struct rec_job *job = &sample->jobs[item.first];
        pack_job(packer, job);
        if (!(next->id = arena_strdup(&writer->jobs_memory, job->id)) ||
            !rec_facts_copy(&writer->jobs_memory, job->facts, &next->facts))
            writer->failure = -ENOMEM;
        next++;
    }
    close_frame(writer);
    memmove(earlier, earlier + n_earlier, sample->n_jobs * sizeof *earlier);
    writer->described.count = sample->n_jobs;
}

/* ---- Samples ---- */

static void write_devices(struct rec_writer *writer, size_t index, const struct rec_rows *rows)
{
    struct slot *slot = &writer->slots.items[index];
    size_t n_cells = rec_rows_cells(rows);
    if (slot->devices_written && slot->revision == rows->revision && slot->n_cells == n_cells)
        return;
    if (!ARRAY_RESERVE(slot->known.values, n_cells) ||
        !ARRAY_RESERVE(slot->known.present, n_cells)) {
        writer->failure = -ENOMEM;
        return;
    }
    slot->devices_written = true;
    slot->revision = rows->revision;
    slot->n_cells = n_cells;
    cells_reset(state_of(slot));

    msgpack_packer *packer = open_devices(writer, index, rows->devices.count);
    for (size_t i = 0; i < rows->devices.count; i++)
        pack_text(packer, rows->devices.items[i]);
    close_frame(writer);
}

static bool types_changed(const struct rec_writer *writer, const struct rec_sample *sample)
{
    if (writer->slots.count != sample->n_tables)
        return true;
    for (size_t i = 0; i < sample->n_tables; i++)
        if ((!writer->is_version_2 && writer->slots.items[i].rows != sample->tables[i]) ||
            writer->slots.items[i].type != sample->tables[i]->type)
            return true;
    return false;
}

static void write_preamble(struct rec_writer *writer, const struct rec_sample *sample)
{
    writer->is_version_2 = sample->is_partial || writer->partial_since_header;
    write_header(writer, sample->header);
    for (size_t i = 0; i < sample->n_tables; i++) {
        struct slot *slot = &writer->slots.items[i];
        slot->rows = sample->tables[i];
        slot->type = slot->rows->type;
        slot->devices_written = false;
        write_schema(writer, i, slot->type);
    }
    writer->slots.count = sample->n_tables;
    writer->last_jobs.count = writer->described.count = 0;
    arena_reset(&writer->jobs_memory);
    writer->since_header = writer->partial_since_header = 0;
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
static void encode_section(struct rec_writer *writer, const struct slot *slot,
                           const struct rec_rows *rows)
{
    uint8_t *at = writer->values.items + writer->values.count, *section = at + VARINT_MAX;
    size_t size = 0;
    if (rows->read && !slot->is_own)
        size = (size_t)(cells_encode(state_of(slot), rec_rows_as_cells(rows), section) - section);
    at = varint_put(at, size);
    memmove(at, section, size);
    writer->values.count = (size_t)(at + size - writer->values.items);
}

static void pack_own_table(struct rec_writer *writer, size_t index, const struct rec_rows *rows)
{
    msgpack_packer *packer = &writer->packer;
    size_t n_cells = rec_rows_cells(rows);
    if (!ARRAY_RESERVE(writer->zeros, n_cells) || !ARRAY_RESERVE(writer->present, n_cells)) {
        writer->failure = -ENOMEM;
        return;
    }
    struct cells start = {writer->zeros.items, writer->present.items, n_cells, rows->type->n_keys};
    cells_reset(start);
    uint8_t *section = writer->values.items;
    size_t size = (size_t)(cells_encode(start, rec_rows_as_cells(rows), section) - section);
    msgpack_pack_array(packer, 3);
    msgpack_pack_uint64(packer, index);
    msgpack_pack_array(packer, rows->devices.count);
    for (size_t i = 0; i < rows->devices.count; i++)
        pack_text(packer, rows->devices.items[i]);
    msgpack_pack_bin(packer, size);
    msgpack_pack_bin_body(packer, section, size);
}

static void pack_own_tables(struct rec_writer *writer, const struct rec_sample *sample)
{
    size_t count = 0;
    for (size_t i = 0; i < sample->n_tables; i++)
        count += writer->slots.items[i].is_own;
    msgpack_pack_array(&writer->packer, count);
    for (size_t i = 0; i < sample->n_tables && !writer->failure; i++)
        if (writer->slots.items[i].is_own)
            pack_own_table(writer, i, sample->tables[i]);
}

static void write_sample(struct rec_writer *writer, const struct rec_sample *sample)
{
    /* Room for any values, or the buffer would grow whenever they took a byte more than before. */
    size_t room = 0;
    for (size_t i = 0; i < sample->n_tables; i++)
        room += VARINT_MAX +
                (sample->tables[i]->read ? cells_bound(rec_rows_cells(sample->tables[i])) : 0);
    if (!ARRAY_RESERVE(writer->values, room))
        writer->failure = -ENOMEM;
    writer->values.count = 0;
    for (size_t i = 0; i < sample->n_tables && !writer->failure; i++)
        encode_section(writer, &writer->slots.items[i], sample->tables[i]);

    msgpack_packer *packer =
        open_frame(writer, FRAME_SAMPLE, WHOLE_SAMPLE_FIELDS + sample->is_partial);
    msgpack_pack_uint64(packer, writer->sequence++);
    msgpack_pack_int64(packer, sample->wall);
    msgpack_pack_int64(packer, sample->monotonic);
    msgpack_pack_array(packer, sample->n_jobs);
    for (size_t i = 0; i < sample->n_jobs; i++) {
        if (sample->is_partial)
            pack_job(packer, &sample->jobs[i]);
        else
            pack_text(packer, sample->jobs[i].id);
    }
    msgpack_pack_array(packer, sample->n_marks);
    for (size_t i = 0; i < sample->n_marks; i++) {
        msgpack_pack_array(packer, 3);
        pack_text(packer, sample->marks[i].kind);
        pack_text(packer, sample->marks[i].subject);
        pack_text(packer, sample->marks[i].text);
    }
    msgpack_pack_bin(packer, writer->values.count);
    msgpack_pack_bin_body(packer, writer->values.items, writer->values.count);
    if (sample->is_partial)
        pack_own_tables(writer, sample);
    close_frame(writer);
}

/* A partial sample changes no list that a reader remembers. */
static void write_lists(struct rec_writer *writer, const struct rec_sample *sample)
{
    for (size_t i = 0; i < sample->n_tables; i++) {
        const struct rec_rows *rows = sample->tables[i];
        struct slot *slot = &writer->slots.items[i];
        slot->is_own = rows->read && sample->is_partial && devices_differ(writer, slot, rows);
        if (rows->read && !sample->is_partial)
            (writer->is_version_2 ? write_changed_devices : write_devices)(writer, i, rows);
    }
    if (!sample->is_partial)
        (writer->is_version_2 ? write_changed_jobs : write_jobs)(writer, sample);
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
    if (writer->since_header >= SAMPLES_PER_HEADER ||
        writer->partial_since_header >= PARTIAL_SAMPLES_PER_HEADER ||
        (sample->is_partial && !writer->is_version_2) || types_changed(writer, sample))
        write_preamble(writer, sample);
    write_lists(writer, sample);
    write_sample(writer, sample);
    if (writer->failure) {
        rec_writer_restart(writer);
        return writer->failure;
    }
    writer->since_header += !sample->is_partial;
    writer->partial_since_header += sample->is_partial;
    *bytes = writer->out.items;
    *size = writer->out.count;
    return 0;
}
