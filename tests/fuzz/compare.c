/* Folded stacks, a matrix file and a result. The input is tried as each. */
#include <stdlib.h>
#include <string.h>

#include "base/memory_stream.h"
#include "probes/compare/comparison.h"
#include "probes/compare/plan.h"
#include "probes/compare/words.h"
#include "tests/fuzz/fuzz.h"

static void promise(bool kept)
{
    if (!kept)
        abort();
}

static void try_stacks(const char *text)
{
    struct stacks stacks = {0}, again = {0};
    if (stacks_parse(&stacks, "input", text, NULL) == 0) {
        char *written;
        size_t size;
        FILE *out = memory_stream_open(&written, &size);
        promise(out && stacks_write(out, &stacks, NULL) == 0 && fclose(out) == 0);
        promise(stacks_parse(&again, "written", written, NULL) == 0 ||
                !strncmp(written, "\xef\xbb\xbf", 3));
        promise(again.total == stacks.total || !strncmp(written, "\xef\xbb\xbf", 3));
        free(stacks_functions(&stacks));
        free(written);
    }
    stacks_free(&stacks);
    stacks_free(&again);
}

static void try_plan(const char *text, struct arena *arena)
{
    struct plan plan = plan_start();
    plan_parse(&plan, "input", text, &(struct js_error){0});
    for (size_t i = 0; i < plan.commands.list.count; i++) {
        const char *command = plan.commands.list.items[i];
        char **words;
        promise(words_split(command, arena, &words, NULL) == 0);
        promise(strcmp(words_join(words, arena), command) == 0);
        plan_words(command, plan.workloads.list.count ? plan.workloads.list.items[0] : NULL, arena,
                   &words, NULL);
    }
    plan_free(&plan);
}

/* Nothing is slower than itself. */
static void try_result(const char *text, struct arena *arena)
{
    struct result result;
    if (result_parse("input", text, arena, &result, NULL) < 0)
        return;
    struct comparison comparison = {.gate = DEFAULT_GATE};
    for (size_t i = 0; i < result.n_measurements; i++)
        if (!side_find(&comparison.before, &result.measurements[i]))
            promise(ARRAY_PUSH(comparison.before.measurements, &result.measurements[i]) &&
                    ARRAY_PUSH(comparison.after.measurements, &result.measurements[i]));
    promise(comparison_make(&comparison) && !comparison.n_slowdowns);
    comparison_free(&comparison);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    char *text = fuzz_copy(data, size);
    try_stacks(text);
    try_plan(text, &arena);
    try_result(text, &arena);
    arena_free(&arena);
    free(text);
    return 0;
}
