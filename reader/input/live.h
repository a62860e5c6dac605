/* What only an input of a live file can do: to start in the middle, and to stop and go on later. */
#ifndef READER_INPUT_LIVE_H
#define READER_INPUT_LIVE_H

#include "reader/core/codec.h"
#include "reader/input/input.h"

/* Where an input stood, with all that it takes to go on from there. */
struct live_place {
    uint64_t offset, file_size;
    uint64_t checksum; /* of the bytes just before the offset */
    const void *state;
    size_t state_size;
};

/* It is short if it is `near` another. */
void codec_nearby_instant(struct codec *codec, struct instant *at, struct instant near);

/* The state that is read is borrowed from the codec's data. */
void codec_live_place(struct codec *codec, struct live_place *place);

/* Writes the input's place. */
void live_save(struct input *input, struct codec *codec);

/* These move a newly opened input of a file in pieces. 1 if they did; 0 if the file does not fit,
 * so that the input must be closed; or the failure. */
int live_go_to_place(struct input *input, const struct live_place *place);
int live_go_to_header(struct input *input, uint64_t offset);

/* Makes input_next give -EAGAIN once, when it has read all that is whole, and before it judges the
 * rest. That is the place to go on from when the file has grown. */
void live_pause_at_end(struct input *input);

#endif
