/* Typed reading of MessagePack arrays. The first failure sticks, and later reads give empty
 * values, so that a frame needs one check at its end. */
#ifndef RECORD_UNPACK_H
#define RECORD_UNPACK_H

#include <msgpack.h>

#include "record/record.h"

struct unpack {
    struct arena *arena; /* receives strings and facts */
    int failure;         /* 0, -EBADMSG or -ENOMEM */
};

struct fields {
    const msgpack_object *next;
    size_t left;
};

void unpack_require(struct unpack *unpack, bool condition);
void *unpack_alloc(struct unpack *unpack, size_t count, size_t size);

/* Each takes the next of `fields`. */
struct fields unpack_array(struct unpack *unpack, struct fields *fields, size_t most);
struct fields unpack_map(struct unpack *unpack, struct fields *fields); /* key, value, key, ... */
uint64_t unpack_number(struct unpack *unpack, struct fields *fields, uint64_t most);
const char *unpack_text(struct unpack *unpack, struct fields *fields, size_t longest);
msgpack_object_bin unpack_bin(struct unpack *unpack, struct fields *fields);
struct rec_facts unpack_facts(struct unpack *unpack, struct fields *fields);

#endif
