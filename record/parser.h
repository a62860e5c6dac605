/* Reads the samples of a live file that lies in memory, passing over damage. */
#ifndef RECORD_PARSER_H
#define RECORD_PARSER_H

#include "record/rows.h"

struct rec_parser;

/* Whether the data looks like a live file, even one whose start is lost. */
bool rec_is_live(const void *data, size_t size);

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

#endif
