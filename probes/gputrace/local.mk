noinst_LTLIBRARIES += probes/libgputrace.la
probes_libgputrace_la_SOURCES = \
	probes/gputrace/arguments.c probes/gputrace/arguments.h \
	probes/gputrace/dispatch.c probes/gputrace/dispatch.h \
	probes/gputrace/link.c \
	probes/gputrace/ranges.c \
	probes/gputrace/layouts.c probes/gputrace/layouts.h \
	probes/gputrace/read.c probes/gputrace/parser.h \
	probes/gputrace/read_json.c probes/gputrace/read_lines.c probes/gputrace/read_sqlite.c \
	probes/gputrace/busy.c probes/gputrace/busy.h \
	probes/gputrace/csv_table.c probes/gputrace/csv_table.h probes/gputrace/csv_rows.c \
	probes/gputrace/system.c \
	probes/gputrace/tables.c probes/gputrace/tables.h \
	probes/gputrace/text.c \
	probes/gputrace/totals.c \
	probes/gputrace/trace.c probes/gputrace/trace.h probes/gputrace/build.h
probes_libgputrace_la_LIBADD = $(JANSSON_LIBS) $(PCRE2_LIBS) $(SQLITE_LIBS) $(ZLIB_LIBS)

probes_libgputrace_la_SOURCES += probes/gputrace/report.c probes/gputrace/report.h
probes_libgputrace_la_SOURCES += probes/gputrace/report_busy.c
probes_libgputrace_la_SOURCES += probes/gputrace/report_chrome.c probes/gputrace/report_csv.c
probes_libgputrace_la_SOURCES += probes/gputrace/report_database.c probes/gputrace/report_system.c

check_PROGRAMS += tests/fuzz-gputrace
TESTS += tests/fuzz-gputrace
tests_fuzz_gputrace_SOURCES = tests/fuzz/gputrace.c
tests_fuzz_gputrace_LDADD = tests/libfuzz.la probes/libgputrace.la probes/stacks/libstacks.la \
	record/librecord.la base/libbase.la
EXTRA_DIST += bench/gputrace.py
