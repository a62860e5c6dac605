noinst_LTLIBRARIES += record/librecord.la
record_librecord_la_SOURCES = \
	record/catalog.c record/catalog.h \
	record/cells.c record/cells.h \
	record/frame.c record/frame.h \
	record/packed.h record/packed_live.h record/packed_writer.h \
	record/parser.c record/parser.h \
	record/record.c record/record.h \
	record/rows.c record/rows.h \
	record/schema_files.c record/schema_files.h \
	record/spool_names.c record/spool_names.h \
	record/unpack.c record/unpack.h \
	record/writer.c record/writer.h
nodist_record_librecord_la_SOURCES = schemas/builtin.c
record_librecord_la_LIBADD = base/libbase.la $(MSGPACK_LIBS) $(DEFLATE_LIBS)
record_librecord_la_SOURCES += record/vet.c record/vet.h
