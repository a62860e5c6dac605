/* The blobs of the index, which another user may have written. */
#include <stdlib.h>

#include "reader/index/brief.h"
#include "reader/index/pieces.h"
#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

static struct js_run *some_run(void)
{
    static struct js_run *run;
    if (!run) {
        ask_write_job();
        struct js_archive *archive = ask_open(fuzz_folder(), NULL, NULL);
        if (!archive || js_archive_find(archive, "1", &run, NULL) < 0)
            abort();
        js_archive_unref(archive);
    }
    return run;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct codec sealed = {.out = {fuzz_copy(data, size), size, size + 1}};
    codec_seal(&sealed);
    struct bytes blob = sealed.out;

    struct codec codec = codec_read(blob.data, blob.size, NULL);
    struct source *source = piece_read_source(&codec, "n1/1", NULL);
    if (source)
        source_free(source);

    struct ledger ledger = {0};
    codec = codec_read(blob.data, blob.size, &ledger.memory);
    piece_read_records(&codec, &ledger, "accounting", 0, 0);
    ledger_free(&ledger);

    struct js_summary *summary;
    if (brief_open(some_run(), blob.data, blob.size, &summary, NULL) == 0)
        js_summary_free(summary);
    free(blob.data);
    return 0;
}
