/* CUnit, with tests that register themselves. A program's arguments pick tests by name. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <CUnit/CUnit.h>
#include <stdbool.h>
#include <stdint.h>

#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        harness_register(#name, name);                             \
    }                                                              \
    static void name(void)

/* Ends the test if the condition is false. */
#define REQUIRE(condition)                                   \
    do {                                                     \
        if (!(condition))                                    \
            harness_abandon(__FILE__, __LINE__, #condition); \
        CU_PASS();                                           \
    } while (0)

/* These show both values on a failure. */
#define CHECK_NUMBER(actual, expected) \
    harness_check_number(__FILE__, __LINE__, #actual, (uint64_t)(actual), (uint64_t)(expected))
#define CHECK_TEXT(actual, expected) harness_check_text(__FILE__, __LINE__, actual, expected, true)
#define CHECK_CONTAINS(actual, part) harness_check_text(__FILE__, __LINE__, actual, part, false)

void harness_register(const char *name, void (*test)(void));
_Noreturn void harness_abandon(const char *file, int line, const char *condition);
void harness_check_number(const char *file, int line, const char *what, uint64_t actual,
                          uint64_t expected);
void harness_check_text(const char *file, int line, const char *actual, const char *expected,
                        bool whole);

/* A seeded generator (splitmix64). */
uint64_t test_random(uint64_t *state);

/* An empty folder, which is removed when the test ends. */
const char *test_folder(void);

#endif
