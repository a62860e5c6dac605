bin_PROGRAMS += jobstatsd
jobstatsd_SOURCES = daemon/main.c
jobstatsd_LDADD = daemon/libdaemon.la

# All of jobstatsd but main(), so that tests can link it. Keep one file a line.
noinst_LTLIBRARIES += daemon/libdaemon.la
daemon_libdaemon_la_SOURCES =
daemon_libdaemon_la_SOURCES += daemon/alone.c daemon/alone.h
daemon_libdaemon_la_SOURCES += daemon/client.c daemon/client.h
daemon_libdaemon_la_SOURCES += daemon/config.c daemon/config.h
daemon_libdaemon_la_SOURCES += daemon/control.c daemon/control.h
daemon_libdaemon_la_SOURCES += daemon/crew.c daemon/crew.h
daemon_libdaemon_la_SOURCES += daemon/doctor.c daemon/doctor.h daemon/doctor_scheduler.c
daemon_libdaemon_la_SOURCES += daemon/filter.c daemon/filter.h
daemon_libdaemon_la_SOURCES += daemon/host.c daemon/host.h
daemon_libdaemon_la_SOURCES += daemon/jobs.c daemon/jobs.h
daemon_libdaemon_la_SOURCES += daemon/log.c daemon/log.h
daemon_libdaemon_la_SOURCES += daemon/marks.c daemon/marks.h
daemon_libdaemon_la_SOURCES += daemon/notify.c daemon/notify.h
daemon_libdaemon_la_SOURCES += daemon/outcome.c daemon/outcome.h
daemon_libdaemon_la_SOURCES += daemon/rename.c daemon/rename.h
daemon_libdaemon_la_SOURCES += daemon/request.c daemon/request.h
daemon_libdaemon_la_SOURCES += daemon/runner.c daemon/runner.h
daemon_libdaemon_la_SOURCES += daemon/sampler.c daemon/sampler.h
daemon_libdaemon_la_SOURCES += daemon/self.c daemon/self.h
daemon_libdaemon_la_SOURCES += daemon/service.c daemon/service.h
daemon_libdaemon_la_SOURCES += daemon/socket.c daemon/socket.h
daemon_libdaemon_la_SOURCES += daemon/spool.c daemon/spool.h
daemon_libdaemon_la_SOURCES += daemon/state.c daemon/state.h
daemon_libdaemon_la_SOURCES += daemon/status.c daemon/status.h
daemon_libdaemon_la_SOURCES += daemon/verbs.c daemon/verbs.h
daemon_libdaemon_la_SOURCES += daemon/words.c daemon/words.h
daemon_libdaemon_la_SOURCES += daemon/clock.h daemon/instance.h
daemon_libdaemon_la_SOURCES += daemon/source.c daemon/source_files.c daemon/source_glob.c
daemon_libdaemon_la_SOURCES += daemon/scan.c daemon/scan.h
daemon_libdaemon_la_SOURCES += daemon/source.h daemon/source_list.h
daemon_libdaemon_la_SOURCES += daemon/sources.c daemon/sources.h

daemon_libdaemon_la_SOURCES += daemon/sources/numa_nodes.c daemon/sources/numa_nodes.h
daemon_libdaemon_la_SOURCES += daemon/sources/process_tree.c daemon/sources/process_tree.h
daemon_libdaemon_la_SOURCES += daemon/sources/command.c
daemon_libdaemon_la_SOURCES += daemon/sources/job_file.c
daemon_libdaemon_la_SOURCES += daemon/sources/pressure.c
daemon_libdaemon_la_SOURCES += daemon/sources/sysv_shm.c
daemon_libdaemon_la_SOURCES += daemon/sources/tmpfs.c
daemon_libdaemon_la_SOURCES += daemon/sources/vfs.c
daemon_libdaemon_la_SOURCES += daemon/sources/ps.c
daemon_libdaemon_la_SOURCES += daemon/sources/net.c
daemon_libdaemon_la_SOURCES += daemon/sources/block.c
daemon_libdaemon_la_SOURCES += daemon/sources/vm.c
daemon_libdaemon_la_SOURCES += daemon/sources/numa.c
daemon_libdaemon_la_SOURCES += daemon/sources/mem.c
daemon_libdaemon_la_SOURCES += daemon/sources/cpu.c

# A linked library's relocated data is resident even if no source uses it, and the daemon is meant
# to fit in 4 MiB. Load a large one (libpfm, NVML) with dlopen, in the source's open.
daemon_libdaemon_la_LIBADD = record/librecord.la $(PCRE2_LIBS)

EXTRA_PROGRAMS += bench/read-files
bench_read_files_SOURCES = bench/read_files.c
EXTRA_DIST += bench/daemon_cost.py
EXTRA_DIST += tests/daemon/boot-systemd
