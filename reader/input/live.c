/* jobstats' live files as an input. */
#include "reader/input/live.h"

#include <libdeflate.h>
#include <stdlib.h>

#include "reader/input/pieces.h"
#include "record/bytes.h"
#include "record/parser.h"

enum {
    JOIN_SIZE = 256 /* so many bytes show that a file is still the same */
};

struct live {
    struct rec_parser *parser;
    struct pieces *pieces; /* NULL if all of the file is in memory */
    bool pauses;
};

static bool recognise(const struct contents *contents)
{
    return rec_is_live(contents->data, contents->size);
}

static void close_parser(void *parser)
{
    rec_parser_free(((struct live *)parser)->parser);
    free(parser);
}

static void *open_parser(const struct contents *contents, struct rec_complaints complaints)
{
    struct live *live = calloc(1, sizeof *live);
    if (!live)
        return NULL;
    live->pieces = contents->pieces;
    live->parser = live->pieces ? rec_parser_new_in_pieces(complaints)
                                : rec_parser_new(contents->data, contents->size, complaints);
    if (live->parser) {
        rec_parser_need(live->parser, contents->needs ? contents->needs : REC_NEEDS_ALL);
        return live;
    }
    free(live);
    return NULL;
}

static uint64_t end_of_buffer(const struct pieces *pieces)
{
    return pieces->offset + pieces->buffer->size;
}

static void give_piece(const struct live *live)
{
    const struct pieces *pieces = live->pieces;
    rec_parser_give(live->parser,
                    (struct rec_piece){(const uint8_t *)pieces->buffer->data, pieces->offset,
                                       end_of_buffer(pieces), pieces->size,
                                       end_of_buffer(pieces) >= pieces->size && !live->pauses});
}

static uint64_t start_of_join(uint64_t offset)
{
    return offset > JOIN_SIZE ? offset - JOIN_SIZE : 0;
}

static int next(void *parser, const struct rec_sample **sample)
{
    struct live *live = parser;
    struct pieces *pieces = live->pieces;
    for (;;) {
        if (pieces)
            give_piece(live);
        int result = rec_parser_next(live->parser, sample);
        if (result != -EAGAIN || !pieces)
            return result;
        if (end_of_buffer(pieces) >= pieces->size) {
            live->pauses = false;
            return result;
        }
        uint64_t from = start_of_join(rec_parser_first_needed(live->parser));
        if ((result = pieces_advance(pieces, from > pieces->offset ? from : pieces->offset)) < 0)
            return result;
    }
}

static int values(void *parser, const char *type)
{
    rec_parser_values(((struct live *)parser)->parser, type);
    return 0;
}

static unsigned generation(const void *parser)
{
    return rec_parser_generation(((const struct live *)parser)->parser);
}

static void locate(const void *parser, struct input *input)
{
    const struct live *live = parser;
    input->offset = rec_parser_header_offset(live->parser);
    input->position = rec_parser_sample_offset(live->parser);
}

const struct input_format live_format = {
    .position_unit = "byte",
    .recognise = recognise,
    .open = open_parser,
    .next = next,
    .values = values,
    .generation = generation,
    .locate = locate,
    .close = close_parser,
};

void live_pause_at_end(struct input *input)
{
    ((struct live *)input->parser)->pauses = true;
}

/* It equals no other if the buffer lacks the bytes. */
static uint64_t checksum_before(const struct pieces *pieces, uint64_t offset)
{
    uint64_t start = start_of_join(offset);
    if (start < pieces->offset || offset > end_of_buffer(pieces))
        return UINT64_MAX;
    return libdeflate_crc32(0, pieces->buffer->data + (start - pieces->offset), offset - start);
}

void codec_nearby_instant(struct codec *codec, struct instant *at, struct instant near)
{
    at->wall = codec_time(codec, at->wall, near.wall);
    at->monotonic = codec_time(codec, at->monotonic, near.monotonic);
    at->boot = codec_unsigned(codec, at->boot ^ near.boot) ^ near.boot;
    at->booted = codec_time(codec, at->booted, near.booted);
    if (codec->reading && !instant_is_in_range(*at)) {
        codec->damaged = true;
        *at = (struct instant){0};
    }
}

void codec_live_place(struct codec *codec, struct live_place *place)
{
    place->offset = codec_unsigned(codec, place->offset);
    place->file_size = codec_unsigned(codec, place->file_size);
    place->checksum = codec_unsigned(codec, place->checksum);
    place->state = codec_bytes(codec, place->state, &place->state_size);
}

void live_save(struct input *input, struct codec *codec)
{
    const struct live *live = input->parser;
    struct byte_writer state = {0};
    uint64_t offset = rec_parser_save(live->parser, &state);
    codec_live_place(codec, &(struct live_place){offset, live->pieces->size,
                                                 checksum_before(live->pieces, offset),
                                                 state.bytes.items, state.bytes.count});
    codec->out_of_memory |= state.out_of_memory;
    free(state.bytes.items);
}

static int go_to(const struct live *live, uint64_t offset)
{
    struct pieces *pieces = live->pieces;
    if (offset > pieces->size)
        return 0;
    rec_parser_start_at(live->parser, offset);
    return pieces_advance(pieces, start_of_join(offset)) < 0 ? pieces->failure : 1;
}

int live_go_to_place(struct input *input, const struct live_place *place)
{
    const struct live *live = input->parser;
    if (live->pieces->has_holes || live->pieces->size < place->file_size)
        return 0;
    int result = go_to(live, place->offset);
    if (result <= 0)
        return result;
    if (place->checksum > UINT32_MAX ||
        checksum_before(live->pieces, place->offset) != place->checksum)
        return 0;
    result = rec_parser_restore(live->parser, place->state, place->state_size);
    return result == -ENOMEM ? result : !result;
}

int live_go_to_header(struct input *input, uint64_t offset)
{
    const struct live *live = input->parser;
    const struct pieces *pieces = live->pieces;
    int result = go_to(live, offset);
    return result <= 0 ? result
                       : rec_starts_with_header(pieces->buffer->data + (offset - pieces->offset),
                                                end_of_buffer(pieces) - offset);
}
