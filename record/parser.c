#include "record/parser.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/cells.h"
#include "record/frame.h"
#include "record/unpack.h"
#include "record/vet.h"

/* One type, with the sections that have not been applied to its values yet. */
struct slot {
    struct rec_rows rows; /* first: the sample's tables point here */
    bool has_devices, in_sample, broken;
    size_t n_pending;
    struct {
        const uint8_t *data;
        size_t size;
    } pending[SAMPLES_PER_HEADER];
};

struct rec_parser {
    const uint8_t *data;
    size_t size, offset, frame_offset;
    size_t search_allowance; /* bytes that may yet be checksummed in vain */
    struct rec_complaints complaints;
    msgpack_zone *zone;
    struct arena header_memory, jobs_memory, sample_memory;
    struct rec_header header;
    bool has_header;
    bool in_step; /* no frame was lost since the header, so differences still add up */
    bool has_samples, met_newer;
    uint64_t sequence;
    unsigned generation;
    ARRAY(struct rec_rows *) tables;
    const struct rec_job *described;
    size_t n_described;
    struct rec_sample sample;
};

static struct slot *slot_at(const struct rec_parser *parser, size_t index)
{
    return (struct slot *)parser->tables.items[index];
}

bool rec_is_live(const void *data, size_t size)
{
    size_t body_size;
    return (size > 1 && frame_check(data, size, &body_size) != FRAME_BROKEN) ||
           frame_search(data, size);
}

struct rec_parser *rec_parser_new(const void *data, size_t size, struct rec_complaints complaints)
{
    struct rec_parser *parser = calloc(1, sizeof *parser);
    if (!parser)
        return NULL;
    parser->data = data;
    parser->size = size;
    parser->search_allowance = 16 * size;
    parser->complaints = complaints;
    parser->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    if (parser->zone)
        return parser;
    free(parser);
    return NULL;
}

static void forget_header(struct rec_parser *parser)
{
    for (size_t i = 0; i < parser->tables.count; i++) {
        rec_rows_free(parser->tables.items[i]);
        free(slot_at(parser, i));
    }
    parser->tables.count = parser->n_described = 0;
    parser->has_header = parser->in_step = parser->has_samples = false;
    arena_reset(&parser->header_memory);
}

void rec_parser_free(struct rec_parser *parser)
{
    if (!parser)
        return;
    forget_header(parser);
    free(parser->tables.items);
    arena_free(&parser->header_memory);
    arena_free(&parser->jobs_memory);
    arena_free(&parser->sample_memory);
    msgpack_zone_free(parser->zone);
    free(parser);
}

unsigned rec_parser_generation(const struct rec_parser *parser)
{
    return parser->generation;
}

bool rec_parser_met_newer(const struct rec_parser *parser)
{
    return parser->met_newer;
}

static void lose_step(struct rec_parser *parser, const char *cause)
{
    if (parser->in_step || !parser->frame_offset)
        rec_complain(&parser->complaints, REC_DAMAGED, parser->frame_offset,
                     "%s; values are lost up to the next header", cause);
    parser->in_step = false;
}

static void read_header(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    forget_header(parser);
    unpack->arena = &parser->header_memory;
    uint64_t major = unpack_number(unpack, fields, UINT64_MAX);
    if (!unpack->failure && major != FORMAT_MAJOR) {
        rec_complain(&parser->complaints, REC_UNSUPPORTED, parser->frame_offset,
                     "live format version %llu, but this jobstats reads version %d; upgrade it",
                     (unsigned long long)major, FORMAT_MAJOR);
        parser->offset = parser->size;
        return;
    }
    parser->met_newer |=
        unpack_number(unpack, fields, UINT64_MAX) > FORMAT_MINOR; /* it only adds */
    parser->sequence = unpack_number(unpack, fields, UINT64_MAX);
    parser->header.host = unpack_text(unpack, fields, REC_MAX_NAME);
    parser->header.boot_id = unpack_text(unpack, fields, REC_MAX_NAME);
    parser->header.interval = (int64_t)unpack_number(unpack, fields, REC_MAX_TIME);
    parser->header.facts = unpack_facts(unpack, fields);
    unpack_require(unpack, *parser->header.host);
    parser->has_header = !unpack->failure;
    parser->in_step = true;
    parser->generation++;
}

