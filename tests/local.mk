# Each area adds a program tests/test-AREA, whose files declare tests with TEST().
check_LTLIBRARIES += tests/libharness.la
tests_libharness_la_SOURCES = tests/unit/harness.c tests/unit/harness.h
tests_libharness_la_LIBADD = $(CUNIT_LIBS)

check_PROGRAMS += tests/test-record
TESTS += tests/test-record
tests_test_record_SOURCES = tests/unit/base_test.c tests/unit/record_test.c
tests_test_record_LDADD = tests/libharness.la record/librecord.la

EXTRA_DIST += tests/e2e pytest.ini
