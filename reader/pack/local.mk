reader_libreader_la_SOURCES += reader/pack/feed.c reader/pack/feed.h
reader_libreader_la_SOURCES += reader/pack/item.c reader/pack/pack.c reader/pack/sources.c
reader_libreader_la_SOURCES += reader/pack/output.c reader/pack/output.h reader/pack/packing.h

EXTRA_PROGRAMS += bench/packed-codec
bench_packed_codec_SOURCES = bench/packed_codec.c
bench_packed_codec_LDADD = reader/libreader.la
