/* What parser.c shares with parser_state.c, which saves and restores it. */
#ifndef RECORD_PARSER_STATE_H
#define RECORD_PARSER_STATE_H

#include <msgpack.h>

#include "record/cells.h"
#include "record/frame.h"
#include "record/parser.h"

/* One type, with the sections that have not been applied to its values yet. */
struct slot {
    struct rec_rows rows; /* first: the sample's tables point here */
    bool has_devices, in_sample, broken;
    size_t n_pending;
    struct {
        uint64_t offset;
        size_t size;
    } pending[SAMPLES_PER_HEADER];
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
    bool has_header;
    bool in_step;     /* no frame was lost since the header, so differences still add up */
    bool owes_sample; /* every other frame is written together with a sample */
    bool has_samples, met_newer, gave_up;
    uint64_t sequence;
    unsigned generation;
    ARRAY(struct rec_rows *) tables;
    const struct rec_job *described, *described_by_id; /* the second is made when needed */
    size_t n_described;
    struct rec_sample sample;
};

static inline struct slot *slot_at(const struct rec_parser *parser, size_t index)
{
    return (struct slot *)parser->tables.items[index];
}

static inline struct cells cells_of(const struct slot *slot)
{
    return (struct cells){slot->rows.values.items, slot->rows.present.items,
                          rec_rows_cells(&slot->rows), slot->rows.type->n_keys};
}

/* NULL if memory ran out. */
struct slot *parser_add_slot(struct rec_parser *parser, const struct rec_type *type);

/* Applies the pending sections. */
void parser_catch_up(struct rec_parser *parser, struct slot *slot);

#endif
