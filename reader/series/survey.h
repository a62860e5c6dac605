/* What gather.c finds out in a first pass over a type's samples, for fill.c to copy them by. */
#ifndef READER_SERIES_SURVEY_H
#define READER_SERIES_SURVEY_H

#include "base/cpulist.h"
#include "base/names.h"
#include "reader/series/layout.h"
#include "reader/series/timeline.h"

/* A device of a file. */
struct placed_device {
    ssize_t number; /* among the table's devices in order of first sight; -1 if not the job's */
    size_t stored;  /* among the files' devices */
};

/* A shape that feeds the table. */
struct feed {
    const struct shape *shape;
    size_t layout;
    struct placed_device *devices;
    bool repeats_slots; /* it names a device with slots twice */
};

/* Consecutive rows of the table that come from one block, with the same control words. */
struct piece {
    const struct block *block;
    size_t feed;
    size_t first, count;
    size_t first_in_block;
};

struct survey {
    const struct js_archive *archive;
    const struct timeline *timeline;
    struct js_table *table;
    ARRAY(struct layout) layouts;
    ARRAY(struct feed) feeds;
    ARRAY(struct piece) pieces;
    struct names devices, stored_devices;
    size_t *position; /* of each device in the table, by number */
    struct arena scratch;
    struct cpulist cpus;
    bool has_cpus;
};

/* Writes raw values and states into the table's zeroed arrays. 0 or -ENOMEM. */
int fill_table(struct survey *survey);

#endif
