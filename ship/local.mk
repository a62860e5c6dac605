bin_PROGRAMS += jobstats-ship
jobstats_ship_SOURCES = ship/main.c
jobstats_ship_LDADD = ship/libship.la

# All of jobstats-ship but main(), so that tests can link it. Keep one file a line.
noinst_LTLIBRARIES += ship/libship.la
ship_libship_la_LIBADD = base/liblog.la store/libstore.la record/librecord.la $(JANSSON_LIBS)
ship_libship_la_SOURCES =
ship_libship_la_SOURCES += ship/archive.c ship/archive.h
ship_libship_la_SOURCES += ship/spool/clock.h
ship_libship_la_SOURCES += ship/config.c ship/config.h
ship_libship_la_SOURCES += ship/finished.c ship/finished.h
ship_libship_la_SOURCES += ship/spool/folder.c ship/spool/folder.h
ship_libship_la_SOURCES += ship/spool/host.c ship/spool/host.h
ship_libship_la_SOURCES += ship/mount.c ship/mount.h
ship_libship_la_SOURCES += ship/packing.c ship/packing.h
ship_libship_la_SOURCES += ship/pass.c ship/pass.h
ship_libship_la_SOURCES += ship/segments.c ship/segments.h
ship_libship_la_SOURCES += ship/spool/state.c ship/spool/state.h
ship_libship_la_SOURCES += ship/status.c ship/status.h
ship_libship_la_SOURCES += ship/watch.c ship/watch.h
EXTRA_DIST += tests/formats/ship-state-1.json
EXTRA_DIST += bench/ship_cost.py

check_PROGRAMS += tests/test-ship
TESTS += tests/test-ship
tests_test_ship_SOURCES = tests/unit/ship_test.c
tests_test_ship_LDADD = tests/libharness.la ship/libship.la
