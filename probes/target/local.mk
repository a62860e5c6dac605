# What the probes that watch running processes share.
noinst_LTLIBRARIES += probes/libtarget.la
probes_libtarget_la_SOURCES = \
	probes/target/job_cgroups.c probes/target/job_cgroups.h \
	probes/perf/ring.c probes/perf/ring.h \
	probes/target/proc.c probes/target/proc.h \
	probes/target/target.c probes/target/target.h
