/* A live file as a source for packing. */
#ifndef RECORD_PACKED_LIVE_H
#define RECORD_PACKED_LIVE_H

#include "record/packed/make.h"

struct packed_input packed_live_input(const void *data, size_t size);

/* Packs a live file and proves the result, as packed_make does. Damage is no failure: see
 * *outcome before removing the source. */
int packed_from_live(const void *data, size_t size, struct bytes *out,
                     struct packed_outcome *outcome, struct js_error *error);

#endif
