/* msgpack-c allocates for an array as soon as it has read its length, so five bytes can ask for
 * 100 GB. This looks first. */
#ifndef RECORD_SAFE_UNPACK_H
#define RECORD_SAFE_UNPACK_H

#include <msgpack.h>

enum {
    UNPACK_MAX_ITEMS = 1 << 22,
    UNPACK_MAX_DEPTH = 16
};

/* As msgpack_unpack, for data that is exactly one object. 0, -EBADMSG or -ENOMEM. */
int safe_unpack(const void *data, size_t size, msgpack_zone *zone, msgpack_object *object);

#endif
