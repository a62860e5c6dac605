#include <stdlib.h>

#include "probes/profile/calls.h"
#include "probes/profile/symbols.h"
#include "tests/unit/harness.h"

TEST(a_mapping_replaces_what_it_overlaps)
{
    struct process process = {0};
    struct mapping pages[64] = {0};
    uint64_t seed = 2;
    for (uint32_t file = 1; file < 500; file++) {
        uint64_t start = test_random(&seed) % 56, end = start + 1 + test_random(&seed) % 8;
        REQUIRE(process_map(&process, (struct mapping){start, end, 100, file}) == 0);
        for (uint64_t page = start; page < end; page++)
            pages[page] = (struct mapping){.offset = 100 + page - start, .file = file};
        for (uint64_t page = 0; page < COUNT_OF(pages); page++) {
            const struct mapping *found = process_mapping_at(&process, page);
            REQUIRE((found ? found->file : 0) == pages[page].file);
            REQUIRE(!found || found->offset + page - found->start == pages[page].offset);
        }
    }
    free(process.mappings.items);
}

TEST(one_event_counts_for_a_thread_on_each_cpu)
{
    struct thread thread = {0};
    CHECK_NUMBER(thread_counts_event(&thread, 0, 10), 1);
    CHECK_NUMBER(thread_counts_event(&thread, 0, 20), 0);
    CHECK_NUMBER(thread_counts_event(&thread, 1, 21), 1);
    CHECK_NUMBER(thread_counts_event(&thread, 1, 11), 0);
    CHECK_NUMBER(thread_counts_event(&thread, 0, 10), 1);
    free(thread.events.items);
}

TEST(clones_are_named_for_their_function)
{
    struct symbols symbols = {0};
    REQUIRE(symbols_parse_kernel(&symbols, "1000 t __alias\n1000 T plain\n1800 D data\n"
                                           "2000 t solve.constprop.0.cold\t[module]\n"
                                           "3000 t solve._omp_fn.2\n0 T hidden") == 0);
    CU_ASSERT_PTR_NULL(symbols_find(&symbols, 0xfff));
    CHECK_TEXT(symbols_find(&symbols, 0x1900), "plain");
    CHECK_TEXT(symbols_find(&symbols, 0x2000), "solve");
    CHECK_TEXT(symbols_find(&symbols, 0x3001), "solve._omp_fn.2");
    symbols_free(&symbols);
}

TEST(a_full_tree_of_calls_still_counts_every_sample_for_its_function)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    struct code code = {0};
    struct calls calls = {.most_nodes = 100};
    struct backtrace stack = {.count = 12, .is_whole = true};
    struct profile profile = {0};
    uint64_t seed = 3, innermost[COUNT_OF(names)] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK_NUMBER(code_add_function(&code, names[i], "file"), i);
    for (int sample = 0; sample < 5000; sample++) {
        for (size_t i = 0; i < stack.count; i++)
            stack.functions[i] = test_random(&seed) % COUNT_OF(names);
        innermost[stack.functions[0]]++;
        REQUIRE(calls_add(&calls, &code, NULL, "program", &stack, (struct chain){0}) == 0);
    }
    REQUIRE(calls.nodes.count <= 110);
    REQUIRE(calls_export(&calls, &code, &profile, NULL) == 0);
    REQUIRE(profile.without_callers > 4900);
    struct stack_function *functions = stacks_functions(&profile.stacks);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK_NUMBER(functions[i].self, innermost[functions[i].name[0] - 'a']);
    free(functions);
    profile_free(&profile);
    calls_free(&calls);
    code_close(&code);
}
