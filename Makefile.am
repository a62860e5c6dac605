ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir) -iquote $(top_srcdir)/reader \
	-DJS_CONFIG_DIR='"$(sysconfdir)/jobstats"' -DJS_BIN_DIR='"$(bindir)"' \
	-DJS_SPOOL_DIR='"$(spooldir)"' \
	$(MSGPACK_CFLAGS) $(DEFLATE_CFLAGS) $(INIH_CFLAGS) $(ZLIB_CFLAGS) $(ARCHIVE_CFLAGS) \
	$(PCRE2_CFLAGS) $(CUNIT_CFLAGS)
AM_CPPFLAGS += $(JANSSON_CFLAGS) $(SQLITE_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wvla -fstack-protector-strong -fno-semantic-interposition $(WERROR)
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
TESTS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = README.md docs scripts

include base/local.mk
include schemas/local.mk
include record/local.mk
include store/local.mk
include reader/local.mk
include reader/pack/local.mk
include reader/summaries/local.mk
include reader/prune/local.mk
include cli/local.mk
include cli/picture/local.mk
include probes/stacks/local.mk
include probes/compare/local.mk
include python/local.mk
include daemon/local.mk
include ship/local.mk
include ship/prometheus/local.mk
include etc/local.mk
include tests/local.mk
include daemon/hardware.mk
include daemon/cgroup/local.mk
include scripts/local.mk
include tests/hardware/local.mk
include bench/cluster/local.mk
include tests/fuzz/local.mk
include probes/gputrace/local.mk
include probes/perf/local.mk
include probes/sched/local.mk
include probes/profile/local.mk
include tests/faults/local.mk
