/* Reads the samples of a live file, whole or piece by piece, passing over damage. */
#ifndef RECORD_PARSER_H
#define RECORD_PARSER_H

#include "record/rows.h"

struct rec_parser;

/* Whether the data looks like a live file, even one whose start is lost. */
bool rec_is_live(const void *data, size_t size);

/* Whether it starts with a sound header. */
bool rec_starts_with_header(const void *data, size_t size);

/* The data must outlive the parser. Complaints give byte offsets. */
struct rec_parser *rec_parser_new(const void *data, size_t size, struct rec_complaints complaints);
void rec_parser_free(struct rec_parser *parser);

/* 1: *sample is set, and valid until the next call. 0: end of file. Otherwise -ENOMEM.
 * No table is `read` yet, so that finding a job decodes no values. */
int rec_parser_next(struct rec_parser *parser, const struct rec_sample **sample);

/* Decodes the current sample's values of one type, or of all for NULL. */
void rec_parser_values(struct rec_parser *parser, const char *type);

/* Counts the headers so far. Pointers to the header and the types last until it changes. */
unsigned rec_parser_generation(const struct rec_parser *parser);

/* Whether it has passed over anything of a newer minor version. */
bool rec_parser_met_newer(const struct rec_parser *parser);

/* Where the current sample lies, and its header. */
uint64_t rec_parser_sample_offset(const struct rec_parser *parser);
uint64_t rec_parser_header_offset(const struct rec_parser *parser);

enum rec_needs {
    REC_NEEDS_FACTS = 1, /* of jobs; a host with GPUs always has them */
    REC_NEEDS_VALUES = 2,
    REC_NEEDS_ALL = 3
};

/* Lets a new parser pass over the rest, which is faster. */
void rec_parser_need(struct rec_parser *parser, enum rec_needs needs);

/* ---- Piece by piece. rec_parser_next gives -EAGAIN when it needs the next. ---- */

struct rec_piece {
    const uint8_t *data;
    uint64_t start, end, file_size;
    bool is_last;
};

struct rec_parser *rec_parser_new_in_pieces(struct rec_complaints complaints);
void rec_parser_start_at(struct rec_parser *parser, uint64_t offset);

/* The next piece must hold the bytes from here on. */
uint64_t rec_parser_first_needed(struct rec_parser *parser);
void rec_parser_give(struct rec_parser *parser, struct rec_piece piece);

struct byte_writer;

/* Writes all that it takes to go on, and gives the offset to go on from. */
uint64_t rec_parser_save(struct rec_parser *parser, struct byte_writer *out);

/* For a new parser with the same needs, started at that offset. 0, -EBADMSG or -ENOMEM. */
int rec_parser_restore(struct rec_parser *parser, const void *state, size_t size);

#endif
