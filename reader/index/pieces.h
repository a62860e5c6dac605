/* Sources and records of accounting, as the index keeps them. */
#ifndef READER_INDEX_PIECES_H
#define READER_INDEX_PIECES_H

#include "reader/core/codec.h"
#include "reader/runs/inventory.h"

enum {
    RECORDS_IN_A_PIECE = 32
};

void piece_write_source(struct codec *codec, struct source *source);

/* How much of a source to read. */
struct piece_needs {
    const struct names
        *jobs; /* their job_sections, and one more if need be to show there are some */
    bool jobless;
};

/* `needs` is NULL for all. NULL if the codec failed. */
struct source *piece_read_source(struct codec *codec, const char *path,
                                 const struct piece_needs *needs);

void piece_write_records(struct codec *codec, const struct ledger_entry *entries, size_t count,
                         struct problems *problems, const char *path);

/* Adds to the ledger. Rows are numbered from `first_row`. */
void piece_read_records(struct codec *codec, struct ledger *ledger, const char *path, size_t file,
                        size_t first_row);

#endif
