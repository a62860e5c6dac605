/* The envelope of a live file's frames: the MessagePack array [sync, size, checksum, body]. */
#ifndef RECORD_FRAME_H
#define RECORD_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FORMAT_MAJOR = 2, /* the newest; version 1 is still written where no sample is partial */
    FORMAT_MINOR = 0,
    WHOLE_SAMPLE_FIELDS = 6, /* after its kind; a partial one has one more */
    FRAME_PREFIX = 16,
    FRAME_MAX_BODY = 64 << 20,
    SAMPLES_PER_HEADER = 64,
    PARTIAL_SAMPLES_PER_HEADER = 1024,
};

enum frame_kind {
    FRAME_HEADER,
    FRAME_SCHEMA,
    FRAME_DEVICES,
    FRAME_JOBS,
    FRAME_SAMPLE
};

enum frame_state {
    FRAME_SOUND,
    FRAME_UNFINISHED,
    FRAME_BROKEN
};

/* Fills in the prefix of a frame whose body follows it. */
void frame_seal(uint8_t *frame, size_t body_size);

/* Examines the frame at `data`. *body_size is the number of bytes that were checksummed. */
enum frame_state frame_check(const uint8_t *data, size_t available, size_t *body_size);

/* The first place in the data where a frame may start, or NULL. */
const uint8_t *frame_search(const uint8_t *data, size_t size);

#endif
