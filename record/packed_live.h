/* Packs a live file, and proves the result. */
#ifndef RECORD_PACKED_LIVE_H
#define RECORD_PACKED_LIVE_H

#include "base/error.h"
#include "base/file.h"
#include "record/packed.h"

struct packed_outcome {
    size_t n_samples;
    uint64_t n_values;
    int64_t first_wall;
    char host[REC_MAX_NAME + 1]; /* as the first header has it: not safe as a file name */
    bool damaged;   /* the source has bytes that could not be read, and so were not packed */
    bool cut_short; /* its last record is unfinished */
};

/*
 * Puts the packed file in `out`, then reads it back and compares every sample with the source.
 * Returns 0; -ENODATA if there are no samples; -ENOTSUP if the source holds something of a newer
 * version, which packing would lose; -EIO if the comparison fails; -E2BIG or -ENOMEM.
 * The message does not name the file.
 */
int packed_from_live(const void *data, size_t size, struct bytes *out,
                     struct packed_outcome *outcome, struct js_error *error);

#endif