static struct rec_key read_key(struct unpack *unpack, struct fields *keys)
{
    struct fields fields = unpack_array(unpack, keys, SIZE_MAX);
    struct rec_key key = {.name = unpack_text(unpack, &fields, REC_MAX_NAME)};
    uint64_t kind = unpack_number(unpack, &fields, UINT64_MAX);
    key.kind = kind > REC_CONTROL ? REC_CONTROL : (enum rec_kind)kind; /* kept, but not shown */
    key.unit = fields.left ? unpack_text(unpack, &fields, REC_MAX_NAME) : "";
    key.scale = fields.left ? unpack_number(unpack, &fields, UINT64_MAX) : 1;
    key.width = fields.left ? (unsigned)unpack_number(unpack, &fields, 64) : 64;
    if (fields.left)
        key.facts = unpack_facts(unpack, &fields);
    unpack_require(unpack, key.scale && key.width);
    return key;
}

static void read_schema(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    unpack->arena = &parser->header_memory;
    size_t index = unpack_number(unpack, fields, REC_MAX_TYPES - 1);
    unpack_require(unpack, index == parser->tables.count && !parser->has_samples);
    const char *name = unpack_text(unpack, fields, REC_MAX_NAME);
    struct fields key_list = unpack_array(unpack, fields, REC_MAX_KEYS);
    struct rec_type *type = unpack_alloc(unpack, 1, sizeof *type);
    struct rec_key *keys = unpack_alloc(unpack, key_list.left, sizeof *keys);
    if (!type || !keys)
        return;
    *type = (struct rec_type){.name = name, .keys = keys};
    while (key_list.left)
        keys[type->n_keys++] = read_key(unpack, &key_list);
    type->facts = unpack_facts(unpack, fields);
    if (unpack->failure)
        return;
    struct slot *slot = calloc(1, sizeof *slot);
    if (!slot || !ARRAY_PUSH(parser->tables, &slot->rows)) {
        free(slot);
        unpack->failure = -ENOMEM;
        return;
    }
    slot->rows.type = type;
}

static struct cells cells_of(const struct slot *slot)
{
    return (struct cells){slot->rows.values.items, slot->rows.present.items,
                          rec_rows_cells(&slot->rows), slot->rows.type->n_keys};
}

static void check_sequence(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    uint64_t sequence = unpack_number(unpack, fields, UINT64_MAX);
    if (!unpack->failure && sequence != parser->sequence++)
        lose_step(parser, "frames are missing or out of order");
}

static void read_devices(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    check_sequence(parser, unpack, fields);
    size_t index = unpack_number(unpack, fields, REC_MAX_TYPES);
    struct fields devices = unpack_array(unpack, fields, REC_MAX_DEVICES);
    unpack_require(unpack, index < parser->tables.count);
    if (unpack->failure || !parser->in_step)
        return;
    struct slot *slot = slot_at(parser, index);
    rec_rows_begin(&slot->rows);
    while (devices.left) {
        const char *name = unpack_text(unpack, &devices, REC_MAX_NAME);
        struct rec_row row;
        int result = rec_rows_add(&slot->rows, name, strlen(name), &row);
        if (result < 0) {
            unpack->failure = result == -ENOMEM ? result : -EBADMSG;
            return;
        }
    }
    rec_rows_end(&slot->rows);
    cells_reset(cells_of(slot));
    slot->n_pending = 0;
    slot->has_devices = true;
    slot->broken = false;
}

static void read_jobs(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    arena_reset(&parser->jobs_memory);
    unpack->arena = &parser->jobs_memory;
    struct fields pairs = unpack_map(unpack, fields);
    unpack_require(unpack, pairs.left <= 2 * REC_MAX_JOBS);
    struct rec_job *jobs = unpack_alloc(unpack, pairs.left / 2, sizeof *jobs);
    size_t count = 0;
    for (; jobs && pairs.left; count++) {
        jobs[count].id = unpack_text(unpack, &pairs, REC_MAX_NAME);
        jobs[count].facts = unpack_facts(unpack, &pairs);
    }
    parser->described = jobs;
    parser->n_described = unpack->failure ? 0 : count;
}

