/* The format's fixed entropy codes, so that a chunk carries no table and needs no set-up. */
#include "record/packed/model.h"

/* A symbol is a difference of classes, modulo 64. Its frequency is `floor`, and a share that starts
 * at `up` or `down` and decays, in 256ths, with each step away from 0. Symbol 0 has the rest. */
static const struct {
    uint16_t floor, up, up_decay, down, down_decay;
} shapes[N_CODES] = {
    {0},
    {1, 4, 128, 4, 128},
    {1, 30, 128, 30, 128},
    {1, 110, 64, 110, 64},
    {1, 200, 50, 200, 50},
    {1, 180, 110, 180, 110},
    {1, 230, 40, 220, 128},
    {1, 130, 160, 130, 160},
    {2, 90, 190, 90, 190},
    {3, 50, 215, 50, 215},
    {3, 170, 90, 170, 90},
    {3, 80, 100, 80, 100},
    {4, 110, 150, 110, 150},
    {1, 30, 210, 30, 210},
    {1, 70, 170, 10, 100},
    {3, 200, 50, 190, 128},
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
