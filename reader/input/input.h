/* The samples of a file, whatever its format. */
#ifndef READER_INPUT_INPUT_H
#define READER_INPUT_INPUT_H

#include "reader/input/instant.h"
#include "reader/input/loader.h"
#include "record/rows.h"

struct input;

/* The functions mean what those of record/parser.h do. */
struct input_format {
    const char *position_unit;
    const char *(*current_unit)(const void *parser); /* optional: of the complaint being made */
    bool (*recognise)(const struct contents *contents);
    void *(*open)(const struct contents *contents, struct rec_complaints complaints);
    int (*next)(void *parser, const struct rec_sample **sample);
    int (*values)(void *parser, const char *type);
    unsigned (*generation)(const void *parser);
    void (*locate)(const void *parser, struct input *input); /* sets offset and position */
    void (*close)(void *parser);
};

extern const struct input_format live_format, packed_format, tacc_format;

enum {
    MOST_COMPLAINTS = 20
};
#define UNLISTED_FAULTS "; later faults are not listed"

struct input {
    const struct rec_sample *sample;
    struct instant at;
    unsigned generation; /* changes when the header or a type does */
    uint64_t offset;     /* in a live file, of the sample's header; else 0 */
    uint64_t position;   /* rises through the file: a byte, a line or a sample's number */

    const struct input_format *format;
    void *parser;
    const char *name;
    struct problems *problems;
    size_t n_complaints;
    uint64_t boot;
    int64_t booted;
};

/* NULL if it is no file of samples, which is reported. */
const struct input_format *input_recognise(const struct contents *contents,
                                           struct problems *problems);

/* 1 if it is open; 0 if it holds no samples, which is reported; or -ENOMEM. It must not be moved
 * while open. `problems` may be NULL, here and below. */
int input_open(struct input *input, const struct contents *contents, struct problems *problems);
void input_close(struct input *input);

/* Where the faults of its file are reported. */
struct rec_complaints input_complaints(struct input *input);

/* 1: input->sample is the next one, with no values yet. 0: the end. Otherwise -errno. */
int input_next(struct input *input);

/* For those who take samples past the input: a header, and then the instants under it. */
void input_note_header(struct input *input, const struct rec_header *header);
struct instant input_instant(const struct input *input, int64_t wall, int64_t monotonic);

/* Reads the sample's values of one type, or of all for NULL. 0 or -ENOMEM. */
int input_values(struct input *input, const char *type, struct problems *problems);

#endif