static void catch_up(struct rec_parser *parser, struct slot *slot)
{
    for (size_t i = 0; i < slot->n_pending && !slot->broken; i++) {
        slot->broken = !cells_decode(cells_of(slot), slot->pending[i].data, slot->pending[i].size);
        if (slot->broken)
            rec_complain(&parser->complaints, REC_DAMAGED,
                         (uint64_t)(slot->pending[i].data - parser->data),
                         "the values of %s do not fit its schema", slot->rows.type->name);
    }
    slot->n_pending = 0;
}

static bool queue_sections(struct rec_parser *parser, msgpack_object_bin values)
{
    const uint8_t *at = (const uint8_t *)values.ptr, *end = at + values.size;
    for (size_t i = 0; i < parser->tables.count; i++) {
        struct slot *slot = slot_at(parser, i);
        uint64_t size;
        at = varint_get(at, end, &size);
        if (!at || size > (size_t)(end - at) || (size && !slot->has_devices))
            return false;
        slot->rows.read = false;
        slot->in_sample = size != 0;
        if (!size)
            continue;
        if (slot->n_pending == COUNT_OF(slot->pending))
            catch_up(parser, slot);
        slot->pending[slot->n_pending].data = at;
        slot->pending[slot->n_pending++].size = size;
        at += size;
    }
    return at == end;
}

static void read_job_ids(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    struct fields ids = unpack_array(unpack, fields, REC_MAX_JOBS);
    struct rec_job *jobs = unpack_alloc(unpack, ids.left, sizeof *jobs);
    parser->sample.jobs = jobs;
    while (jobs && ids.left) {
        struct rec_job *job = &jobs[parser->sample.n_jobs++];
        job->id = unpack_text(unpack, &ids, REC_MAX_NAME);
        for (size_t i = 0; i < parser->n_described && !job->facts.count; i++)
            if (text_equal(parser->described[i].id, job->id))
                job->facts = parser->described[i].facts;
    }
}

static void read_marks(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    struct fields list = unpack_array(unpack, fields, SIZE_MAX);
    struct rec_mark *marks = unpack_alloc(unpack, list.left, sizeof *marks);
    parser->sample.marks = marks;
    while (marks && list.left) {
        struct fields parts = unpack_array(unpack, &list, SIZE_MAX);
        struct rec_mark *mark = &marks[parser->sample.n_marks++];
        mark->kind = unpack_text(unpack, &parts, REC_MAX_NAME);
        mark->subject = unpack_text(unpack, &parts, REC_MAX_NAME);
        mark->text = unpack_text(unpack, &parts, SIZE_MAX);
    }
}

/* After damage a sample still gives its times, jobs and marks, which stand by themselves. */
static void read_sample(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    struct rec_sample *sample = &parser->sample;
    *sample = (struct rec_sample){.header = &parser->header, .tables = parser->tables.items};
    check_sequence(parser, unpack, fields);
    sample->wall = (int64_t)unpack_number(unpack, fields, REC_MAX_TIME);
    sample->monotonic = (int64_t)unpack_number(unpack, fields, REC_MAX_TIME);
    read_job_ids(parser, unpack, fields);
    read_marks(parser, unpack, fields);
    msgpack_object_bin values = unpack_bin(unpack, fields);
    if (unpack->failure)
        return;
    if (parser->in_step && !queue_sections(parser, values))
        lose_step(parser, "a sample does not fit the schemas before it");
    sample->n_tables = parser->in_step ? parser->tables.count : 0;
    parser->has_samples = true;
}

enum {
    SKIPPED = 2
};

