/* Brings a file's contents into memory, through gzip if need be. It reuses its buffers. */
#ifndef READER_INPUT_LOADER_H
#define READER_INPUT_LOADER_H

#include <stdbool.h>

#include "base/file.h"
#include "reader/core/problems.h"
#include "record/parser.h"

#define LARGEST_CONTENTS ((size_t)2 << 30)

/* A zeroed one is ready. */
struct loader {
    struct bytes stored, inflated;
    struct libdeflate_decompressor *decompressor;
    struct packed_decoder *decoder; /* NULL until it is needed */
    struct pool *pool;              /* whose thread it belongs to, or NULL */
};

/* Followed by BYTES_PADDING readable bytes, and valid until the loader is used again. */
struct contents {
    const char *name;
    const char *data;
    size_t size;
    bool incomplete; /* the rest was lost in compression, and that has been reported */
    const struct packed_source *parts; /* in place of the data, for a packed file read in parts */
    struct pieces *pieces;             /* likewise, for a live file */
    enum rec_needs needs;              /* 0 for all */
};

bool loader_is_gzip(const char *data, size_t size);

/* Gives the sound contents of what is in loader->stored, and reports the rest. 0 or -ENOMEM. */
int loader_unwrap(struct loader *loader, const char *name, struct contents *contents,
                  struct problems *problems);
void loader_free(struct loader *loader);

#endif
