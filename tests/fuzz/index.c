/* The manifest and items of the index, which another user may have written. */
#include <stdlib.h>

#include "reader/index/folders.h"
#include "reader/index/hosts.h"
#include "reader/index/sources.h"
#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

static void read_as_job(struct index *index, void *context)
{
    const struct bytes *blob = context;
    item_set(index, index_item(index, ITEM_JOB, "1", 1), blob->data, blob->size, false);
    job_edit(index, "1");
    index_commit(index);
    index->failure.code = 0;
}

static void read_as_problems(struct index *index, void *context)
{
    const struct bytes *blob = context;
    item_set(index, index_item(index, ITEM_PROBLEM_FILES, "", 0), blob->data, blob->size, false);
    hosts_problem_files(index);
    index->failure.code = 0;
}

static void read_as_states(struct index *index, void *context)
{
    struct known_folders folders = {0};
    index->manifest.states[STATE_FOLDERS] = index->manifest.states[STATE_SOURCES] =
        *(const struct bytes *)context;
    folders_load(index, &folders);
    folders_free(&folders);
    index->failure.code = 0;
    sources_get(index);
    index->failure.code = 0;
    index->manifest.states[STATE_FOLDERS] = index->manifest.states[STATE_SOURCES] =
        (struct bytes){0};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct js_archive *archive;
    if (!archive && !(archive = ask_open(fuzz_folder(), NULL, NULL)))
        abort();
    struct codec sealed = {.out = {fuzz_copy(data, size), size, size + 1}};
    codec_seal(&sealed);

    struct manifest manifest = {0};
    manifest_read(&sealed.out, &manifest);
    manifest_free(&manifest);
    index_use(archive, false, false, read_as_job, &sealed.out, NULL, NULL);
    index_use(archive, false, false, read_as_problems, &sealed.out, NULL, NULL);
    index_use(archive, false, false, read_as_states, &sealed.out, NULL, NULL);
    free(sealed.out.data);
    return 0;
}
