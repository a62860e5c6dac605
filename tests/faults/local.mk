check_LTLIBRARIES += tests/helper-shim.la
tests_helper_shim_la_SOURCES = tests/faults/shim.c tests/faults/shim_memory.c
tests_helper_shim_la_LDFLAGS = -module -avoid-version -rpath /nowhere
