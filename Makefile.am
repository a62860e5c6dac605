ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir) -iquote $(top_srcdir)/reader \
	-DJS_CONFIG_DIR='"$(sysconfdir)/jobstats"' -DJS_BIN_DIR='"$(bindir)"' \
	-DJS_SPOOL_DIR='"$(spooldir)"' -DJS_SERVE_SOCKET='"$(serve_socket)"' \
	$(MSGPACK_CFLAGS) $(DEFLATE_CFLAGS) $(INIH_CFLAGS) $(ZLIB_CFLAGS) $(ARCHIVE_CFLAGS) \
	$(PCRE2_CFLAGS) $(CUNIT_CFLAGS)
AM_CPPFLAGS += $(JANSSON_CFLAGS) $(SQLITE_CFLAGS) $(MICROHTTPD_CFLAGS)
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
EXTRA_DIST = README.md LICENSE docs scripts debian jobstats.spec ruff.toml .clang-format .clang-tidy
EXTRA_DIST += biome.json

install-data-local: install-config install-docs
uninstall-local: uninstall-config uninstall-docs uninstall-hooks
.PHONY: install-config install-docs uninstall-config uninstall-docs uninstall-hooks

install-docs:
	$(MKDIR_P) '$(DESTDIR)$(docdir)'
	$(INSTALL_DATA) $(srcdir)/docs/* '$(DESTDIR)$(docdir)'
uninstall-docs:
	cd $(srcdir)/docs && for page in *; do rm -f '$(DESTDIR)$(docdir)'/"$$page"; done

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +

# The benchmarks' programs are built with the tests, so that a change cannot break them unseen.
check-local: $(EXTRA_PROGRAMS)

# The installed programs do the main job, also under other names.
AM_DISTCHECK_CONFIGURE_FLAGS = --program-prefix=site-
installcheck-local:
	LD_LIBRARY_PATH='$(libdir)' $(srcdir)/tests/packages/main-job '$(bindir)/$(command_name)' \
		'$(pkglibexecdir)'
EXTRA_DIST += tests/packages

include base/local.mk
include schemas/local.mk
include record/local.mk
include store/local.mk
include reader/local.mk
include reader/core/local.mk
include reader/input/local.mk
include reader/accounting/local.mk
include reader/runs/local.mk
include reader/series/local.mk
include reader/metrics/local.mk
include reader/index/local.mk
include reader/pack/local.mk
include reader/summaries/local.mk
include reader/prune/local.mk
include reader/api/local.mk
include cli/local.mk
include render/local.mk
include serve/local.mk
include mail/local.mk
include probes/stacks/local.mk
include probes/compare/local.mk
include python/local.mk
include daemon/local.mk
include ship/local.mk
include ship/prometheus/local.mk
include etc/local.mk
include tests/local.mk
include scripts/local.mk
include tests/hardware/local.mk
include bench/cluster/local.mk
include bench/site/local.mk
include tests/fuzz/local.mk
include probes/gputrace/local.mk
include probes/target/local.mk
include probes/sched/local.mk
include probes/profile/local.mk
include tests/faults/local.mk
include man/local.mk
