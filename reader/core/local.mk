reader_libreader_la_SOURCES += reader/core/archive.c reader/core/archive.h
reader_libreader_la_SOURCES += reader/core/codec.c reader/core/codec.h
reader_libreader_la_SOURCES += reader/core/period.h
reader_libreader_la_SOURCES += reader/core/problems.c reader/core/problems.h
reader_libreader_la_SOURCES += reader/core/stamp.c reader/core/stamp.h
reader_libreader_la_SOURCES += reader/core/applications.c reader/core/applications.h
reader_libreader_la_SOURCES += reader/core/allowed.c reader/core/allowed.h
reader_libreader_la_SOURCES += reader/core/service.h
