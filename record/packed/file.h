/* Reads a packed file: its index, then only the columns that are wanted. See docs/formats.md.
 *
 * A file is a run of blocks. A block is consecutive samples with one header and one list of types,
 * and has a table for each type. A table has a column for each key of each device, and a row for
 * each of the block's samples. */
#ifndef RECORD_PACKED_FILE_H
#define RECORD_PACKED_FILE_H

#include "record/record.h"

/* Facts of a file's origin. Any may be missing. */
#define PACKED_SOURCE_FORMAT "format" /* "live", "segments" (with holes) or "tacc_stats" */
#define PACKED_SOURCE_BYTES "bytes"   /* how much of the source it holds, after any gzip */
#define PACKED_SOURCE_CRC "crc32"     /* of those bytes, in decimal */

enum {
    PACKED_MAX_ROWS = 1024,       /* samples in a block */
    PACKED_MAX_CELLS = 1 << 22,   /* rows x devices x keys of a table */
    PACKED_MAX_BLOCK = 1 << 24,   /* the same, of all the tables of a block */
    PACKED_MAX_INDEX = 64 << 20,  /* bytes in the index, inflated */
    PACKED_MAX_SAMPLES = 1 << 22, /* in a file */
    PACKED_MAX_FAULTS = 1000,     /* of its source, that a file keeps */
    PACKED_FIRST_READ = 16 << 10, /* packed_open starts with so many bytes from the end */
    PACKED_RECOGNISED_BY = 8      /* bytes at either end */
};

/* Where the bytes lie. `read` fills all of `out`, and returns 0 or -errno, which is passed on.
 * If it is NULL, `context` is the whole file in memory. */
struct packed_source {
    int (*read)(const void *context, uint64_t offset, size_t size, void *out);
    const void *context;
    uint64_t size;
};

struct packed_sample {
    int64_t wall, monotonic;
    const uint8_t *job_list; /* the same pointer for as long as jobs and facts stay the same */
    const struct rec_mark *marks;
    uint32_t n_marks;
    uint16_t n_jobs;
    bool is_partial;
};

struct packed_chunk {
    uint64_t offset;
    uint32_t size;
    uint32_t end_key; /* it holds the keys from the end of the chunk before up to this one */
};

struct packed_table {
    const struct rec_type *type; /* equal types of one file have the same pointer */
    const struct packed_chunk *chunks;
    size_t n_chunks;       /* 0 if no sample of the block read the type */
    uint64_t offset, size; /* of all its chunks, which lie in a row */
};

struct packed_block {
    const struct rec_header *header; /* the same pointer for as long as it stays the same */
    const struct packed_sample *samples;
    size_t n_samples, first_sample;
    const struct packed_table *tables;
    size_t n_tables;
    uint64_t offset, size; /* of all its tables, which lie in a row */
};

/* What was wrong with the source that the file was packed from. */
struct packed_fault {
    enum rec_fault fault;
    size_t sample;    /* it was met on the way to this sample (or the end), or in its values */
    bool in_values;   /* so only a reader of that sample's values reports it */
    const char *type; /* and a reader of one type only if it is this one; may be "" */
    const char *unit; /* of `position`: "byte" or "line" */
    uint64_t position;
    const char *cause;
};

/* It does not change once open, so threads may share it if its source allows that. */
struct packed_file {
    struct packed_source source;
    struct rec_facts origin;
    const struct packed_block *blocks;
    size_t n_blocks, n_samples;
    const struct rec_job *jobs;        /* that the samples' lists refer to */
    const struct packed_fault *faults; /* in order of `sample` */
    size_t n_faults;
    bool complete; /* the footer was sound; otherwise the blocks were found from the start */
};

/* Whether the data, a whole file or either end of one, is that of a packed file. */
bool packed_recognise(const void *data, size_t size);

/* Reads the index, usually with one read. Damage is no failure: it is reported, with byte offsets,
 * and the file has the blocks that could be found. 0, -ENOMEM or the source's failure. */
int packed_open(struct packed_source source, struct rec_complaints complaints,
                struct packed_file **file);
void packed_close(struct packed_file *file);

/* Writes the first so many of a sample's jobs. */
void packed_list_jobs(const struct packed_file *file, const struct packed_sample *sample,
                      struct rec_job *jobs, size_t count);

/* Checks the bytes that reading every value does not touch: the spare copy of the index. */
int packed_check_spares(const struct packed_file *file, struct rec_complaints complaints);

/* The devices of one sample, in its order, as numbers among the table's devices. */
struct packed_lineup {
    const uint32_t *devices;
    size_t count;
};

struct packed_layout {
    const char *const *devices; /* of any row, in order of first sight; a name may repeat */
    size_t n_devices, n_rows;
    const struct packed_lineup *const *lineups; /* [row]; NULL where the type was not read */
    bool uniform;                               /* every row has all the devices, in this order */
};

struct packed_column {
    const uint64_t *values; /* [row]; NULL if every value that is present is `constant` */
    const uint8_t *present; /* [row]: 0, 1 or REC_AFTER_UNKNOWN; NULL if all are 1 */
    uint64_t constant;
};

/* Holds one table at a time, and reuses its memory. Keep one for each thread, across files. */
struct packed_decoder;

struct packed_decoder *packed_decoder_new(void);
void packed_decoder_free(struct packed_decoder *decoder);

/* Makes the columns' values in `memory`, where they outlast their table. NULL ends that. */
void packed_decoder_keep(struct packed_decoder *decoder, struct arena *memory);

/* From now on only the values of a block's first so many rows are sure to be right. 0 is all. */
void packed_decoder_stop_after(struct packed_decoder *decoder, size_t n_rows);

/* The next two return 0; -EBADMSG for damage, which has been reported once; -ENOMEM; or the
 * source's failure. What they give is valid until the decoder turns to another table. */

/* Turns to a table that has chunks. With `whole` they are fetched in one read; otherwise each is
 * fetched when a key needs it. */
int packed_decode_table(struct packed_decoder *decoder, const struct packed_file *file,
                        const struct packed_block *block, const struct packed_table *table,
                        bool whole, struct rec_complaints complaints,
                        const struct packed_layout **layout);

/* [row]: whether the sample has this one of the table's devices; NULL if all do. */
const uint8_t *packed_device_rows(const struct packed_decoder *decoder, size_t device);

/* Gives a key's column for each device, decoding only it and the few keys that it builds on.
 * Other keys may be sound when this one is damaged. */
int packed_decode_key(struct packed_decoder *decoder, size_t key,
                      const struct packed_column **columns);

#endif
