# Jobs on shared nodes.
daemon_libdaemon_la_SOURCES += daemon/cgroup/account.c daemon/cgroup/account.h
daemon_libdaemon_la_SOURCES += daemon/cgroup/folder.c daemon/cgroup/folder.h
daemon_libdaemon_la_SOURCES += daemon/cgroup/layout.c daemon/cgroup/layout.h
daemon_libdaemon_la_SOURCES += daemon/cgroup/tenants.c daemon/cgroup/tenants.h
daemon_libdaemon_la_SOURCES += daemon/cgroup/usage.c daemon/cgroup/usage.h
daemon_libdaemon_la_SOURCES += daemon/cgroup/watch.c daemon/cgroup/watch.h
daemon_libdaemon_la_SOURCES += daemon/sources/cgroup.c daemon/sources/procs.c
EXTRA_DIST += tests/cluster
