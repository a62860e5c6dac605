/* Turns a finished live file into a packed one, in the spool. */
#ifndef SHIP_PACKING_H
#define SHIP_PACKING_H

#include "ship/spool/host.h"

/* 1 if the live file is gone; 0 if it stays, being in use or not fit to be packed; or -errno.
 * The host must then be listed again. */
int packing_pack(struct host *host, struct record *record, struct js_error *error);

/* Whether it was tried at this size, and cannot be packed without loss. */
static inline bool packing_is_impossible(const struct host *host, const struct record *record)
{
    return record->size && record->progress->unpackable == record->size &&
           !host_has_both_forms(host, record);
}

/* Gives each START-N.jsp, which `jobstats pack` makes, a name that is shipped, and lists anew. */
int packing_adopt_namesakes(struct host *host, struct js_error *error);

#endif
