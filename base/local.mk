noinst_LTLIBRARIES += base/libbase.la
base_libbase_la_SOURCES = \
	base/arena.c base/arena.h \
	base/array.c base/array.h \
	base/calendar.c base/calendar.h \
	base/cpulist.c base/cpulist.h \
	base/error.c base/error.h \
	base/file.c base/file.h \
	base/hostlist.c base/hostlist.h \
	base/inifile.c base/inifile.h \
	base/lookup.c base/lookup.h \
	base/names.c base/names.h \
	base/quantity.c base/quantity.h \
	base/text.c base/text.h
base_libbase_la_LIBADD = $(INIH_LIBS) -lm
base_libbase_la_SOURCES += base/libarchive.c base/libarchive.h
base_libbase_la_SOURCES += base/cgroup_layouts.c base/cgroup_layouts.h
base_libbase_la_SOURCES += base/memory_stream.c base/memory_stream.h
base_libbase_la_SOURCES += base/zone.c base/zone.h
