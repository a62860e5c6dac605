/* Reads a packed file sample by sample, as record/parser.h reads a live one. */
#ifndef RECORD_PACKED_ROWS_H
#define RECORD_PACKED_ROWS_H

#include "record/packed/file.h"
#include "record/rows.h"

struct packed_rows;

/* NULL if memory ran out. The file must outlive it. The faults of its source are not reported. */
struct packed_rows *packed_rows_new(const struct packed_file *file,
                                    struct rec_complaints complaints);
void packed_rows_free(struct packed_rows *rows);

/* 1: *sample is set, and valid until the next call; no table is `read` yet. 0: the end.
 * Otherwise -ENOMEM. */
int packed_rows_next(struct packed_rows *rows, const struct rec_sample **sample);

/* Gives the current sample its values of one type, or of all for NULL. A table with a damaged
 * chunk is left unread for its whole block. 0, -ENOMEM or the source's failure. */
int packed_rows_values(struct packed_rows *rows, const char *type);

/* It changes when the header or the types do. */
unsigned packed_rows_generation(const struct packed_rows *rows);

/* 1 if the file's next sample holds all that `sample` does, and no more. 0 if not, or -errno. */
int packed_rows_match(struct packed_rows *rows, const struct rec_sample *sample);

#endif
