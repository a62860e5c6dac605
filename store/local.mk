noinst_LTLIBRARIES += store/libstore.la
store_libstore_la_SOURCES = store/folder.c store/folder.h
