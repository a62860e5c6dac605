/* A file of samples, opened so that as little of it is read as its format allows. */
#ifndef READER_INPUT_SAMPLE_FILE_H
#define READER_INPUT_SAMPLE_FILE_H

#include "reader/input/live.h"
#include "reader/input/pieces.h"
#include "reader/input/ranges.h"

enum {
    MOST_OPENINGS = 5 /* of a file that changes while it is read */
};

/* Set the members up to `problems`, and zero the rest. It must not be moved while open. */
struct sample_file {
    const struct js_archive *archive;
    const char *path, *name;
    struct loader *loader;
    enum rec_needs needs;
    bool reads_all_bytes; /* also of a packed file */
    bool is_loaded;       /* loader->stored holds it already */
    struct problems *problems;

    unsigned n_openings;
    struct input input;
    struct contents contents; /* has `pieces` or `parts`, unless the whole file is in memory */
    struct pieces pieces;
    struct ranges ranges;
    bool is_open, moved; /* the second says that it does not start at the first sample */
    bool too_large;
};

/* Starts at `place` if that is not NULL and fits; else at the header at `offset`, if there is one;
 * else at the start. 1, 0 if it holds no samples, or -errno. Close it in any case. */
int sample_file_open(struct sample_file *file, const struct live_place *place, uint64_t offset,
                     struct js_error *error);

/* Gives the failure of a read, which the layers above cannot tell from others; else `result`.
 * Fills *error for that, and for -ENOMEM. It can be opened again. */
int sample_file_close(struct sample_file *file, int result, struct js_error *error);

/* Whether the failure says that it was merged, packed or replaced, and may be opened again. */
bool sample_file_should_reopen(const struct sample_file *file, int result);

#endif
