/* How the library's objects pass from jobstats-serve to a handle on unix:PATH.
 *
 * An answer is the codec's numbers and text in turn, then a table of the text that is shared, and
 * then that table's offset in 8 bytes. Both ends must be of one version. Failures are sticky. */
#ifndef READER_API_SERVICE_WIRE_H
#define READER_API_SERVICE_WIRE_H

#include <stdatomic.h>

#include "base/names.h"
#include "reader/core/codec.h"

/* ---- The public structs, as build-aux/describe-structs finds them in the header ---- */

enum member_kind {
    MEMBER_INTEGER, /* or an array of 64-bit ones */
    MEMBER_DOUBLE,
    MEMBER_TEXT,
    MEMBER_STRUCT /* a pointer to one. Pointers to arrays and to definitions are left out. */
};

struct member {
    size_t offset, size;
    enum member_kind kind;
    const struct shape *shape;
};

struct shape {
    size_t size;
    const struct member *members; /* the last has no size */
};

extern const struct shape js_evidence_shape, js_finding_shape, js_host_info_shape,
    js_host_job_shape, js_key_shape, js_mark_shape, js_metric_shape, js_metric_definition_shape,
    js_problem_shape, js_program_shape, js_quality_shape, js_rank_shape, js_rule_shape,
    js_run_info_shape, js_series_shape, js_spread_shape, js_step_shape, js_table_info_shape,
    js_task_shape, js_task_counts_shape, js_type_shape, js_type_quality_shape, js_usage_info_shape,
    js_usage_row_shape, js_work_shape, js_node_shape, js_node_evidence_shape,
    js_comparison_info_shape, js_difference_shape;
extern const char shapes_checksum[];

/* Raise it when anything but those structs changes. */
#define WIRE_VERSION "1"

/* ---- Writing ---- */

struct wire_writer {
    struct codec codec;
    js_write_fn *write;
    void *context;
    struct names texts;
    uint64_t n_written;
    int failure;
};

void wire_put_text(struct wire_writer *out, const char *text); /* it may be NULL */
void wire_put_struct(struct wire_writer *out, const struct shape *shape, const void *object);
void wire_put_times(struct wire_writer *out, const int64_t *times, size_t count);
void wire_put_doubles(struct wire_writer *out, const double *values, size_t count);

/* `item` is a getter's call with the index `i`. After each, it does `then`. */
#define WIRE_PUT_EACH(out, type, i, item, then)                \
    do {                                                       \
        size_t i = 0; /* NOLINT(bugprone-macro-parentheses) */ \
        while (item)                                           \
            (i)++;                                             \
        codec_unsigned(&(out)->codec, i);                      \
        for ((i) = 0; item; (i)++) {                           \
            wire_put_struct(out, &type##_shape, item);         \
            then; /* NOLINT(bugprone-macro-parentheses) */     \
        }                                                      \
    } while (0)
#define WIRE_PUT_LIST(out, type, i, item) WIRE_PUT_EACH(out, type, i, item, (void)0)

/* Passes on what has gathered, if that is much. Both give 0 or -errno. The second frees it. */
int wire_flush(struct wire_writer *out, struct js_error *error);
int wire_finish(struct wire_writer *out, int result, struct js_error *error);

/* ---- Reading ---- */

/* A whole answer. It does not change, so threads may share it. */
struct reply {
    atomic_size_t references;
    struct bytes bytes;
    const unsigned char *start, *end;
    ARRAY(const char *) texts;
};

/* Finds the table of text in the part of the bytes after `skip`. False if it makes no sense. */
bool reply_open(struct reply *reply, size_t skip);
void reply_unref(struct reply *reply);

/* All that is read is copied into codec.memory. */
struct wire_reader {
    struct codec codec;
    struct reply *reply;
};

struct wire_reader wire_read(struct reply *reply, struct arena *memory);

/* Zeroed room. After a failure it is NULL, and *count is 0. */
void *wire_room(struct wire_reader *in, size_t *count, size_t size);

const char *wire_get_text(struct wire_reader *in);
void wire_get_struct(struct wire_reader *in, const struct shape *shape, void *object);
void *wire_get_list(struct wire_reader *in, const struct shape *shape, size_t *count);
void wire_get_problems(struct wire_reader *in, struct problems *problems);
int64_t *wire_get_times(struct wire_reader *in, size_t *count);

/* Reads a count, and goes through so many new items of one of the library's growing arrays. */
#define WIRE_GET_EACH(in, item, array)                                                        \
    (array).count = codec_count(&(in)->codec, 0);                                             \
    if ((array).count && ((in)->codec.out_of_memory |= !ARRAY_RESERVE(array, (array).count))) \
        (array).count = 0;                                                                    \
    ARRAY_EACH (item, array)

#define WIRE_GET_ITEMS(in, type, array) \
    WIRE_GET_EACH (in, one, array)      \
    wire_get_struct(in, &type##_shape, one)

/* NULL if none were written. Otherwise there must be so many. */
double *wire_get_doubles(struct wire_reader *in, size_t count);

/* 0, -ENOMEM, or -EREMOTEIO if what was read made no sense. */
int wire_result(const struct wire_reader *in, struct js_error *error);

#endif
