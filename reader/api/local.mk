reader_libreader_la_SOURCES += reader/api/archive.c
reader_libreader_la_SOURCES += reader/api/summarize.c
reader_libreader_la_SOURCES += reader/api/check.c
reader_libreader_la_SOURCES += reader/api/compare.c
reader_libreader_la_SOURCES += reader/api/configured.c
reader_libreader_la_SOURCES += reader/api/find_array.c
reader_libreader_la_SOURCES += reader/api/find.c reader/api/find.h
reader_libreader_la_SOURCES += reader/api/step.c
reader_libreader_la_SOURCES += reader/api/subject.c
reader_libreader_la_SOURCES += reader/api/host.c
reader_libreader_la_SOURCES += reader/api/indexing.c
reader_libreader_la_SOURCES += reader/api/list.c
reader_libreader_la_SOURCES += reader/api/nodes.c
reader_libreader_la_SOURCES += reader/api/usage.c reader/api/usage.h
reader_libreader_la_SOURCES += reader/api/usage_hosts.c reader/api/usage_rows.c reader/api/usage_split.c
reader_libreader_la_SOURCES += reader/api/nodes.h
reader_libreader_la_SOURCES += reader/api/service.h
reader_libreader_la_SOURCES += reader/api/service_answer.c
reader_libreader_la_SOURCES += reader/api/service_client.c
reader_libreader_la_SOURCES += reader/api/service_host.c
reader_libreader_la_SOURCES += reader/api/service_request.c
reader_libreader_la_SOURCES += reader/api/service_tables.c
reader_libreader_la_SOURCES += reader/api/service_wire.c reader/api/service_wire.h

nodist_reader_libreader_la_SOURCES = reader/api/shapes.c
reader/api/shapes.c: reader/jobstats.h $(srcdir)/build-aux/describe-structs
	$(AM_V_GEN)$(MKDIR_P) reader/api && \
	$(SHELL) $(srcdir)/build-aux/describe-structs $(srcdir)/reader/jobstats.h >$@.tmp && mv $@.tmp $@

CLEANFILES += reader/api/shapes.c
EXTRA_DIST += build-aux/describe-structs
