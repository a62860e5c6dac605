/* The format's fixed entropy codes, so that a chunk carries no table and needs no set-up. */
#include "record/packed/model.h"

/* A symbol is a difference of classes, modulo 64. Its frequency is `floor`, and a share that starts
 * at `up` or `down` and decays, in 256ths, with each step away from 0. Symbol 0 has the rest. */
static const struct {
    uint16_t floor, up, up_decay, down, down_decay;
} shapes[N_CODES] = {
    {0},
    {1, 4, 128, 0, 112},
    {1, 28, 156, 1, 32},
    {1, 32, 230, 0, 162},
    {1, 86, 182, 0, 68},
    {1, 112, 100, 119, 96},
    {3, 117, 96, 48, 92},
    {1, 56, 208, 73, 199},
    {3, 206, 77, 108, 90},
    {1, 252, 66, 304, 1},
    {1, 157, 62, 239, 127},
    {3, 143, 146, 130, 126},
    {1, 270, 56, 147, 157},
    {1, 149, 159, 134, 160},
    {1, 232, 115, 163, 126},
    {1, 109, 192, 113, 182},
};

void code_frequencies(unsigned code, uint16_t frequencies[N_CLASSES])
{
    unsigned up = shapes[code].up, down = shapes[code].down, floor = shapes[code].floor;
    unsigned rest = N_STATES - floor;
    frequencies[N_CLASSES / 2] = (uint16_t)floor;
    for (unsigned distance = 1; distance < N_CLASSES / 2; distance++) {
        frequencies[distance] = (uint16_t)(floor + up);
        frequencies[N_CLASSES - distance] = (uint16_t)(floor + down);
        rest -= 2 * floor + up + down;
        up = up * shapes[code].up_decay / 256;
        down = down * shapes[code].down_decay / 256;
    }
    frequencies[0] = (uint16_t)rest;
}

void code_states(unsigned code, struct code_state states[N_STATES])
{
    enum {
        STRIDE = 633 /* near the golden section, which spreads each symbol evenly */
    };
    uint16_t counts[N_CLASSES];
    uint8_t symbols[N_STATES] = {0};
    code_frequencies(code, counts);
    for (unsigned symbol = 0, at = 0; symbol < N_CLASSES; symbol++)
        for (unsigned i = 0; i < counts[symbol]; i++, at = (at + STRIDE) % N_STATES)
            symbols[at] = (uint8_t)symbol;
    for (unsigned i = 0; i < N_STATES; i++) {
        unsigned rank = counts[symbols[i]]++, n_bits = STATE_BITS + 1 - bit_length(rank);
        states[i] = (struct code_state){(uint8_t)n_bits, symbols[i],
                                        (uint16_t)((rank << n_bits) - N_STATES)};
    }
}
