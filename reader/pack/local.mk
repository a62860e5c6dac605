reader_libreader_la_SOURCES += reader/pack/feed.c reader/pack/feed.h
reader_libreader_la_SOURCES += reader/pack/item.c reader/pack/pack.c reader/pack/sources.c
reader_libreader_la_SOURCES += reader/pack/output.c reader/pack/output.h reader/pack/packing.h

EXTRA_PROGRAMS += bench/packed-codec
bench_packed_codec_SOURCES = bench/packed_codec.c
bench_packed_codec_LDADD = reader/libreader.la

check_PROGRAMS += tests/test-packed
TESTS += tests/test-packed
tests_test_packed_SOURCES = tests/unit/packed_test.c
tests_test_packed_LDADD = tests/libharness.la record/librecord.la
EXTRA_DIST += tests/formats/packed-1.0.jsp

check_PROGRAMS += tests/fuzz-packed
TESTS += tests/fuzz-packed
tests_fuzz_packed_SOURCES = tests/fuzz/packed.c
tests_fuzz_packed_LDADD = tests/libfuzz.la reader/libreader.la
