/* The shipper's state, and its search for whole samples in a growing file. */
#include <stdlib.h>
#include <string.h>

#include "record/frame.h"
#include "ship/segments.h"
#include "tests/fuzz/fuzz.h"

static void try_state(const char *text, size_t size)
{
    struct ship_state state = {0}, again = {0};
    if (ship_state_decode(&state, text, size, NULL) < 0)
        return;
    for (size_t i = 0; i < state.files.count; i++) {
        const struct progress *progress = &state.files.items[i];
        if (segments_first_to_join(progress, progress->sent + 1) > progress->segments.count)
            abort();
    }
    char *written = ship_state_encode(&state);
    if (!written || ship_state_decode(&again, written, strlen(written), NULL) < 0 ||
        again.files.count != state.files.count)
        abort();
    free(written);
    ship_state_free(&state);
    ship_state_free(&again);
}

/* A sound sample is found after any bytes that hold no frame. */
static void try_frames(const uint8_t *data, size_t size)
{
    static const uint8_t body[] = {0x91, FRAME_SAMPLE};
    size_t total = size + FRAME_PREFIX + sizeof body;
    uint8_t *longer = malloc(total);
    if (!longer)
        abort();
    memcpy(longer, data, size);
    memcpy(longer + size + FRAME_PREFIX, body, sizeof body);
    frame_seal(longer + size, sizeof body);
    size_t before = segments_whole_samples(data, size),
           after = segments_whole_samples(longer, total);
    if (before > size || after > total || (!frame_search(data, size) && after != total))
        abort();
    free(longer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct identity identity;
    try_state((const char *)data, size);
    try_frames(data, size);
    if (identity_of(data, size, false, &identity) < 0 || identity.size != size)
        abort();
    return 0;
}
