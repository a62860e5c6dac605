reader_libreader_la_SOURCES += reader/prune/holdings.c reader/prune/holdings.h
reader_libreader_la_SOURCES += reader/prune/prune.c
