/* Turns samples into the bytes of a packed file. It holds one block, of bounded size, at a time. */
#ifndef RECORD_PACKED_WRITER_H
#define RECORD_PACKED_WRITER_H

#include "record/packed/file.h"
#include "record/rows.h"

/* Takes the file's next bytes. 0, or -errno, which is passed on. */
struct packed_sink {
    int (*write)(void *context, const void *data, size_t size);
    void *context;
};

struct packed_writer;

/* NULL if memory ran out. `origin` is copied. */
struct packed_writer *packed_writer_new(struct packed_sink sink, struct rec_facts origin);
void packed_writer_free(struct packed_writer *writer);

/* These return 0, -ENOMEM, -E2BIG past a limit, or the sink's failure. A failure sticks. */

/* Copies the sample, with the tables that are `read`. */
int packed_writer_add(struct packed_writer *writer, const struct rec_sample *sample);

/* Keeps a fault of the source. Its `sample` is ignored: it is the next one to be added. */
int packed_writer_add_fault(struct packed_writer *writer, const struct packed_fault *fault);

/* Writes the last block and the footer. */
int packed_writer_finish(struct packed_writer *writer);

#endif
