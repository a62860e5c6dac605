#include "record/parser.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/parser_state.h"
#include "record/safe_unpack.h"
#include "record/unpack.h"

enum {
    MOST_PENDING_BYTES = 16 << 20,
    SEARCHES_ALLOWED = 16 /* times the file's size */
};

bool rec_is_live(const void *data, size_t size)
{
    size_t body_size;
    return (size > 1 && frame_check(data, size, &body_size) != FRAME_BROKEN) ||
           frame_search(data, size);
}

/* Only the jobs' facts say whether a GPU's values are those of one job. */
static bool has_gpus(const struct rec_parser *parser)
{
    for (size_t i = 0; i < parser->tables.count; i++)
        if (text_equal(parser->tables.items[i]->type->name, "gpu"))
            return true;
    return false;
}

/* Without unpacking it: a body starts with a short array and its kind. */
static bool is_of_kind(const uint8_t *body, size_t size, enum frame_kind kind)
{
    return size > 1 && body[0] >> 4 == 9 && body[1] == kind;
}

bool rec_starts_with_header(const void *data, size_t size)
{
    size_t body_size;
    return frame_check(data, size, &body_size) == FRAME_SOUND &&
           is_of_kind((const uint8_t *)data + FRAME_PREFIX, body_size, FRAME_HEADER);
}

struct rec_parser *rec_parser_new_in_pieces(struct rec_complaints complaints)
{
    struct rec_parser *parser = calloc(1, sizeof *parser);
    if (!parser)
        return NULL;
    parser->needs = REC_NEEDS_ALL;
    parser->complaints = complaints;
    parser->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    if (parser->zone)
        return parser;
    free(parser);
    return NULL;
}

struct rec_parser *rec_parser_new(const void *data, size_t size, struct rec_complaints complaints)
{
    struct rec_parser *parser = rec_parser_new_in_pieces(complaints);
    if (parser)
        parser->piece = (struct rec_piece){data, 0, size, size, true};
    return parser;
}

void rec_parser_need(struct rec_parser *parser, enum rec_needs needs)
{
    parser->needs = needs;
}

void rec_parser_start_at(struct rec_parser *parser, uint64_t offset)
{
    parser->offset = offset;
}

void rec_parser_give(struct rec_parser *parser, struct rec_piece piece)
{
    parser->piece = piece;
}

static const uint8_t *bytes_at(const struct rec_parser *parser, uint64_t offset)
{
    return parser->piece.data + (offset - parser->piece.start);
}

static void forget_header(struct rec_parser *parser)
{
    for (size_t i = 0; i < parser->tables.count; i++) {
        rec_rows_free(parser->tables.items[i]);
        rec_rows_free(&slot_at(parser, i)->own);
        free(slot_at(parser, i));
    }
    parser->tables.count = parser->described.count = parser->described_by_id.count = 0;
    parser->has_header = parser->in_step = parser->has_samples = false;
    arena_reset(&parser->header_memory);
    arena_reset(&parser->jobs_memory);
}

