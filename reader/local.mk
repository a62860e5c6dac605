lib_LTLIBRARIES += reader/libjobstats.la
include_HEADERS = reader/jobstats.h
pkgconfig_DATA = reader/jobstats.pc
EXTRA_DIST += reader/libjobstats.sym bench/index_scale.py

# The code is a library of its own, so that unit tests can reach what the symbol list hides.
reader_libjobstats_la_SOURCES =
reader_libjobstats_la_LIBADD = reader/libreader.la
reader_libjobstats_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 \
	-Wl,--version-script=$(srcdir)/reader/libjobstats.sym
EXTRA_reader_libjobstats_la_DEPENDENCIES = reader/libjobstats.sym

noinst_LTLIBRARIES += reader/libreader.la
reader_libreader_la_LIBADD = record/librecord.la store/libstore.la -lm
reader_libreader_la_LIBADD += $(ZLIB_LIBS)
reader_libreader_la_LIBADD += $(JANSSON_LIBS)
reader_libreader_la_LIBADD += $(PCRE2_LIBS) $(SQLITE_LIBS) $(ZLIB_LIBS)
reader_libreader_la_SOURCES =
EXTRA_DIST += bench/read.py bench/large_array.py
