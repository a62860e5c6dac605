check_PROGRAMS += tests/helper-events
tests_helper_events_SOURCES = tests/hardware/events.c
tests_helper_events_LDADD = daemon/libdaemon.la

# -rpath makes libtool build a shared library though it is never installed.
check_LTLIBRARIES += tests/libmock-nvml.la
tests_libmock_nvml_la_SOURCES = tests/hardware/nvml.c
tests_libmock_nvml_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)

check_LTLIBRARIES += tests/helper-pmu.la
tests_helper_pmu_la_SOURCES = tests/hardware/pmu_shim.c
tests_helper_pmu_la_LDFLAGS = -module -avoid-version -rpath /nowhere

# The tests build these for an arm64 guest.
EXTRA_DIST += tests/hardware/pmu_user.c tests/hardware/guest-init
