noinst_LTLIBRARIES += store/libstore.la
store_libstore_la_SOURCES = \
	store/backend.h \
	store/folder.c store/folder.h \
	store/local.c \
	store/store.c store/store.h