void rec_parser_free(struct rec_parser *parser)
{
    if (!parser)
        return;
    forget_header(parser);
    free(parser->tables.items);
    free(parser->described.items);
    free(parser->described_by_id.items);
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

uint64_t rec_parser_header_offset(const struct rec_parser *parser)
{
    return parser->header_offset;
}

uint64_t rec_parser_sample_offset(const struct rec_parser *parser)
{
    return parser->frame_offset;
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
    if (!unpack->failure && (!major || major > FORMAT_MAJOR)) {
        rec_complain(
            &parser->complaints, REC_UNSUPPORTED, parser->frame_offset,
            "live format version %llu, but this jobstats reads up to version %d; upgrade it",
            (unsigned long long)major, FORMAT_MAJOR);
        parser->gave_up = true;
        return;
    }
    parser->is_version_2 = major == 2;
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
    parser->header_offset = parser->frame_offset;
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

struct slot *parser_add_slot(struct rec_parser *parser, const struct rec_type *type)
{
    struct slot *slot = calloc(1, sizeof *slot);
    if (!slot || !ARRAY_PUSH(parser->tables, &slot->rows)) {
        free(slot);
        return NULL;
    }
    slot->rows.type = type;
    return slot;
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
    if (!unpack->failure && !parser_add_slot(parser, type))
        unpack->failure = -ENOMEM;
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
    parser_read_devices(parser, unpack, devices, slot_at(parser, index));
}

void parser_catch_up(struct rec_parser *parser, struct slot *slot)
{
    for (size_t i = 0; i < slot->n_pending && !slot->broken; i++) {
        uint64_t offset = slot->pending[i].offset;
        slot->broken = !cells_decode(rec_rows_as_cells(&slot->rows), bytes_at(parser, offset),
                                     slot->pending[i].size);
        if (slot->broken)
            rec_complain(&parser->complaints, REC_DAMAGED, offset,
                         "the values of %s do not fit its schema", slot->rows.type->name);
    }
    slot->n_pending = 0;
}

uint64_t rec_parser_first_needed(struct rec_parser *parser)
{
    uint64_t first = parser->offset;
    for (size_t i = 0; i < parser->tables.count; i++) {
        struct slot *slot = slot_at(parser, i);
        if (slot->n_pending && parser->offset - slot->pending[0].offset > MOST_PENDING_BYTES)
            parser_catch_up(parser, slot);
        if (slot->n_pending && slot->pending[0].offset < first)
            first = slot->pending[0].offset;
    }
    return first;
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
        slot->in_sample = size && parser->needs & REC_NEEDS_VALUES;
        if (slot->in_sample && slot->n_pending == COUNT_OF(slot->pending))
            parser_catch_up(parser, slot);
        if (slot->in_sample) {
            slot->pending[slot->n_pending].offset =
                parser->piece.start + (uint64_t)(at - parser->piece.data);
            slot->pending[slot->n_pending++].size = size;
        }
        at += size;
    }
    return at == end;
}

static int by_id(const void *left, const void *right)
{
    return strcmp(((const struct rec_job *)left)->id, ((const struct rec_job *)right)->id);
}

/* A sample nearly always lists its jobs as they were described; `next` is the one to expect. */
static struct rec_facts find_facts(struct rec_parser *parser, struct unpack *unpack,
                                   const struct rec_job *job, size_t *next)
{
    const struct job_list *described = &parser->described;
    struct job_list *sorted = &parser->described_by_id;
    if (*next < described->count && text_equal(described->items[*next].id, job->id))
        return described->items[(*next)++].facts;
    if (!sorted->count) {
        if (!ARRAY_RESERVE(*sorted, described->count)) {
            unpack->failure = -ENOMEM;
            return (struct rec_facts){0};
        }
        sorted->count = described->count;
        memcpy(sorted->items, described->items, sorted->count * sizeof *job);
        ARRAY_SORT(*sorted, by_id);
    }
    const struct rec_job *found = bsearch(job, sorted->items, sorted->count, sizeof *job, by_id);
    return found ? found->facts : (struct rec_facts){0};
}

static void read_job_ids(struct rec_parser *parser, struct unpack *unpack, struct fields *fields)
{
    struct fields ids = unpack_array(unpack, fields, REC_MAX_JOBS);
    struct rec_job *jobs = unpack_alloc(unpack, ids.left, sizeof *jobs);
    parser->sample.jobs = jobs;
    for (size_t next = 0; jobs && ids.left;) {
        struct rec_job *job = &jobs[parser->sample.n_jobs++];
        if (parser->sample.is_partial) {
            struct fields pair = unpack_array(unpack, &ids, SIZE_MAX);
            *job = parser_read_job(unpack, &pair);
            continue;
        }
        job->id = unpack_text(unpack, &ids, REC_MAX_NAME);
        if (parser->described.count)
            job->facts = find_facts(parser, unpack, job, &next);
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
    sample->is_partial = parser->is_version_2 && fields->left > WHOLE_SAMPLE_FIELDS &&
                         fields->next[WHOLE_SAMPLE_FIELDS].type == MSGPACK_OBJECT_ARRAY;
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
    if (sample->is_partial && parser->in_step && parser->needs & REC_NEEDS_VALUES)
        parser_read_own_tables(parser, unpack, unpack_array(unpack, fields, REC_MAX_TYPES));
    /* A parser that needs no values gives this sample, so every parser must. */
    if (unpack->failure == -EBADMSG) {
        unpack->failure = 0;
        lose_step(parser, "a partial sample's tables are malformed");
    }
    sample->n_tables = parser->in_step ? parser->tables.count : 0;
    parser->has_samples = true;
}

enum {
    SKIPPED = 2
};

/* 1 for a sample, SKIPPED for an unknown kind, 0 for any other frame, or -errno. */
static int read_frame(struct rec_parser *parser, const uint8_t *body, size_t size)
{
    if (parser->has_header && !(parser->needs & REC_NEEDS_FACTS) &&
        is_of_kind(body, size, FRAME_JOBS) && !has_gpus(parser))
        return 0;
    msgpack_object object;
    msgpack_zone_clear(parser->zone);
    arena_reset(&parser->sample_memory);
    int result = safe_unpack(body, size, parser->zone, &object);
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
        parser_read_jobs(parser, &unpack, &fields);
    else if (kind == FRAME_SAMPLE)
        read_sample(parser, &unpack, &fields);
    return unpack.failure ? unpack.failure : kind == FRAME_SAMPLE && parser->has_header;
}

/* Whether so many more bytes may be checksummed in vain. */
static bool may_search_on(struct rec_parser *parser, size_t checked)
{
    parser->searched += checked;
    parser->gave_up |= parser->searched > SEARCHES_ALLOWED * parser->piece.file_size;
    return !parser->gave_up;
}

/* Moves to the next sound frame, or to the file's end. False if that takes another piece. */
static bool find_sound_frame(struct rec_parser *parser)
{
    const struct rec_piece *piece = &parser->piece;
    for (; !parser->gave_up; parser->offset++) {
        const uint8_t *found =
            frame_search(bytes_at(parser, parser->offset), piece->end - parser->offset);
        if (!found && !piece->is_last && piece->end > parser->offset + FRAME_PREFIX)
            parser->offset = piece->end - FRAME_PREFIX;
        if (!found && !piece->is_last)
            return false;
        if (!found)
            break;
        size_t checked;
        parser->offset = piece->start + (uint64_t)(found - piece->data);
        enum frame_state state = frame_check(found, piece->end - parser->offset, &checked);
        if (state == FRAME_SOUND || (state == FRAME_UNFINISHED && !piece->is_last))
            return state == FRAME_SOUND;
        may_search_on(parser, checked);
    }
    parser->offset = piece->file_size;
    return true;
}

static void report_damage(struct rec_parser *parser)
{
    uint64_t start = parser->damage.start;
    parser->damage.is_open = false;
    if (parser->damage.is_cut && parser->offset == parser->piece.file_size)
        rec_complain(&parser->complaints, REC_CUT_SHORT, start, "the last record is cut short");
    else
        rec_complain(&parser->complaints, REC_DAMAGED, start,
                     "%llu bytes fail their checksum; values are lost up to the next header",
                     (unsigned long long)(parser->offset - start));
}

static void start_damage(struct rec_parser *parser, enum frame_state state, size_t checked)
{
    parser->damage.is_open = true;
    parser->damage.is_cut = state == FRAME_UNFINISHED;
    parser->damage.start = parser->offset++;
    parser->in_step = parser->owes_sample = false;
    may_search_on(parser, checked);
}

int rec_parser_next(struct rec_parser *parser, const struct rec_sample **sample)
{
    const struct rec_piece *piece = &parser->piece;
    for (;;) {
        if (parser->damage.is_open && !find_sound_frame(parser))
            return -EAGAIN;
        if (parser->damage.is_open)
            report_damage(parser);
        if (parser->gave_up || parser->offset >= piece->end)
            break;
        const uint8_t *frame = bytes_at(parser, parser->offset);
        size_t body_size;
        enum frame_state state = frame_check(frame, piece->end - parser->offset, &body_size);
        if (state == FRAME_UNFINISHED && !piece->is_last)
            return -EAGAIN;
        parser->frame_offset = parser->offset;
        if (state != FRAME_SOUND) {
            start_damage(parser, state, body_size);
            continue;
        }
        parser->offset += FRAME_PREFIX + body_size;
        int result = read_frame(parser, frame + FRAME_PREFIX, body_size);
        *sample = &parser->sample;
        if (result == -EBADMSG)
            lose_step(parser, "a frame is malformed, or past a limit");
        parser->owes_sample =
            result != 1 && parser->in_step && (parser->owes_sample || result != SKIPPED);
        if (result == 1 || result == -ENOMEM)
            return result;
    }
    if (!piece->is_last && !parser->gave_up)
        return -EAGAIN;
    if (parser->owes_sample)
        rec_complain(&parser->complaints, REC_CUT_SHORT, piece->end,
                     "the last record is cut short");
    parser->owes_sample = false;
    return 0;
}

void rec_parser_values(struct rec_parser *parser, const char *type)
{
    for (size_t i = 0; i < parser->sample.n_tables; i++) {
        struct slot *slot = slot_at(parser, i);
        if (type && !text_equal(type, slot->rows.type->name))
            continue;
        slot->own.read = true;
        if (!slot->in_sample)
            continue;
        parser_catch_up(parser, slot);
        slot->rows.read = !slot->broken;
    }
}
