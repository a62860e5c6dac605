/* MessagePack maps with named members, in checksummed frames: what summaries are made of. */
#ifndef READER_SUMMARIES_MAPS_H
#define READER_SUMMARIES_MAPS_H

#include "base/file.h"
#include "record/unpack.h"

enum {
    SUMMARY_LONGEST_TEXT = 16 << 20 /* a list of hosts */
};

/* A zeroed one is empty; free(bytes.data) releases it. Failures are sticky. */
struct map_writer {
    struct bytes bytes;
    int failure; /* 0, -ENOMEM or -E2BIG */
};

/* Each writes a member of a map, or for a NULL name an item of an array. */
void put_map(struct map_writer *out, const char *name, size_t n_members);
void put_array(struct map_writer *out, const char *name, size_t n_items);
void put_named_text(struct map_writer *out, const char *name, const char *text); /* NULL is nil */
void put_count(struct map_writer *out, const char *name, uint64_t count);
void put_time(struct map_writer *out, const char *name, int64_t time);
void put_number(struct map_writer *out, const char *name, double number); /* NaN is nil */
void put_flag(struct map_writer *out, const char *name, bool flag);
void put_bin(struct map_writer *out, const char *name, const void *data, size_t size);
void put_named_facts(struct map_writer *out, const char *name, struct rec_facts facts);

void put_raw(struct map_writer *out, const void *data, size_t size);

/* What is written between them is the frame's body. */
size_t put_frame_start(struct map_writer *out);
void put_frame_end(struct map_writer *out, size_t start);

struct map_reader {
    struct unpack unpack;
    struct fields root;
    msgpack_zone *zone;
};

/* Text goes to `memory`. Failures are in reader->unpack.failure. Always close it. */
void map_open(struct map_reader *reader, const void *data, size_t size, struct arena *memory);
void map_open_frame(struct map_reader *reader, const uint8_t *frame, size_t size,
                    struct arena *memory);
int map_close(struct map_reader *reader); /* returns the failure */

/* A member that is missing or nil gives NULL, 0, NaN, false or nothing. One of another type fails.
 */
struct fields get_member(struct fields map, const char *name);
struct fields get_map(struct unpack *in, struct fields map, const char *name);
struct fields get_array(struct unpack *in, struct fields map, const char *name);
const char *get_named_text(struct unpack *in, struct fields map, const char *name);
const char *get_words(struct unpack *in, struct fields map, const char *name); /* "" for NULL */
uint64_t get_count(struct unpack *in, struct fields map, const char *name);
int64_t get_time(struct unpack *in, struct fields map, const char *name);
double get_number(struct unpack *in, struct fields map, const char *name);
double take_number(struct unpack *in, struct fields *items); /* the next of an array */
bool get_flag(struct unpack *in, struct fields map, const char *name);
struct rec_facts get_named_facts(struct unpack *in, struct fields map, const char *name);

#endif
