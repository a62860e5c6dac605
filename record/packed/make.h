/* Packs the samples of any source, and proves the result by reading it back. */
#ifndef RECORD_PACKED_MAKE_H
#define RECORD_PACKED_MAKE_H

#include "base/error.h"
#include "base/file.h"
#include "record/packed/file.h"
#include "record/rows.h"

struct packed_outcome {
    size_t n_samples;
    uint64_t n_values;
    int64_t first_wall, last_wall;
    char host[REC_MAX_NAME + 1]; /* as the first header has it: not safe as a file name */
    bool damaged;   /* the source has bytes that could not be read, and so were not packed */
    bool cut_short; /* its last record is unfinished */
};

/* One pass over a source, to write or to compare. */
struct packed_pass;

/* Takes the next sample, with its values read. 0, or a -errno that must end the walk. */
int packed_pass_sample(struct packed_pass *pass, const struct rec_sample *sample);

/* Takes a fault that was met since the last sample. */
void packed_pass_fault(struct packed_pass *pass, struct packed_fault fault);

struct packed_input {
    /* Goes through the whole source, the same way each time. 0 or -errno. */
    int (*walk)(const struct packed_input *input, struct packed_pass *pass);
    const char *format; /* for PACKED_SOURCE_FORMAT */
    const void *data;
    size_t size;
    const void *context;
};

/* Puts the packed file in `out`; the same source always gives the same bytes. Returns 0; -ENODATA
 * if there are no samples; -ENOTSUP if the source holds something of a newer version, which packing
 * would lose; -EIO if reading back shows a difference; -E2BIG or -ENOMEM. The message does not
 * name the file. */
int packed_make(const struct packed_input *input, struct bytes *out, struct packed_outcome *outcome,
                struct js_error *error);

enum packed_comparison {
    PACKED_DIFFERS,
    PACKED_EQUALS,
    PACKED_GOES_ON /* it has all of the source's samples, and then more */
};

/* Compares a packed file in memory, which must be undamaged, with a source. Or -errno. */
int packed_compare(const struct packed_input *input, const void *data, size_t size,
                   struct packed_outcome *outcome);

/* Reads every value of a packed file in memory. 1 if all its bytes are sound, 0 if not, or -ENOMEM.
 * The outcome also has the faults of its source. */
int packed_survey(const void *data, size_t size, struct packed_outcome *outcome);

/* What a file's origin says of the bytes that it was packed from. False if it does not. */
bool packed_source_bytes(const struct packed_file *file, uint64_t *size, uint32_t *crc);

#endif
