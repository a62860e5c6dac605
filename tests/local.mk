# Each area adds a program tests/test-AREA, whose files declare tests with TEST().
check_LTLIBRARIES += tests/libharness.la
tests_libharness_la_SOURCES = tests/unit/harness.c tests/unit/harness.h
tests_libharness_la_LIBADD = $(CUNIT_LIBS)

check_PROGRAMS += tests/test-record
TESTS += tests/test-record
tests_test_record_SOURCES = tests/unit/base_test.c tests/unit/record_test.c
tests_test_record_LDADD = tests/libharness.la record/librecord.la

# Their archives are temporary, and must leave no index in the cache folder.
AM_TESTS_ENVIRONMENT = XDG_CACHE_HOME=/dev/null; export XDG_CACHE_HOME;

EXTRA_DIST += tests/e2e pytest.ini

check_PROGRAMS += tests/test-reader
TESTS += tests/test-reader
tests_test_reader_SOURCES = tests/unit/live_archive.c tests/unit/live_archive.h \
	tests/unit/fast_paths_test.c \
	bench/cluster/hardware.c bench/cluster/node.c \
	tests/unit/simulated_host.c tests/unit/simulated_host.h \
	tests/unit/resume_test.c tests/unit/windows_test.c \
	tests/unit/metrics_test.c tests/unit/property_test.c tests/unit/reader_test.c
tests_test_reader_LDADD = tests/libharness.la reader/libreader.la

check_PROGRAMS += tests/helper-convert
tests_helper_convert_SOURCES = tests/helper_convert.c
tests_helper_convert_LDADD = reader/libreader.la

check_PROGRAMS += tests/helper-dump
tests_helper_dump_SOURCES = tests/helper_dump.c
tests_helper_dump_LDADD = reader/libreader.la

check_PROGRAMS += tests/test-accounting
TESTS += tests/test-accounting
tests_test_accounting_SOURCES = tests/unit/accounting_test.c
tests_test_accounting_LDADD = tests/libharness.la reader/libreader.la
EXTRA_DIST += tests/formats tests/released-interfaces.txt

# jobstatsd, with made-up counters that its calibration's loops drive.
check_PROGRAMS += tests/helper-calibrate
tests_helper_calibrate_SOURCES = tests/calibrate/stand_in.c daemon/main.c
tests_helper_calibrate_LDADD = daemon/libdaemon.la
tests_helper_calibrate_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=loops_list,--wrap=source_is_live \
	-Wl,--wrap=perf_group_try,--wrap=perf_group_open,--wrap=perf_group_read,--wrap=workers_run
EXTRA_DIST += tests/calibrate/run_loops.c
