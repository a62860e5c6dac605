#include "record/frame.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>

/* The NUL keeps users' text, which never holds one, from posing as a frame. */
static const uint8_t sync_bytes[] = {0x94, 0xce, 'J', 'S', 0x00, 0xf5, 0xce};

enum {
    SIZE_AT = 7,
    CHECKSUM_TAG_AT = 11,
    CHECKSUM_AT = 12,
    UINT32_TAG = 0xce
};

static void put_u32(uint8_t *out, uint32_t value)
{
    value = htobe32(value);
    memcpy(out, &value, sizeof value);
}

static uint32_t get_u32(const uint8_t *in)
{
    uint32_t value;
    memcpy(&value, in, sizeof value);
    return be32toh(value);
}

static uint32_t checksum(const uint8_t *frame, size_t body_size)
{
    return libdeflate_crc32(libdeflate_crc32(0, frame + SIZE_AT, 4), frame + FRAME_PREFIX,
                            body_size);
}

void frame_seal(uint8_t *frame, size_t body_size)
{
    memcpy(frame, sync_bytes, sizeof sync_bytes);
    put_u32(frame + SIZE_AT, (uint32_t)body_size);
    frame[CHECKSUM_TAG_AT] = UINT32_TAG;
    put_u32(frame + CHECKSUM_AT, checksum(frame, body_size));
}

enum frame_state frame_check(const uint8_t *data, size_t available, size_t *body_size)
{
    *body_size = 0;
    size_t compared = available < sizeof sync_bytes ? available : sizeof sync_bytes;
    if (memcmp(data, sync_bytes, compared) != 0)
        return FRAME_BROKEN;
    if (available < FRAME_PREFIX)
        return FRAME_UNFINISHED;
    size_t size = get_u32(data + SIZE_AT);
    if (size > FRAME_MAX_BODY || data[CHECKSUM_TAG_AT] != UINT32_TAG)
        return FRAME_BROKEN;
    if (size > available - FRAME_PREFIX)
        return FRAME_UNFINISHED;
    *body_size = size;
    return get_u32(data + CHECKSUM_AT) == checksum(data, size) ? FRAME_SOUND : FRAME_BROKEN;
}

const uint8_t *frame_search(const uint8_t *data, size_t size)
{
    return memmem(data, size, sync_bytes, sizeof sync_bytes);
}
