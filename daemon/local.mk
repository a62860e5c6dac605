bin_PROGRAMS += jobstatsd
jobstatsd_SOURCES = daemon/main.c
jobstatsd_LDADD = daemon/libdaemon.la

# All of jobstatsd but main(), so that tests can link it. Each folder uses only those below it here.
noinst_LTLIBRARIES += daemon/libdaemon.la
daemon_libdaemon_la_SOURCES = \
	daemon/notify.c daemon/notify.h \
	daemon/service.c daemon/service.h
daemon_libdaemon_la_SOURCES += \
	daemon/calibrate/calibrate.c daemon/calibrate/calibrate.h \
	daemon/calibrate/counting.c daemon/calibrate/counting.h \
	daemon/calibrate/loops.c daemon/calibrate/loops.h \
	daemon/calibrate/workers.c daemon/calibrate/workers.h
daemon_libdaemon_la_SOURCES += \
	daemon/doctor/doctor.c daemon/doctor/doctor.h \
	daemon/doctor/scheduler.c
daemon_libdaemon_la_SOURCES += \
	daemon/control/client.c daemon/control/client.h \
	daemon/control/host_rename.c daemon/control/host_rename.h \
	daemon/control/loans.c daemon/control/loans.h \
	daemon/control/one_shot.c daemon/control/one_shot.h \
	daemon/control/request.c daemon/control/request.h \
	daemon/control/server.c daemon/control/server.h \
	daemon/control/socket.c daemon/control/socket.h \
	daemon/control/status.c daemon/control/status.h \
	daemon/control/verbs.c daemon/control/verbs.h
daemon_libdaemon_la_SOURCES += \
	daemon/sampling/calibration.c daemon/sampling/calibration.h \
	daemon/sampling/host.c daemon/sampling/host.h \
	daemon/sampling/outcome.c daemon/sampling/outcome.h \
	daemon/sampling/runner.c daemon/sampling/runner.h \
	daemon/sampling/sampler.c daemon/sampling/sampler.h \
	daemon/sampling/self.c daemon/sampling/self.h \
	daemon/sampling/source_set.c daemon/sampling/source_set.h \
	daemon/sampling/state.c daemon/sampling/state.h
daemon_libdaemon_la_SOURCES += \
	daemon/spool/spool.c daemon/spool/spool.h
daemon_libdaemon_la_SOURCES += \
	daemon/config/config.c daemon/config/config.h
daemon_libdaemon_la_SOURCES += \
	daemon/sources/block.c \
	daemon/sources/cgroup.c \
	daemon/sources/clock.c \
	daemon/sources/command.c \
	daemon/sources/cpu.c \
	daemon/sources/energy.c \
	daemon/sources/energy_shares.c daemon/sources/energy_shares.h \
	daemon/sources/gpfs.c \
	daemon/sources/gpu.c \
	daemon/sources/hw_core.c \
	daemon/sources/ib.c \
	daemon/sources/imc.c \
	daemon/sources/job_file.c \
	daemon/sources/list.h \
	daemon/sources/lnet.c \
	daemon/sources/lustre.c \
	daemon/sources/mem.c \
	daemon/sources/net.c \
	daemon/sources/nfs.c \
	daemon/sources/numa.c \
	daemon/sources/numa_nodes.c daemon/sources/numa_nodes.h \
	daemon/sources/power.c \
	daemon/sources/pressure.c \
	daemon/sources/process_tree.c daemon/sources/process_tree.h \
	daemon/sources/tree_memory.c daemon/sources/tree_memory.h \
	daemon/sources/procs.c \
	daemon/sources/ps.c \
	daemon/sources/rdma.c \
	daemon/sources/slingshot.c \
	daemon/sources/sources.c daemon/sources/sources.h \
	daemon/sources/sysv_shm.c \
	daemon/sources/tmpfs.c \
	daemon/sources/vfs.c \
	daemon/sources/vm.c
daemon_libdaemon_la_SOURCES += \
	daemon/cgroup/job_cgroups.c daemon/cgroup/job_cgroups.h \
	daemon/cgroup/job_id.c daemon/cgroup/job_id.h \
	daemon/cgroup/job_memory.c daemon/cgroup/job_memory.h \
	daemon/cgroup/job_totals.c daemon/cgroup/job_totals.h \
	daemon/cgroup/layout.c daemon/cgroup/layout.h \
	daemon/cgroup/job_limits.c daemon/cgroup/job_limits.h \
	daemon/cgroup/process.c daemon/cgroup/process.h \
	daemon/cgroup/step_processes.c \
	daemon/cgroup/step_rows.c daemon/cgroup/step_rows.h \
	daemon/cgroup/step_threads.c \
	daemon/cgroup/steps.c daemon/cgroup/steps.h \
	daemon/cgroup/suspension.c daemon/cgroup/suspension.h \
	daemon/cgroup/usage.c daemon/cgroup/usage.h \
	daemon/cgroup/watch.c daemon/cgroup/watch.h
daemon_libdaemon_la_SOURCES += \
	daemon/gpu/activity.c daemon/gpu/activity.h \
	daemon/gpu/amd.c \
	daemon/gpu/assign.c \
	daemon/gpu/gpu.h \
	daemon/gpu/gres.c \
	daemon/gpu/nvidia.c \
	daemon/gpu/nvml.h
daemon_libdaemon_la_SOURCES += \
	daemon/perf/counter.c daemon/perf/counter.h \
	daemon/perf/events.c daemon/perf/events.h \
	daemon/perf/group.c daemon/perf/group.h \
	daemon/perf/libpfm.c daemon/perf/libpfm.h \
	daemon/perf/plan.c daemon/perf/plan.h \
	daemon/perf/plan_type.c \
	daemon/perf/pmu.c daemon/perf/pmu.h
daemon_libdaemon_la_SOURCES += \
	daemon/source_api/files.c \
	daemon/source_api/filter.c daemon/source_api/filter.h \
	daemon/source_api/glob.c \
	daemon/source_api/instance.h \
	daemon/source_api/source.c daemon/source_api/source.h
daemon_libdaemon_la_SOURCES += \
	daemon/jobs/jobs.c daemon/jobs/jobs.h \
	daemon/jobs/marks.c daemon/jobs/marks.h \
	daemon/jobs/partial.c daemon/jobs/partial.h \
	daemon/jobs/view.h
daemon_libdaemon_la_SOURCES += \
	daemon/common/folder.c daemon/common/folder.h \
	daemon/common/load.c daemon/common/load.h \
	daemon/common/scan.c daemon/common/scan.h

# A linked library's relocated data is resident even if no source uses it, and the daemon is meant
# to fit in 4 MiB. Load a large one (libpfm, NVML) at run time, in the source's open.
daemon_libdaemon_la_LIBADD = base/liblog.la record/librecord.la $(PCRE2_LIBS)

EXTRA_PROGRAMS += bench/read-files
bench_read_files_SOURCES = bench/read_files.c
EXTRA_DIST += bench/calibrate.py bench/crowded_node.py bench/daemon_cost.py
EXTRA_DIST += tests/cluster tests/daemon/boot-systemd
