/* Turns samples into the bytes of a live file. It does no I/O, and in a steady state no
 * allocation. Append each result with one write. */
#ifndef RECORD_WRITER_H
#define RECORD_WRITER_H

#include "record/rows.h"

struct rec_writer;

struct rec_writer *rec_writer_new(void);
void rec_writer_free(struct rec_writer *writer);

/* Makes the next sample stand alone, with header, schemas, devices and full values. Call it for a
 * new file, after a failed write, and when the header or a type has changed or been replaced. */
void rec_writer_restart(struct rec_writer *writer);

/* Gives the sample's frames, valid until the next call. Only the `type` and `read` of a table that
 * was not read are looked at. Returns 0, -ENOMEM or -E2BIG. */
int rec_writer_encode(struct rec_writer *writer, const struct rec_sample *sample,
                      const void **bytes, size_t *size);

#endif
