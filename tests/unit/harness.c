#include "tests/unit/harness.h"

#include <CUnit/Basic.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_TESTS = 1024
};

static struct {
    const char *name;
    void (*run)(void);
} tests[MOST_TESTS];
static size_t n_tests;
static char folder[512];

void harness_register(const char *name, void (*test)(void))
{
    if (n_tests == MOST_TESTS)
        abort();
    tests[n_tests].name = name;
    tests[n_tests++].run = test;
}

void harness_abandon(const char *file, int line, const char *condition)
{
    CU_assertImplementation(CU_FALSE, (unsigned)line, condition, file, "", CU_TRUE);
    abort();
}

void harness_check_number(const char *file, int line, const char *what, uint64_t actual,
                          uint64_t expected)
{
    char text[512] = "";
    if (actual != expected)
        snprintf(text, sizeof text, "%s is %" PRIu64 ", not %" PRIu64, what, actual, expected);
    CU_assertImplementation(actual == expected, (unsigned)line, text, file, "", CU_FALSE);
}

void harness_check_text(const char *file, int line, const char *actual, const char *expected,
                        bool whole)
{
    char text[2048];
    bool good =
        actual && (whole ? strcmp(actual, expected) == 0 : strstr(actual, expected) != NULL);
    snprintf(text, sizeof text, "got \"%s\", wanted \"%s\"", actual ? actual : "(null)", expected);
    CU_assertImplementation(good, (unsigned)line, text, file, "", CU_FALSE);
}

uint64_t test_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    return remove(path);
}

static void remove_folder(void)
{
    if (*folder)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    *folder = '\0';
}

const char *test_folder(void)
{
    const char *parent = getenv("TMPDIR");
    remove_folder();
    snprintf(folder, sizeof folder, "%s/jobstats-test.XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(folder));
    return folder;
}

int main(int argc, char **argv)
{
    if (CU_initialize_registry() != CUE_SUCCESS)
        return 1;
    CU_pSuite suite =
        CU_add_suite_with_setup_and_teardown(argv[0], NULL, NULL, NULL, remove_folder);
    for (size_t i = 0; i < n_tests; i++)
        if (argc < 2 || strstr(tests[i].name, argv[1]))
            CU_add_test(suite, tests[i].name, tests[i].run);
    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();
    bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? 0 : 1;
}
