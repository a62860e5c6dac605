/* Stored summaries. The input is a day's file, of accounting and nodes too; if it does not start as
 * a frame does, it is the inflated figures of a run. */
#include <endian.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#include "reader/summaries/entry.h"
#include "record/frame.h"
#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

static void repair_checksums(uint8_t *data, size_t size)
{
    for (size_t at = 0; size - at >= FRAME_PREFIX;) {
        uint32_t claimed;
        memcpy(&claimed, data + at + 7, sizeof claimed);
        size_t body = be32toh(claimed);
        if (body > size - at - FRAME_PREFIX)
            return;
        frame_seal(data + at, body);
        at += FRAME_PREFIX + body;
    }
}

static void wrap_figures(struct map_writer *out, const uint8_t *data, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(0);
    size_t room = compressor ? libdeflate_zlib_compress_bound(compressor, size) : 0;
    char *deflated = room ? malloc(room) : NULL;
    if (!deflated)
        abort();
    size_t start = put_frame_start(out);
    put_map(out, NULL, 4);
    put_named_text(out, "job", "1");
    put_array(out, "hosts", 1);
    put_map(out, NULL, 1);
    put_named_text(out, "name", "n1");
    put_bin(out, "figures", deflated,
            libdeflate_zlib_compress(compressor, data, size, deflated, room));
    put_count(out, "figures_size", size);
    put_frame_end(out, start);
    libdeflate_free_compressor(compressor);
    free(deflated);
}

static void look_at(struct js_run *run)
{
    struct js_summary *summary;
    js_run_fact(run, "user");
    if (js_run_summarize_briefly(run, &summary, NULL) == 0)
        js_summary_free(summary);
    js_run_unref(run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct map_writer file = {0};
    if (size && *data == 0x94)
        put_raw(&file, data, size);
    else
        wrap_figures(&file, data, size);
    repair_checksums((uint8_t *)file.bytes.data, file.bytes.size);
    fuzz_clear();
    ask_write_job();
    fuzz_write("_summaries/2023-11-14.0.jss", file.bytes.data, file.bytes.size);
    fuzz_write("_summaries/2023-11-14.0.jsa", file.bytes.data, file.bytes.size);
    fuzz_write("_summaries/2023-11-14.0.jsn", file.bytes.data, file.bytes.size);
    fuzz_write("_summaries/pruned-before-1600000000", "", 0);
    free(file.bytes.data);

    struct js_archive *archive = ask_open(fuzz_folder(), NULL, NULL);
    struct js_list *list;
    struct js_run *run;
    if (!archive || js_archive_list(archive, NULL, &list, NULL) < 0)
        abort();
    while (js_list_next(list, &run, NULL) > 0)
        look_at(run);
    js_list_free(list);
    if (js_archive_find(archive, "1", &run, NULL) == 0)
        look_at(run);
    struct js_nodes *nodes;
    if (js_archive_nodes(archive, NULL, &nodes, NULL) == 0)
        js_nodes_free(nodes);
    js_archive_unref(archive);
    return 0;
}
