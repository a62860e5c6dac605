#include "reader/input/loader.h"

#include <endian.h>
#include <errno.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "record/packed/file.h"

enum {
    GZIP_TRAILER = 8,
    BEST_DEFLATE_RATIO = 1032,
    HIGHEST_RATIO = 100,
    ALWAYS_INFLATED = 256 << 20
};

bool loader_is_gzip(const char *data, size_t size)
{
    return size >= 2 && data[0] == '\x1f' && data[1] == '\x8b';
}

/* The size that the last four bytes declare, if the file ends where it should. */
static size_t declared_size(const struct bytes *stored)
{
    uint32_t size = 0;
    if (stored->size >= GZIP_TRAILER)
        memcpy(&size, stored->data + stored->size - sizeof size, sizeof size);
    return le32toh(size);
}

/* Real files shrink some ten times, so a small one that fills memory is refused early. */
static size_t largest_inflated(const struct loader *loader)
{
    size_t size = loader->stored.size * HIGHEST_RATIO;
    return size < ALWAYS_INFLATED    ? ALWAYS_INFLATED
           : size < LARGEST_CONTENTS ? size
                                     : LARGEST_CONTENTS;
}

static int grow(struct loader *loader)
{
    struct bytes *out = &loader->inflated;
    size_t largest = largest_inflated(loader), wanted = out->capacity + out->capacity / 2 + 4096;
    if (out->capacity >= largest)
        return -EFBIG;
    return bytes_reserve(out, wanted < largest ? wanted : largest);
}

/* Inflates one member onto the end of loader->inflated. */
static int inflate_member(struct loader *loader, size_t *offset)
{
    struct bytes *out = &loader->inflated;
    for (;;) {
        size_t used, made;
        enum libdeflate_result status = libdeflate_gzip_decompress_ex(
            loader->decompressor, loader->stored.data + *offset, loader->stored.size - *offset,
            out->data + out->size, out->capacity - out->size, &used, &made);
        if (status == LIBDEFLATE_SUCCESS) {
            *offset += used;
            out->size += made;
            return 0;
        }
        int result = status == LIBDEFLATE_INSUFFICIENT_SPACE ? grow(loader) : -EBADMSG;
        if (result < 0)
            return result;
    }
}

/* libdeflate gives all or nothing, so zlib recovers a member that was cut short. Nothing is kept
 * of one that is corrupt: only the checksum at its end could say where the wrong bytes start. */
static int salvage_member(struct loader *loader, size_t offset)
{
    struct bytes *out = &loader->inflated;
    z_stream stream = {.next_in = (Bytef *)loader->stored.data + offset,
                       .avail_in = (uInt)(loader->stored.size - offset)};
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
        return -ENOMEM;
    int status, result = 0;
    do {
        size_t used = out->size + stream.total_out;
        if (used == out->capacity)
            result = grow(loader);
        stream.next_out = (Bytef *)out->data + used;
        stream.avail_out = (uInt)(out->capacity - used);
        status = inflate(&stream, Z_NO_FLUSH);
    } while (!result && status == Z_OK);
    size_t made = stream.total_out, declared = declared_size(&loader->stored);
    inflateEnd(&stream);
    if (result < 0 || status == Z_MEM_ERROR)
        return result ? result : -ENOMEM;

    /* Corruption can also run off the end, but then the trailer is still there. */
    bool has_trailer = made > declared - declared / 8 && made < declared + declared / 8;
    if (status != Z_BUF_ERROR || has_trailer)
        return -EBADMSG;
    out->size += made;
    return 0;
}

static bool only_zeros(const char *data, size_t size)
{
    while (size && !data[size - 1])
        size--;
    return !size;
}

static int inflate_all(struct loader *loader, struct contents *contents, struct problems *problems)
{
    const struct bytes *stored = &loader->stored;
    size_t offset = 0, guess = declared_size(stored);
    if (guess > stored->size * BEST_DEFLATE_RATIO || guess > largest_inflated(loader))
        guess = stored->size;
    if (!loader->decompressor)
        loader->decompressor = libdeflate_alloc_decompressor();
    if (!loader->decompressor || bytes_reserve(&loader->inflated, guess + 1) < 0)
        return -ENOMEM;
    loader->inflated.size = 0;

    int result = 0;
    while (!result && loader_is_gzip(stored->data + offset, stored->size - offset))
        result = inflate_member(loader, &offset);
    if (!result && only_zeros(stored->data + offset, stored->size - offset))
        return 0;
    contents->incomplete = true;
    if (result == -EBADMSG && (result = salvage_member(loader, offset)) == 0)
        offset = stored->size;
    char place[32];
    snprintf(place, sizeof place, "byte %zu", offset);
    if (result == -EFBIG)
        loader->inflated.size = 0;
    if (result == -EFBIG)
        problems_add(problems, JS_PROBLEM_UNREADABLE, contents->name, place,
                     "it inflates to over %zu MiB", largest_inflated(loader) >> 20);
    else if (offset == stored->size)
        problems_add(problems, JS_PROBLEM_CUT_SHORT, contents->name, place,
                     "the gzip data is cut short");
    else
        problems_add(problems, JS_PROBLEM_DAMAGED, contents->name, place,
                     "the gzip data from here on is corrupt, so none of it can be trusted");
    return result == -ENOMEM ? result : 0;
}

int loader_unwrap(struct loader *loader, const char *name, struct contents *contents,
                  struct problems *problems)
{
    *contents =
        (struct contents){.name = name, .data = loader->stored.data, .size = loader->stored.size};
    if (!loader_is_gzip(contents->data, contents->size))
        return 0;
    int result = inflate_all(loader, contents, problems);
    if (result < 0)
        return result;
    bytes_finish(&loader->inflated, loader->inflated.size);
    contents->data = loader->inflated.data;
    contents->size = loader->inflated.size;
    return 0;
}

void loader_free(struct loader *loader)
{
    free(loader->stored.data);
    free(loader->inflated.data);
    libdeflate_free_decompressor(loader->decompressor);
    packed_decoder_free(loader->decoder);
    *loader = (struct loader){0};
}