/* 1 for a sample, SKIPPED for an unknown kind, 0 for any other frame, or -errno. */
static int read_frame(struct rec_parser *parser, const uint8_t *body, size_t size)
{
    msgpack_object object;
    msgpack_zone_clear(parser->zone);
    arena_reset(&parser->sample_memory);
    int result = vet_and_unpack(body, size, parser->zone, &object);
    if (result < 0)
        return result;
    struct unpack unpack = {.arena = &parser->sample_memory};
    struct fields fields = unpack_array(&unpack, &(struct fields){&object, 1}, SIZE_MAX);
    uint64_t kind = unpack_number(&unpack, &fields, UINT64_MAX);
    if (unpack.failure)
        return unpack.failure;
    parser->met_newer |= kind > FRAME_SAMPLE;
    if (kind > FRAME_SAMPLE)
        return SKIPPED;
    if (kind == FRAME_HEADER)
        read_header(parser, &unpack, &fields);
    else if (!parser->has_header)
        lose_step(parser, "the file does not start with a header");
    else if (kind == FRAME_SCHEMA && parser->in_step)
        read_schema(parser, &unpack, &fields);
    else if (kind == FRAME_DEVICES && parser->in_step)
        read_devices(parser, &unpack, &fields);
    else if (kind == FRAME_JOBS)
        read_jobs(parser, &unpack, &fields);
    else if (kind == FRAME_SAMPLE)
        read_sample(parser, &unpack, &fields);
    return unpack.failure ? unpack.failure : kind == FRAME_SAMPLE && parser->has_header;
}

/* The offset of the next sound frame, or the file's size. */
static size_t find_sound_frame(struct rec_parser *parser, size_t from)
{
    for (;; from++) {
        const uint8_t *found = frame_search(parser->data + from, parser->size - from);
        if (!found)
            return parser->size;
        size_t checked;
        from = (size_t)(found - parser->data);
        if (frame_check(found, parser->size - from, &checked) == FRAME_SOUND)
            return from;
        if (checked > parser->search_allowance)
            return parser->size;
        parser->search_allowance -= checked;
    }
}

static void pass_damage(struct rec_parser *parser, enum frame_state state, size_t checked)
{
    size_t start = parser->offset;
    bool exhausted = checked > parser->search_allowance;
    parser->search_allowance -= exhausted ? 0 : checked;
    parser->offset = exhausted ? parser->size : find_sound_frame(parser, start + 1);
    parser->in_step = false;
    if (state == FRAME_UNFINISHED && parser->offset == parser->size)
        rec_complain(&parser->complaints, REC_CUT_SHORT, start, "the last record is cut short");
    else
        rec_complain(&parser->complaints, REC_DAMAGED, start,
                     "%zu bytes fail their checksum; values are lost up to the next header",
                     parser->offset - start);
}

int rec_parser_next(struct rec_parser *parser, const struct rec_sample **sample)
{
    bool owed_sample = false; /* every other frame is written together with a sample */
    while (parser->offset < parser->size) {
        const uint8_t *frame = parser->data + parser->offset;
        size_t body_size;
        enum frame_state state = frame_check(frame, parser->size - parser->offset, &body_size);
        parser->frame_offset = parser->offset;
        if (state != FRAME_SOUND) {
            pass_damage(parser, state, body_size);
            owed_sample = false;
            continue;
        }
        parser->offset += FRAME_PREFIX + body_size;
        int result = read_frame(parser, frame + FRAME_PREFIX, body_size);
        *sample = &parser->sample;
        if (result == -EBADMSG)
            lose_step(parser, "a frame is malformed, or past a limit");
        else if (result && result != SKIPPED)
            return result;
        owed_sample = parser->in_step && (owed_sample || result != SKIPPED);
    }
    if (owed_sample)
        rec_complain(&parser->complaints, REC_CUT_SHORT, parser->size,
                     "the last record is cut short");
    return 0;
}

void rec_parser_values(struct rec_parser *parser, const char *type)
{
    for (size_t i = 0; i < parser->sample.n_tables; i++) {
        struct slot *slot = slot_at(parser, i);
        if (!slot->in_sample || (type && !text_equal(type, slot->rows.type->name)))
            continue;
        catch_up(parser, slot);
        slot->rows.read = !slot->broken;
    }
}
