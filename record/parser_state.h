/* What parser.c shares with parser_lists.c, and with parser_state.c, which saves and restores it.
 */
#ifndef RECORD_PARSER_STATE_H
#define RECORD_PARSER_STATE_H

#include <msgpack.h>

#include "record/cells.h"
#include "record/frame.h"
#include "record/parser.h"
#include "record/unpack.h"

/* One type, with the sections that have not been applied to its values yet. */
struct slot {
    struct rec_rows rows; /* first: the sample's tables point here */
    struct rec_rows own;  /* or here, in a partial sample that lists devices of its own */
    bool has_devices, in_sample, broken;
    size_t n_pending;
    struct {
        uint64_t offset;
        size_t size;
    } pending[SAMPLES_PER_HEADER];
};

struct job_list {
    struct rec_job *items;
    size_t count, capacity;
};

struct rec_parser {
    struct rec_piece piece;
    enum rec_needs needs;
    uint64_t offset, frame_offset, header_offset;
    uint64_t searched; /* bytes that were checksummed in vain */
    struct {
        bool is_open, is_cut; /* the next sound frame is not found yet; it may be the file's end */
        uint64_t start;
    } damage;
    struct rec_complaints complaints;
    msgpack_zone *zone;
    struct arena header_memory, jobs_memory, sample_memory;
    struct rec_header header;
    bool has_header, is_version_2;
    bool in_step;     /* no frame was lost since the header, so differences still add up */
    bool owes_sample; /* every other frame is written together with a sample */
    bool has_samples, met_newer, gave_up;
    uint64_t sequence;
    unsigned generation;
    unsigned revision; /* the last that any list of devices got */
    ARRAY(struct rec_rows *) tables;
    struct job_list described, described_by_id; /* the second is filled when needed */
    struct rec_sample sample;
};

static inline struct slot *slot_at(const struct rec_parser *parser, size_t index)
{
    return (struct slot *)parser->tables.items[index];
}

/* NULL if memory ran out. */
struct slot *parser_add_slot(struct rec_parser *parser, const struct rec_type *type);

/* Applies the pending sections. */
void parser_catch_up(struct rec_parser *parser, struct slot *slot);

/* These replace a type's devices, and the jobs' facts. */
void parser_read_devices(struct rec_parser *parser, struct unpack *unpack, struct fields devices,
                         struct slot *slot);
void parser_read_jobs(struct rec_parser *parser, struct unpack *unpack, struct fields *fields);

/* Takes two fields: an id, and its facts. */
struct rec_job parser_read_job(struct unpack *unpack, struct fields *fields);

/* Decodes them, and points the sample at them. */
void parser_read_own_tables(struct rec_parser *parser, struct unpack *unpack, struct fields tables);

#endif
