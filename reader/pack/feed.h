/* A file of any kind as a source for packing. */
#ifndef READER_PACK_FEED_H
#define READER_PACK_FEED_H

#include "reader/input/input.h"
#include "record/packed/make.h"

/* Start zeroed, or with problems that its container has. Free only `problems`. It must not move. */
struct pack_source {
    struct contents contents;
    const struct input_format *format;
    struct packed_input feed;
    struct problems problems; /* of its wrapping; the packed file keeps them too */
    bool has_holes;           /* it was joined from segments, and some were missing */
};

/* Takes what is in loader->stored. 1; 0 if it is no file of samples, as `problems` then says;
 * or -ENOMEM. */
int pack_source_open(struct pack_source *source, struct loader *loader, const char *name);

#endif
