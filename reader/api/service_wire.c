#include "reader/api/service_wire.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SHARED_TEXTS = 1 << 14,
    FLUSHED_AT = 64 << 10
};

/* How text starts. A higher number is of an entry in the table. */
enum {
    TEXT_NULL,
    TEXT_FOLLOWS,
    FIRST_SHARED_TEXT
};

/* ---- Writing ---- */

void wire_put_text(struct wire_writer *out, const char *text)
{
    ssize_t number = !text                                       ? -1
                     : out->texts.list.count < MOST_SHARED_TEXTS ? names_add(&out->texts, text)
                                                                 : names_find(&out->texts, text);
    codec_unsigned(&out->codec, number >= 0 ? (uint64_t)number + FIRST_SHARED_TEXT
                                : text      ? TEXT_FOLLOWS
                                            : TEXT_NULL);
    if (text && number < 0)
        codec_text(&out->codec, text);
}

/* For both directions. It leaves the member alone when it writes. */
static void code_numbers(struct codec *codec, const struct member *member, char *place)
{
    size_t size = member->size < 8 ? member->size : 8;
    for (char *at = place; at < place + member->size; at += size) {
        union {
            bool flag;
            uint32_t small;
            uint64_t large;
            double number;
        } value = {.large = 0};
        memcpy(&value, at, size);
        if (member->kind == MEMBER_DOUBLE)
            value.number = codec_double(codec, value.number);
        else if (size == sizeof value.flag)
            value.flag = codec_unsigned(codec, value.flag);
        else if (size == sizeof value.small)
            value.small = (uint32_t)codec_unsigned(codec, value.small);
        else
            value.large = codec_unsigned(codec, value.large);
        if (codec->reading)
            memcpy(at, &value, size);
    }
}

void wire_put_struct(struct wire_writer *out, const struct shape *shape, const void *object)
{
    for (const struct member *member = shape->members; member->size; member++) {
        char *place = (char *)object + member->offset;
        const void *pointer;
        if (member->kind < MEMBER_TEXT) {
            code_numbers(&out->codec, member, place);
            continue;
        }
        memcpy(&pointer, place, sizeof pointer);
        if (member->kind == MEMBER_TEXT)
            wire_put_text(out, pointer);
        else if (codec_unsigned(&out->codec, pointer != NULL) && pointer)
            wire_put_struct(out, member->shape, pointer);
    }
}

void wire_put_times(struct wire_writer *out, const int64_t *times, size_t count)
{
    codec_unsigned(&out->codec, count);
    for (size_t i = 0; i < count; i++)
        codec_time(&out->codec, times[i], i ? times[i - 1] : 0);
}

void wire_put_doubles(struct wire_writer *out, const double *values, size_t count)
{
    codec_unsigned(&out->codec, values ? count + 1 : 0);
    for (size_t i = 0; values && i < count; i++)
        codec_double(&out->codec, values[i]);
}

static int pass_on(struct wire_writer *out, struct js_error *error)
{
    struct bytes *bytes = &out->codec.out;
    if (!out->failure)
        out->failure = out->codec.out_of_memory ? -ENOMEM
                       : bytes->size            ? out->write(out->context, bytes->data, bytes->size)
                                                : 0;
    out->n_written += bytes->size;
    bytes->size = 0;
    errno = -out->failure;
    return out->failure ? error_from_errno(error, "cannot write the answer") : 0;
}

int wire_flush(struct wire_writer *out, struct js_error *error)
{
    return out->codec.out.size < FLUSHED_AT ? 0 : pass_on(out, error);
}

int wire_finish(struct wire_writer *out, int result, struct js_error *error)
{
    uint64_t offset = out->n_written + out->codec.out.size;
    codec_unsigned(&out->codec, out->texts.list.count);
    for (size_t i = 0; i < out->texts.list.count; i++)
        codec_text(&out->codec, out->texts.list.items[i]);
    if (result >= 0 && (result = pass_on(out, error)) == 0 &&
        (errno = -out->write(out->context, &offset, sizeof offset)))
        result = error_from_errno(error, "cannot write the answer");
    free(out->codec.out.data);
    names_free(&out->texts);
    return result;
}

/* ---- Reading ---- */

