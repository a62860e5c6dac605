noinst_LTLIBRARIES += base/libbase.la
base_libbase_la_SOURCES = \
	base/arena.c base/arena.h \
	base/array.c base/array.h \
	base/atomic_file.c base/atomic_file.h \
	base/calendar.c base/calendar.h \
	base/cgroup_layouts.c base/cgroup_layouts.h \
	base/clock.h \
	base/config_file.c base/config_file.h \
	base/cpulist.c base/cpulist.h \
	base/error.c base/error.h \
	base/file.c base/file.h \
	base/hash_table.c base/hash_table.h \
	base/hostlist.c base/hostlist.h \
	base/inifile.c base/inifile.h \
	base/libarchive.c base/libarchive.h \
	base/lookup.c base/lookup.h \
	base/median.c base/median.h \
	base/memory_stream.c base/memory_stream.h \
	base/names.c base/names.h \
	base/permissions.c base/permissions.h \
	base/quantity.c base/quantity.h \
	base/shared_library.c base/shared_library.h \
	base/spawn.c base/spawn.h \
	base/text.c base/text.h \
	base/thread_id.h \
	base/zone.c base/zone.h
base_libbase_la_LIBADD = $(INIH_LIBS) -lm

# For programs only: it prints, and has global state.
noinst_LTLIBRARIES += base/liblog.la
base_liblog_la_SOURCES = base/log.c base/log.h

check_PROGRAMS += tests/test-plumbing
TESTS += tests/test-plumbing
tests_test_plumbing_SOURCES = tests/unit/plumbing_test.c
tests_test_plumbing_LDADD = tests/libharness.la base/liblog.la base/libbase.la
