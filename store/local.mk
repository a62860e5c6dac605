noinst_LTLIBRARIES += store/libstore.la
AM_CPPFLAGS += $(NETWORK_CFLAGS)
store_libstore_la_LIBADD = $(JANSSON_LIBS) $(DEFLATE_LIBS)
store_libstore_la_SOURCES = \
	store/backend.h \
	store/batch.c \
	store/cache.c store/cache.h \
	store/credentials.c store/credentials.h \
	store/folder.c store/folder.h \
	store/libraries.c store/libraries.h \
	store/listings.c store/listings.h \
	store/local.c \
	store/objects.c \
	store/s3.c \
	store/server.c store/server.h \
	store/settings.c store/settings.h \
	store/sigv4.c store/sigv4.h \
	store/store.c store/store.h \
	store/transfer.c store/transfer.h \
	store/url.c store/url.h \
	store/web.c

check_PROGRAMS += tests/helper-store
tests_helper_store_SOURCES = tests/helper_store.c
tests_helper_store_LDADD = store/libstore.la base/libbase.la

check_PROGRAMS += tests/fuzz-listings
TESTS += tests/fuzz-listings
tests_fuzz_listings_SOURCES = tests/fuzz/listings.c
tests_fuzz_listings_LDADD = tests/libfuzz.la store/libstore.la base/libbase.la
