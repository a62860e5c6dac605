reader_libreader_la_SOURCES += reader/pack/feed.c reader/pack/feed.h

EXTRA_PROGRAMS += bench/packed-codec
bench_packed_codec_SOURCES = bench/packed_codec.c
bench_packed_codec_LDADD = reader/libreader.la
