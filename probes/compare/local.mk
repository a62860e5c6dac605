noinst_LTLIBRARIES += probes/compare/libcompare.la
probes_compare_libcompare_la_LIBADD = $(JANSSON_LIBS) -lm
probes_compare_libcompare_la_SOURCES = probes/compare/origin.h probes/compare/git.c
probes_compare_libcompare_la_SOURCES += probes/compare/comparison.c probes/compare/comparison.h
probes_compare_libcompare_la_SOURCES += probes/compare/growth.c probes/compare/growth.h
probes_compare_libcompare_la_SOURCES += probes/compare/machine.c
probes_compare_libcompare_la_SOURCES += probes/compare/plan.c probes/compare/plan.h
probes_compare_libcompare_la_SOURCES += probes/compare/result.c probes/compare/result.h
probes_compare_libcompare_la_SOURCES += probes/compare/result_json.c
probes_compare_libcompare_la_SOURCES += probes/compare/result_folder.c probes/compare/result_folder.h
probes_compare_libcompare_la_SOURCES += probes/compare/statistics.c probes/compare/statistics.h
probes_compare_libcompare_la_SOURCES += probes/compare/words.c probes/compare/words.h
probes_compare_libcompare_la_SOURCES += probes/compare/report.c probes/compare/report.h
probes_compare_libcompare_la_SOURCES += probes/compare/report_profiles.c probes/compare/report_results.c
probes_compare_libcompare_la_SOURCES += probes/compare/jobs.c probes/compare/sides.c

jobstats_SOURCES += probes/compare/collect.c probes/compare/collect.h
jobstats_SOURCES += probes/compare/launch.c probes/compare/launch.h
jobstats_SOURCES += probes/compare/matrix.c probes/compare/matrix.h

check_PROGRAMS += tests/test-compare
TESTS += tests/test-compare
tests_test_compare_SOURCES = tests/unit/compare_test.c tests/unit/stacks_test.c
tests_test_compare_LDADD = tests/libharness.la $(compare_libraries)

check_PROGRAMS += tests/fuzz-compare
TESTS += tests/fuzz-compare
tests_fuzz_compare_SOURCES = tests/fuzz/compare.c
tests_fuzz_compare_LDADD = tests/libfuzz.la $(compare_libraries)

compare_libraries = probes/compare/libcompare.la probes/stacks/libstacks.la base/libbase.la
EXTRA_DIST += tests/formats/result-1.json tests/formats/result-1.4.folded
