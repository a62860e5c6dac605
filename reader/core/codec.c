#include "reader/core/codec.h"

#include <libdeflate.h>
#include <stdio.h>

#include "base/text.h"
#include "record/cells.h"

struct codec codec_read(const void *data, size_t size, struct arena *memory)
{
    struct codec codec = {.memory = memory, .reading = true, .damaged = true};
    if (size < 4)
        return codec;
    codec.at = data;
    codec.end = codec.at + size - 4;
    uint32_t checksum = 0;
    for (int i = 0; i < 4; i++)
        checksum |= (uint32_t)codec.end[i] << 8 * i;
    codec.damaged = checksum != libdeflate_crc32(1, data, size - 4);
    return codec;
}

static bool make_room(struct codec *codec, size_t size)
{
    struct bytes *out = &codec->out;
    bool has_room = out->size + size + BYTES_PADDING <= out->capacity ||
                    bytes_reserve(out, 2 * (out->size + size)) == 0;
    codec->out_of_memory |= !has_room;
    return has_room;
}

static void put(struct codec *codec, const void *data, size_t size)
{
    if (!make_room(codec, size))
        return;
    memcpy(codec->out.data + codec->out.size, data, size);
    codec->out.size += size;
}

void codec_seal(struct codec *codec)
{
    uint32_t checksum = codec->out.size ? libdeflate_crc32(1, codec->out.data, codec->out.size) : 1;
    for (int i = 0; i < 4; i++)
        put(codec, &(unsigned char){(unsigned char)(checksum >> 8 * i)}, 1);
}

uint64_t codec_unsigned(struct codec *codec, uint64_t value)
{
    if (!codec->reading) {
        if (make_room(codec, VARINT_MAX)) {
            uint8_t *start = (uint8_t *)codec->out.data;
            codec->out.size = (size_t)(varint_put(start + codec->out.size, value) - start);
        }
        return value;
    }
    value = 0;
    for (unsigned shift = 0; shift < 64 && !codec->damaged && codec->at < codec->end; shift += 7) {
        value |= (uint64_t)(*codec->at & 127) << shift;
        if (*codec->at++ < 128)
            return value;
    }
    codec->damaged = true;
    return 0;
}

int64_t codec_signed(struct codec *codec, int64_t value)
{
    uint64_t zigzag = codec_unsigned(codec, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
    return (int64_t)(zigzag >> 1 ^ (zigzag & 1 ? UINT64_MAX : 0));
}

int64_t codec_time(struct codec *codec, int64_t value, int64_t near)
{
    int64_t step = codec_signed(codec, (int64_t)((uint64_t)value - (uint64_t)near));
    return (int64_t)((uint64_t)near + (uint64_t)step);
}

/* With its bytes reversed, a round figure is short. */
double codec_double(struct codec *codec, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = __builtin_bswap64(codec_unsigned(codec, __builtin_bswap64(bits)));
    memcpy(&value, &bits, sizeof value);
    return value;
}

size_t codec_count(struct codec *codec, size_t count)
{
    uint64_t value = codec_unsigned(codec, count);
    if (codec->reading && !codec->damaged && value > (size_t)(codec->end - codec->at))
        codec->damaged = true;
    return codec_is_good(codec) ? value : 0;
}

const char *codec_optional_text(struct codec *codec, const char *text)
{
    size_t size = codec_count(codec, text && !codec->reading ? strlen(text) + 1 : 0);
    if (!codec->reading) {
        if (text)
            put(codec, text, size);
        return text;
    }
    if (!size)
        return NULL;
    text = (const char *)codec->at;
    codec->at += size;
    if (text[size - 1]) {
        codec->damaged = true;
        return NULL;
    }
    if (codec->memory && !(text = arena_strndup(codec->memory, text, size - 1)))
        codec->out_of_memory = true;
    return text;
}

const char *codec_text(struct codec *codec, const char *text)
{
    text = codec_optional_text(codec, text);
    codec->damaged |= !text && !codec->out_of_memory;
    return text ? text : "";
}

const void *codec_bytes(struct codec *codec, const void *data, size_t *size)
{
    *size = codec_count(codec, *size);
    if (!codec->reading && *size)
        put(codec, data, *size);
    if (!codec->reading || !*size)
        return data;
    codec->at += *size;
    return codec->at - *size;
}

void codec_problems(struct codec *codec, struct problems *problems, const char *path)
{
    size_t count = codec_count(codec, problems->list.count);
    for (size_t i = 0; i < count && codec_is_good(codec); i++) {
        struct js_problem problem =
            codec->reading ? (struct js_problem){.file = ""} : problems->list.items[i];
        problem.kind = (enum js_problem_kind)codec_unsigned(codec, problem.kind);
        bool in_path = codec_unsigned(codec, text_starts(problem.file, path));
        const char *rest =
            codec_text(codec, problem.file + (in_path && !codec->reading ? strlen(path) : 0));
        problem.place = codec_text(codec, problem.place);
        problem.cause = codec_text(codec, problem.cause);
        if (!codec->reading)
            continue;
        codec->damaged |= !js_problem_kind_name(problem.kind);
        const char *file = arena_printf(&problems->text, "%s%s", in_path ? path : "", rest);
        if (file)
            problems_add(problems, problem.kind, file, problem.place, "%s", problem.cause);
        codec->out_of_memory |= !file || problems->out_of_memory;
    }
}
