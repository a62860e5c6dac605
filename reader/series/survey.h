/* What gather.c finds out in a first pass over a type's samples, for fill.c to copy them by. */
#ifndef READER_SERIES_SURVEY_H
#define READER_SERIES_SURVEY_H

#include "base/names.h"
#include "reader/series/layout.h"
#include "reader/series/timeline.h"

enum {
    PIECES_BETWEEN_RELEASES = 8 /* of a page file's pages */
};

/* One of the job's devices in a block. */
struct placed_device {
    uint32_t place;  /* in the block */
    uint32_t number; /* among the table's devices, in order of first sight */
    uint32_t stored; /* among the files' devices */
};

/* Consecutive rows of the table that come from one block, with the same control words. */
struct piece {
    const struct block *block;
    size_t layout;
    const struct placed_device *devices;
    size_t n_devices;
    bool repeats_slots; /* it names a device with slots twice */
    size_t first, count;
    size_t first_in_block;
};

struct survey {
    const struct js_archive *archive;
    const struct timeline *timeline;
    struct js_table *table;
    ARRAY(struct layout) layouts;
    ARRAY(struct piece) pieces;
    struct names devices, stored_devices;
    size_t *position; /* of each device in the table, by number */
    struct arena scratch;
};

/* Writes raw values and states into the zeroed arrays of a table that is the survey's, or has only
 * its devices from `first_device` on. 0 or -ENOMEM. */
int fill_table(const struct survey *survey, struct js_table *table, size_t first_device);

#endif
