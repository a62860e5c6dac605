# What the probes that watch running processes share.
noinst_LTLIBRARIES += probes/libtarget.la
probes_libtarget_la_SOURCES = \
	probes/job_cgroups.c probes/job_cgroups.h \
	probes/perf/ring.c probes/perf/ring.h \
	probes/proc.c probes/proc.h \
	probes/target.c probes/target.h

jobstats_SOURCES += cli/target_options.c cli/target_options.h
jobstats_LDADD += probes/libtarget.la base/libbase.la