bool reply_open(struct reply *reply, size_t skip)
{
    uint64_t offset;
    if (reply->bytes.size - skip < sizeof offset)
        return false;
    size_t size = reply->bytes.size - skip - sizeof offset;
    reply->start = (const unsigned char *)reply->bytes.data + skip;
    memcpy(&offset, reply->start + size, sizeof offset);
    if (offset > size)
        return false;
    reply->end = reply->start + offset;
    struct codec table = {.at = reply->end, .end = reply->start + size, .reading = true};
    for (size_t left = codec_count(&table, 0); left && codec_is_good(&table); left--)
        table.out_of_memory |= !ARRAY_PUSH(reply->texts, codec_text(&table, NULL));
    return codec_is_good(&table);
}

void reply_unref(struct reply *reply)
{
    if (!reply || --reply->references)
        return;
    free(reply->bytes.data);
    free(reply->texts.items);
    free(reply);
}

struct wire_reader wire_read(struct reply *reply, struct arena *memory)
{
    return (struct wire_reader){
        {.at = reply->start, .end = reply->end, .memory = memory, .reading = true}, reply};
}

void *wire_room(struct wire_reader *in, size_t *count, size_t size)
{
    void *room = codec_is_good(&in->codec) ? arena_alloc(in->codec.memory, *count + 1, size) : NULL;
    in->codec.out_of_memory |= !room && !in->codec.damaged;
    *count = room ? *count : 0;
    return room;
}

const char *wire_get_text(struct wire_reader *in)
{
    uint64_t number = codec_unsigned(&in->codec, 0);
    if (number < FIRST_SHARED_TEXT)
        return number == TEXT_FOLLOWS ? codec_text(&in->codec, NULL) : NULL;
    if ((in->codec.damaged |= number - FIRST_SHARED_TEXT >= in->reply->texts.count))
        return NULL;
    const char *text =
        arena_strdup(in->codec.memory, in->reply->texts.items[number - FIRST_SHARED_TEXT]);
    in->codec.out_of_memory |= !text;
    return text;
}

void wire_get_struct(struct wire_reader *in, const struct shape *shape, void *object)
{
    for (const struct member *member = shape->members; member->size; member++) {
        char *place = (char *)object + member->offset;
        void *pointer = NULL;
        if (member->kind < MEMBER_TEXT) {
            code_numbers(&in->codec, member, place);
            continue;
        }
        if (member->kind == MEMBER_TEXT)
            pointer = (void *)wire_get_text(in);
        else if (codec_unsigned(&in->codec, 0) &&
                 (pointer = wire_room(in, &(size_t){0}, member->shape->size)))
            wire_get_struct(in, member->shape, pointer);
        memcpy(place, &pointer, sizeof pointer);
    }
}

void *wire_get_list(struct wire_reader *in, const struct shape *shape, size_t *count)
{
    *count = codec_count(&in->codec, 0);
    char *items = wire_room(in, count, shape->size);
    for (size_t i = 0; i < *count; i++)
        wire_get_struct(in, shape, items + i * shape->size);
    return items;
}

void wire_get_problems(struct wire_reader *in, struct problems *problems)
{
    size_t count;
    const struct js_problem *all = wire_get_list(in, &js_problem_shape, &count);
    for (size_t i = 0; i < count; i++)
        in->codec.damaged |=
            !in->codec.out_of_memory && (!all[i].file || !all[i].place || !all[i].cause);
    if (codec_is_good(&in->codec))
        problems_add_all(problems, all, count);
    in->codec.out_of_memory |= problems->out_of_memory;
}

int64_t *wire_get_times(struct wire_reader *in, size_t *count)
{
    *count = codec_count(&in->codec, 0);
    int64_t *times = wire_room(in, count, sizeof *times);
    for (size_t i = 0; i < *count; i++)
        times[i] = codec_time(&in->codec, 0, i ? times[i - 1] : 0);
    return times;
}

double *wire_get_doubles(struct wire_reader *in, size_t count)
{
    uint64_t stated = codec_unsigned(&in->codec, 0);
    in->codec.damaged |= stated && stated != count + 1;
    double *values = stated ? wire_room(in, &count, sizeof *values) : NULL;
    for (size_t i = 0; values && i < count; i++)
        values[i] = codec_double(&in->codec, 0);
    return values;
}

int wire_result(const struct wire_reader *in, struct js_error *error)
{
    return in->codec.out_of_memory ? error_no_memory(error)
           : in->codec.damaged ? error_set(error, EREMOTEIO, "the service's answer makes no sense")
                               : 0;
}
