noinst_LTLIBRARIES += probes/stacks/libstacks.la
probes_stacks_libstacks_la_SOURCES = probes/stacks/stacks.c probes/stacks/stacks.h \
	probes/stacks/folded.c probes/stacks/short_name.c probes/stacks/short_name.h \
	probes/stacks/walk.c
probes_stacks_libstacks_la_SOURCES += probes/stacks/flame.c probes/stacks/flame.h
