noinst_LTLIBRARIES += probes/libsched.la
probes_libsched_la_SOURCES = \
	probes/sched/cpu_recorder.c probes/sched/cpu_recorder.h \
	probes/sched/dump.c \
	probes/sched/events.c probes/sched/events.h \
	probes/sched/merge.c \
	probes/sched/rank.c \
	probes/sched/record.c probes/sched/record.h \
	probes/sched/replay.c probes/sched/replay.h \
	probes/sched/tracepoints.c probes/sched/tracepoints.h

probes_libsched_la_SOURCES += probes/sched/report.c probes/sched/report.h
probes_libsched_la_SOURCES += probes/sched/report_analysis.c probes/sched/report_npz.c
probes_libsched_la_SOURCES += probes/sched/report_layout.c probes/sched/report_trace.c

check_PROGRAMS += tests/fuzz-sched
TESTS += tests/fuzz-sched
tests_fuzz_sched_SOURCES = tests/fuzz/sched.c
tests_fuzz_sched_LDADD = tests/libfuzz.la probes/libsched.la probes/libtarget.la base/libbase.la

EXTRA_DIST += bench/sched_merge.py
