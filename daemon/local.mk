# All of jobstatsd but main(), so that tests can link it. Keep one file a line.
noinst_LTLIBRARIES += daemon/libdaemon.la
daemon_libdaemon_la_SOURCES =
daemon_libdaemon_la_SOURCES += daemon/scan.c daemon/scan.h
daemon_libdaemon_la_SOURCES += daemon/source.h daemon/source_list.h
daemon_libdaemon_la_SOURCES += daemon/sources.c daemon/sources.h

daemon_libdaemon_la_SOURCES += daemon/sources/cpu.c

# A linked library's relocated data is resident even if no source uses it, and the daemon is meant
# to fit in 4 MiB. Load a large one (libpfm, NVML) with dlopen, in the source's open.
daemon_libdaemon_la_LIBADD = record/librecord.la $(PCRE2_LIBS)
