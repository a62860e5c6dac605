/* What says where summaries lie: the head of a day's file, and the catalog of those files. */
#ifndef READER_SUMMARIES_HEADS_H
#define READER_SUMMARIES_HEADS_H

#include "reader/summaries/entry.h"

/* Some runs, of a block or of a whole file. */
struct extent {
    const char *name;             /* of the file, in the catalog */
    const char *lowest, *highest; /* of all their ids, by strverscmp */
    struct period period;
    uint64_t size; /* in bytes */
};

struct extents {
    ARRAY(struct extent) list;
};

/* Every run that touches the period, and had ended when the archive was `listed`, has a summary. */
struct completion {
    struct period period;
    int64_t listed;
};

struct summary_catalog {
    struct extents files;
    ARRAY(struct completion) complete;
};

/* Starting from a zeroed one. */
void extent_widen(struct extent *extent, const struct extent *more);

/* A day's whole file, and its extent. It sorts the entries. */
void day_write(struct map_writer *out, const struct summary_entry **entries, size_t count,
               struct extent *whole);
void summary_catalog_write(struct map_writer *out, const struct summary_catalog *catalog);

/* Each reads a sound frame. Besides -ENOMEM and -EBADMSG, -ENOTSUP is a newer format. */
int day_read_head(const uint8_t *frame, size_t size, struct arena *memory, struct extents *blocks,
                  struct js_error *error);
int summary_catalog_read(const uint8_t *frame, size_t size, struct arena *memory,
                         struct summary_catalog *catalog);

#endif
