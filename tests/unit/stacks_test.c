#include <stdlib.h>
#include <string.h>

#include "base/memory_stream.h"
#include "probes/stacks/stacks.h"
#include "tests/unit/harness.h"

static void check_folded(const struct stacks *stacks, const char *expected)
{
    char *text;
    size_t size;
    FILE *out = memory_stream_open(&text, &size);
    REQUIRE(out && stacks_write(out, stacks, NULL) == 0 && fclose(out) == 0);
    CHECK_TEXT(text, expected);
    free(text);
}

TEST(folded_stacks_add_up_and_come_out_in_order)
{
    struct stacks stacks = {0}, sum = {0};
    check_folded(&stacks, "");
    REQUIRE(stacks_parse(&stacks, "f",
                         "# by hand\nm;z 1\r\n\nm;f(a, b) 2\nm;z 3 \nm 4\nm;f(a, b);m 5",
                         NULL) == 0);
    REQUIRE(stacks_add(&stacks, (const char *[]){"a;b\nc", ""}, 2, 6, NULL) == 0);
    check_folded(&stacks, "a:b c;[unknown] 6\nm 4\nm;f(a, b) 2\nm;f(a, b);m 5\nm;z 4\n");
    CHECK_NUMBER(stacks.total, 21);

    struct stack_function *functions = stacks_functions(&stacks);
    REQUIRE(functions);
    CHECK_TEXT(functions[0].name, "m");
    CHECK_NUMBER(functions[0].self, 9);
    CHECK_NUMBER(functions[0].total, 15); /* the recursive call counts once */
    free(functions);

    REQUIRE(stacks_parse(&sum, "f", "x;m 1", NULL) == 0);
    REQUIRE(stacks_merge(&sum, &stacks, "x", NULL, NULL) == 0);
    check_folded(&sum, "x;a:b c;[unknown] 6\nx;m 5\nx;m;f(a, b) 2\nx;m;f(a, b);m 5\nx;m;z 4\n");
    stacks_free(&stacks);
    stacks_free(&sum);
}

TEST(bad_folded_lines_are_named)
{
    static char deep[2 * STACKS_MAX_DEPTH + 8];
    memset(deep, ';', STACKS_MAX_DEPTH);
    memcpy(deep + STACKS_MAX_DEPTH, " 1", 3);
    const char *const cases[][2] = {{"a 1\nb\n", "f:2: expected a stack"},
                                    {"a 1.5", "f:1: expected a stack"},
                                    {"a -1", "f:1: expected a stack"},
                                    {"a 99999999999999999999", "f:1: expected a stack"},
                                    {"a 18446744073709551615\nb 1", "f:2: the counts add up"},
                                    {deep, "over 4096 frames deep"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stacks stacks = {0};
        struct js_error error;
        REQUIRE(stacks_parse(&stacks, "f", cases[i][0], &error) < 0);
        CHECK_CONTAINS(error.message, cases[i][1]);
        stacks_free(&stacks);
    }
}
