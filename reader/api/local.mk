reader_libreader_la_SOURCES += reader/api/archive.c
reader_libreader_la_SOURCES += reader/api/summarize.c
reader_libreader_la_SOURCES += reader/api/check.c
reader_libreader_la_SOURCES += reader/api/configured.c
reader_libreader_la_SOURCES += reader/api/find.c
reader_libreader_la_SOURCES += reader/api/indexing.c
reader_libreader_la_SOURCES += reader/api/list.c
reader_libreader_la_SOURCES += reader/api/usage.c
