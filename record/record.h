/* What a record holds, whichever file format it lies in. See docs/formats.md. */
#ifndef RECORD_RECORD_H
#define RECORD_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/clock.h"

#define REC_LIVE_SUFFIX ".jsl"
#define REC_PACKED_SUFFIX ".jsp"

/* Limits, well above real use. Input past one is refused. */
enum {
    REC_MAX_TYPES = 1024,
    REC_MAX_KEYS = 4096,     /* of a type */
    REC_MAX_DEVICES = 65536, /* of a type, in one sample */
    REC_MAX_CELLS = 1 << 22, /* devices x keys of a type, in one sample */
    REC_MAX_NAME = 255,      /* bytes in the name of a host, job, type, key or device */
    REC_MAX_JOBS = 4096,     /* open on a host at once */
};

/* In the year 2112. The sum of two times still fits in 64 bits. */
#define REC_MAX_TIME (INT64_C(4500000000) * NS_PER_SECOND)

/* Whether samples are missing between two that lie so far apart. */
static inline bool spacing_is_gap(int64_t spacing, int64_t interval)
{
    return interval && spacing - interval > interval / 2;
}

/* Named text. Formats grow by adding facts, which old readers ignore. */
struct rec_fact {
    const char *name, *value;
};

struct rec_facts {
    const struct rec_fact *items;
    size_t count;
};

enum rec_kind {
    REC_GAUGE,
    REC_COUNTER,
    REC_CONTROL
};

struct rec_key {
    const char *name;
    enum rec_kind kind;
    unsigned width;   /* bits */
    uint64_t scale;   /* a raw value times this is in `unit` */
    const char *unit; /* "" for a plain count */
    struct rec_facts facts;
};

struct rec_type {
    const char *name;
    const struct rec_key *keys;
    size_t n_keys;
    struct rec_facts facts;
};

struct rec_header {
    const char *host;
    const char *boot_id; /* "" if unknown */
    int64_t interval;    /* nanoseconds between periodic samples; 0 if unknown */
    struct rec_facts facts;
};

struct rec_job {
    const char *id;
    struct rec_facts facts;
};

/* Kinds of mark. Readers ignore those that they do not know. */
#define REC_MARK_BEGIN "begin"   /* subject: a job */
#define REC_MARK_END "end"       /* subject: a job */
#define REC_MARK_CUT "cut"       /* subject: an earlier job that got no end mark; text: why */
#define REC_MARK_TEXT "text"     /* subject: a job, or "" for all */
#define REC_MARK_NOTE "note"     /* as text, but from the sampler: about the data */
#define REC_MARK_CAVEAT "caveat" /* a note that is true of the hardware, and not of a moment */
#define REC_MARK_ROTATE "rotate"
#define REC_MARK_PROGRAMMED "programmed" /* subject: a type; text: a device, or "" for all */

struct rec_mark {
    const char *kind, *subject, *text; /* never NULL */
};

struct rec_rows;

struct rec_sample {
    const struct rec_header *header;
    int64_t wall;      /* nanoseconds since the epoch */
    int64_t monotonic; /* nanoseconds since boot; 0 if unknown */
    const struct rec_job *jobs;
    size_t n_jobs;
    const struct rec_mark *marks;
    size_t n_marks;
    struct rec_rows *const *tables; /* one for each type */
    size_t n_tables;
    /* It is a sample of the jobs that it lists, and of no other. Those stay open. */
    bool is_partial;
};

/* Something wrong in a file. `position` is a byte offset or a line, as its format counts. */
enum rec_fault {
    REC_DAMAGED,
    REC_CUT_SHORT,
    REC_UNSUPPORTED,
    REC_ODD
};

struct rec_complaints {
    void (*report)(void *context, enum rec_fault fault, uint64_t position, const char *cause);
    void *context;
};

void rec_complain(const struct rec_complaints *to, enum rec_fault fault, uint64_t position,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));

/* The value of a fact, or NULL. */
const char *rec_fact(struct rec_facts facts, const char *name);

/* The position of a key, or -1. */
int rec_key_index(const struct rec_type *type, const char *name);

/* Splits "512B", "KB" or "cs" into key->scale and key->unit, which may point into `text`. */
bool rec_parse_unit(const char *text, struct rec_key *key);

bool rec_facts_equal(struct rec_facts a, struct rec_facts b);
bool rec_header_equal(const struct rec_header *a, const struct rec_header *b);
bool rec_job_equal(const struct rec_job *a, const struct rec_job *b);
bool rec_type_equal(const struct rec_type *a, const struct rec_type *b);

/* Deep copies. False or NULL if memory ran out. */
bool rec_facts_copy(struct arena *arena, struct rec_facts from, struct rec_facts *to);
struct rec_type *rec_type_copy(struct arena *arena, const struct rec_type *type);

#endif
