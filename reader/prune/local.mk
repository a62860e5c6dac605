reader_libreader_la_SOURCES += reader/prune/file_sets.c reader/prune/file_sets.h
reader_libreader_la_SOURCES += reader/prune/prune.c
reader_libreader_la_SOURCES += reader/prune/summarize.c reader/prune/summarize.h
reader_libreader_la_SOURCES += reader/prune/summary_options.c reader/prune/summary_options.h
