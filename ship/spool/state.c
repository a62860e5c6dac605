#include "ship/spool/state.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    STATE_VERSION = 1
};

struct field {
    const char *name;
    enum {
        NUMBER,
        FLAG,
        OFFSETS,
        TEXT,
        OPTIONAL_TEXT
    } kind;
    size_t offset, size;
};

#define FIELD(type, member, how)                                                                \
    {                                                                                           \
        .name = #member, how, offsetof(struct type, member), sizeof(((struct type *)0)->member) \
    }

static const struct field state_fields[] = {
    FIELD(ship_state, destination, TEXT),
    FIELD(ship_state, last_run, NUMBER),
    FIELD(ship_state, last_success, NUMBER),
    FIELD(ship_state, removal_refused, NUMBER),
    FIELD(ship_state, last_error, TEXT),
    FIELD(ship_state, sent_to, OPTIONAL_TEXT),
    {0},
};

static const struct field file_fields[] = {
    FIELD(progress, start, NUMBER),       FIELD(progress, name, NUMBER),
    FIELD(progress, named, FLAG),         FIELD(progress, segments, OFFSETS),
    FIELD(progress, superseded, OFFSETS), FIELD(progress, sent, NUMBER),
    FIELD(progress, sent_check, NUMBER),  FIELD(progress, caught_up, NUMBER),
    FIELD(progress, unpackable, NUMBER),  FIELD(progress, confirmed, NUMBER),
    FIELD(progress, size, NUMBER),        FIELD(progress, modified, NUMBER),
    FIELD(progress, tidy, FLAG),          {0},
};

void progress_reset(struct progress *progress)
{
    free(progress->segments.items);
    free(progress->superseded.items);
    *progress = (struct progress){.start = progress->start, .unpackable = progress->unpackable};
}

void ship_state_free(struct ship_state *state)
{
    for (size_t i = 0; i < state->files.count; i++)
        progress_reset(&state->files.items[i]);
    free(state->files.items);
    *state = (struct ship_state){0};
}

/* ---- Reading ---- */

static int decode_number(const json_t *value, uint64_t *number)
{
    *number = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0 ? 0 : -EBADMSG;
}

static int decode_offsets(const json_t *value, offset_list *offsets)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        uint64_t offset;
        if (decode_number(json_array_get(value, i), &offset) < 0)
            return -EBADMSG;
        if (!ARRAY_PUSH(*offsets, offset))
            return -ENOMEM;
    }
    return json_is_array(value) ? 0 : -EBADMSG;
}

static int decode_field(const json_t *value, const struct field *field, void *member)
{
    switch (field->kind) {
    case NUMBER:
        return decode_number(value, member);
    case FLAG:
        *(bool *)member = json_is_true(value);
        return json_is_boolean(value) ? 0 : -EBADMSG;
    case OFFSETS:
        return decode_offsets(value, member);
    default:
        snprintf(member, field->size, "%s", json_is_string(value) ? json_string_value(value) : "");
        return json_is_string(value) || (!value && field->kind == OPTIONAL_TEXT) ? 0 : -EBADMSG;
    }
}

static int decode_fields(const json_t *object, const struct field *fields, void *into)
{
    int result = 0;
    for (; !result && fields->name; fields++)
        result = decode_field(json_object_get(object, fields->name), fields,
                              (char *)into + fields->offset);
    return result;
}

static bool is_consistent(const struct progress *progress)
{
    const offset_list *segments = &progress->segments;
    for (size_t i = 0; i < segments->count; i++)
        if (segments->items[i] >=
            (i + 1 < segments->count ? segments->items[i + 1] : progress->sent))
            return false;
    if (!progress->named)
        return !segments->count && !progress->sent && !progress->confirmed;
    return segments->count ? segments->items[0] == 0 : progress->sent == 0;
}

static int decode_files(const json_t *files, struct ship_state *state)
{
    for (size_t i = 0; i < json_array_size(files); i++) {
        if (!ARRAY_PUSH(state->files, (struct progress){0}))
            return -ENOMEM;
        struct progress *progress = &state->files.items[i];
        int result = decode_fields(json_array_get(files, i), file_fields, progress);
        if (result < 0)
            return result;
        if (!is_consistent(progress) || (i && progress[-1].start >= progress->start))
            return -EBADMSG;
    }
    return json_is_array(files) ? 0 : -EBADMSG;
}

int ship_state_decode(struct ship_state *state, const char *text, size_t size,
                      struct js_error *error)
{
    json_t *top = size > STATE_MAX_SIZE ? NULL : json_loadb(text, size, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(top, "jobstats_ship_state"));
    int result = version == STATE_VERSION ? decode_fields(top, state_fields, state) : -EBADMSG;
    if (!result)
        result = decode_files(json_object_get(top, "files"), state);
    json_decref(top);
    if (!result)
        return 0;
    ship_state_free(state);
    if (version > STATE_VERSION)
        return error_set(error, ENOTSUP, "version %lld, but this jobstats reads version %d",
                         (long long)version, STATE_VERSION);
    return result == -ENOMEM ? error_no_memory(error) : error_set(error, EBADMSG, "damaged");
}

/* ---- Writing ---- */

static json_t *encode_number(uint64_t number)
{
    return json_integer((json_int_t)(number & INT64_MAX));
}

/* These take over both arguments, and give NULL if either is, or if memory ran out. */

static json_t *with_item(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *with_member(json_t *object, const char *name, json_t *value)
{
    if (json_object_set_new(object, name, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *encode_field(const struct field *field, const void *member)
{
    char safe[1024];
    if (field->kind == NUMBER)
        return encode_number(*(const uint64_t *)member);
    if (field->kind == FLAG)
        return json_boolean(*(const bool *)member);
    if (field->kind != OFFSETS)
        return json_string(text_printable(safe, sizeof safe, member));
    const offset_list *offsets = member;
    json_t *array = json_array();
    for (size_t i = 0; i < offsets->count; i++)
        array = with_item(array, encode_number(offsets->items[i]));
    return array;
}

static json_t *encode_fields(json_t *object, const struct field *fields, const void *from)
{
    for (; fields->name; fields++)
        object = with_member(object, fields->name,
                             encode_field(fields, (const char *)from + fields->offset));
    return object;
}

char *ship_state_encode(const struct ship_state *state)
{
    json_t *files = json_array();
    for (size_t i = 0; i < state->files.count; i++)
        files = with_item(files, encode_fields(json_object(), file_fields, &state->files.items[i]));
    json_t *top = with_member(json_object(), "jobstats_ship_state", json_integer(STATE_VERSION));
    top = with_member(encode_fields(top, state_fields, state), "files", files);
    /* json_dumps would leave out a key, and succeed, if its buffer could not grow. */
    size_t size = top ? json_dumpb(top, NULL, 0, JSON_COMPACT) : 0;
    char *text = size ? calloc(size + 1, 1) : NULL;
    if (text && json_dumpb(top, text, size, JSON_COMPACT) != size) {
        free(text);
        text = NULL;
    }
    json_decref(top);
    return text;
}
