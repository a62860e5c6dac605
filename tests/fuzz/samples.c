/* A file of samples: live or TACC Stats', plain, gzipped or in a tar file. */
#include <stdlib.h>

#include "record/frame.h"
#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

static void seal_frames(uint8_t *data, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        const uint8_t *frame = frame_search(data + at, size - at);
        if (!frame || (at = (size_t)(frame - data)) + FRAME_PREFIX > size)
            return;
        size_t body = (size_t)frame[7] << 24 | frame[8] << 16 | frame[9] << 8 | frame[10];
        if (body <= size - at - FRAME_PREFIX)
            frame_seal(data + at, body);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct js_archive *archive;
    char *copy = fuzz_copy(data, size);
    seal_frames((uint8_t *)copy, size);
    fuzz_write("n1/1700000400", copy, size);
    free(copy);
    if (!archive && !(archive = ask_open(fuzz_folder(), NULL, NULL)))
        abort();

    struct js_check *check;
    if (js_archive_check(archive, &check, NULL) == 0)
        js_check_free(check);
    ask_about_runs(archive, NULL);
    return 0;
}
