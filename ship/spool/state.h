/* What the shipper remembers of one host. It is only a cache: what is lost is found out again from
 * the archive. Times are epoch seconds, but for `modified`. See docs/storage.md. */
#ifndef SHIP_SPOOL_STATE_H
#define SHIP_SPOOL_STATE_H

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"

enum {
    STATE_MAX_SIZE = 16 << 20
};

typedef ARRAY(uint64_t) offset_list;

/* Of the live file and the packed file with one START. */
struct progress {
    uint64_t start;
    uint64_t name; /* its START in the archive, if `named`; another if that was taken */
    bool named;

    offset_list segments; /* each ends where the next starts, and the last at `sent` */
    offset_list
        superseded; /* segments that a longer one covers, and that are still to be removed */
    uint64_t sent;
    uint64_t sent_check; /* a checksum of the bytes just before `sent` */
    uint64_t caught_up;  /* when the archive last had all of it */

    uint64_t unpackable; /* the size at which packing was found impossible */

    uint64_t confirmed;      /* when it was read back whole from the archive, or 0 */
    uint64_t size, modified; /* of the file then; the latter in nanoseconds */
    bool tidy;               /* and its segments are gone */
};

struct ship_state {
    char destination[1024];
    char sent_to[1024]; /* the same with its links unresolved, once something is there; else "" */
    uint64_t last_run, last_success;
    uint64_t removal_refused;     /* when the archive last did so, or 0 */
    char last_error[1024];        /* of the last run, or "" */
    ARRAY(struct progress) files; /* by start */
};

/* Into a zeroed state, which is left so on failure: -EBADMSG, -ENOTSUP if newer, or -ENOMEM. */
int ship_state_decode(struct ship_state *state, const char *text, size_t size,
                      struct js_error *error);

/* Text to free, or NULL if memory ran out. */
char *ship_state_encode(const struct ship_state *state);

void ship_state_free(struct ship_state *state);

/* Forgets all that concerns the archive. */
void progress_reset(struct progress *progress);

#endif
