noinst_LTLIBRARIES += probes/profile/libprofile.la
probes_profile_libprofile_la_SOURCES = \
	probes/profile/calls.c probes/profile/calls.h \
	probes/profile/code.c probes/profile/code.h \
	probes/profile/demangle.c probes/profile/demangle.h \
	probes/profile/elf_files.c probes/profile/elf_files.h \
	probes/profile/events.c probes/profile/events.h \
	probes/profile/groups.c probes/profile/groups.h \
	probes/profile/libdw.c probes/profile/libdw.h \
	probes/profile/machine.h \
	probes/profile/profile.h probes/profile/profiler.c probes/profile/window.c \
	probes/profile/python.c probes/profile/python.h \
	probes/profile/python_layout.c probes/profile/python_layout.h \
	probes/profile/python_objects.c probes/profile/python_objects.h \
	probes/profile/rules.c probes/profile/rules.h \
	probes/profile/sample.c probes/profile/sample.h \
	probes/profile/sources.c probes/profile/sources.h \
	probes/profile/symbols.c probes/profile/symbols.h \
	probes/profile/tasks.c probes/profile/tasks.h \
	probes/profile/unwind.c probes/profile/unwind.h
probes_profile_libprofile_la_LIBADD = $(PCRE2_LIBS) $(ZLIB_LIBS)
PROFILE_LIBS = probes/profile/libprofile.la probes/stacks/libstacks.la probes/libtarget.la \
	record/librecord.la base/libbase.la

probes_profile_libprofile_la_SOURCES += probes/profile/report.c probes/profile/report.h \
	probes/profile/report_warnings.c

EXTRA_DIST += tests/profile
EXTRA_DIST += bench/profile_cost.py

check_PROGRAMS += tests/test-profile
TESTS += tests/test-profile
tests_test_profile_SOURCES = tests/unit/profile_test.c
tests_test_profile_LDADD = tests/libharness.la $(PROFILE_LIBS)

check_PROGRAMS += tests/fuzz-profile
TESTS += tests/fuzz-profile
tests_fuzz_profile_SOURCES = tests/fuzz/profile.c
tests_fuzz_profile_LDADD = tests/libfuzz.la $(PROFILE_LIBS)
