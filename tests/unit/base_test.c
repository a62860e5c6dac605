#include <stdio.h>

#include "base/cpulist.h"
#include "base/inifile.h"
#include "base/names.h"
#include "base/text.h"
#include "record/catalog.h"
#include "tests/unit/harness.h"

TEST(names_keep_their_numbers_as_the_set_grows)
{
    struct names names = {0};
    char name[16];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 1000; i++) {
            snprintf(name, sizeof name, "n%d", i);
            CHECK_NUMBER(names_add(&names, name), i);
        }
    }
    CHECK_NUMBER(names_find(&names, "n999"), 999);
    CU_ASSERT(names_find(&names, "n1000") < 0);
    names_free(&names);
}

TEST(cpu_lists_are_parsed_or_refused)
{
    struct cpulist set = {0};
    CU_ASSERT(cpulist_parse(&set, "0-3,8,510-511\n"));
    CHECK_NUMBER(cpulist_count(&set), 7);
    CU_ASSERT(cpulist_has(&set, 8) && !cpulist_has(&set, 4));
    CU_ASSERT(!cpulist_parse(&set, "3-1") && !cpulist_parse(&set, "0-99999") &&
              !cpulist_parse(&set, "1x"));
}

TEST(printable_text_cannot_drive_a_terminal)
{
    char out[64];
    CHECK_TEXT(text_printable(out, sizeof out, "a\033[2J\n\xc2\x9b\xff caf\xc3\xa9"),
               "a\\x1b[2J\\x0a\\xc2\\x9b\\xff caf\xc3\xa9");
}

TEST(numbers_must_fill_the_text)
{
    uint64_t whole = 0;
    double real = 0;
    CU_ASSERT(text_to_u64("18446744073709551615", &whole) && whole == UINT64_MAX);
    CU_ASSERT(!text_to_u64("18446744073709551616", &whole) && !text_to_u64("", &whole));
    CU_ASSERT(text_to_double("-2.5e3", &real) && real == -2500);
    CU_ASSERT(text_to_double("0.65", &real) && real == 0.65);
    CU_ASSERT(!text_to_double("1,5", &real) && !text_to_double("1e", &real) &&
              !text_to_double("1e999", &real));
}

TEST(suggestions_put_the_nearest_name_first)
{
    struct suggestions near = {.wanted = "usr"};
    const char *names[] = {"softirq", "system", "user", "user", "iowait", "nice", "idle", "irq"};
    char out[128];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        suggestions_offer(&near, names[i]);
    CHECK_CONTAINS(suggestions_format(&near, out, sizeof out), "nearest: user, irq");
}

static int want_one_two(void *context, const struct ini_entry *entry, struct js_error *error)
{
    ++*(int *)context;
    return text_equal(entry->value, "one two") ? 0 : error_set(error, EINVAL, "wrong");
}

TEST(ini_errors_name_the_true_line)
{
    struct js_error error;
    int seen = 0;
    CU_ASSERT(inifile_parse("f", "\xef\xbb\xbf[s]\r\n a = one \\\r\n  two\r\n b = 3\r\n",
                            want_one_two, &seen, &error) < 0);
    CHECK_TEXT(error.message, "f:4: b: wrong");
    CHECK_NUMBER(seen, 2);
    CU_ASSERT(inifile_parse("f", "a = one \\\ntwo\nnonsense\n", want_one_two, &seen, &error) < 0);
    CHECK_CONTAINS(error.message, "f:3: expected");
}

TEST(the_catalog_finds_keys_by_either_spelling)
{
    struct catalog catalog = {0};
    struct js_error error = {0};
    CHECK_NUMBER(catalog_load(&catalog, "types", NULL, &error), 0);
    CHECK_TEXT(error.message, "");
    const struct catalog_type *mem = catalog_type(&catalog, "mem");
    REQUIRE(mem && catalog_key(mem, "mem_used"));
    CHECK_NUMBER(catalog_key(mem, "mem_used")->key.scale, 1024);
    for (size_t t = 0; t < catalog.types.count; t++)
        for (size_t k = 0; k < catalog.types.items[t].keys.count; k++)
            CU_ASSERT(*catalog.types.items[t].keys.items[k].about != '\0');
    catalog_free(&catalog);
}
