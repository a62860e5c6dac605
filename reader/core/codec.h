/* The index's blobs: numbers and text in turn, then a checksum, which SQLite does not keep.
 * One function describes a struct for both directions. Failures are sticky. */
#ifndef READER_CORE_CODEC_H
#define READER_CORE_CODEC_H

#include "base/file.h"
#include "reader/core/problems.h"
#include "record/record.h"

/* A zeroed one writes; free(out.data) releases it. */
struct codec {
    struct bytes out;
    const unsigned char *at, *end; /* when reading */
    struct arena *memory;          /* for the text that is read; if NULL, it is borrowed */
    bool reading, damaged, out_of_memory;
};

struct codec codec_read(const void *data, size_t size, struct arena *memory);
void codec_seal(struct codec *codec);

static inline bool codec_is_good(const struct codec *codec)
{
    return !codec->damaged && !codec->out_of_memory;
}

/* Each writes its argument and returns it, or ignores it and returns what it reads. */
uint64_t codec_unsigned(struct codec *codec, uint64_t value);
int64_t codec_signed(struct codec *codec, int64_t value);
int64_t codec_time(struct codec *codec, int64_t value, int64_t near);
double codec_double(struct codec *codec, double value);
size_t codec_count(struct codec *codec, size_t count);                  /* of things that follow */
const char *codec_text(struct codec *codec, const char *text);          /* never NULL */
const char *codec_optional_text(struct codec *codec, const char *text); /* may be NULL */

/* What is read is borrowed from the data. */
const void *codec_bytes(struct codec *codec, const void *data, size_t *size);

/* The problems are of the file `path`, whose name is not stored: it is spelt in many ways. */
void codec_problems(struct codec *codec, struct problems *problems, const char *path);

#endif
