noinst_LTLIBRARIES += record/librecord.la
record_librecord_la_SOURCES = \
	record/bytes.c record/bytes.h \
	record/catalog.c record/catalog.h \
	record/cells.c record/cells.h \
	record/counter.h \
	record/frame.c record/frame.h \
	record/memory_peak.h \
	record/message.c record/message.h \
	record/parser.c record/parser.h \
	record/parser_lists.c \
	record/parser_state.c record/parser_state.h \
	record/recipe.c record/recipe.h \
	record/record.c record/record.h \
	record/rows.c record/rows.h \
	record/schema_files.c record/schema_files.h \
	record/spool_names.c record/spool_names.h \
	record/unpack.c record/unpack.h \
	record/safe_unpack.c record/safe_unpack.h \
	record/writer.c record/writer.h \
	record/packed/bits.h \
	record/packed/codes.c \
	record/packed/decoder.c record/packed/decoder.h \
	record/packed/file.c record/packed/file.h \
	record/packed/format.h \
	record/packed/index.c record/packed/index.h \
	record/packed/index_writer.c record/packed/index_writer.h \
	record/packed/kernel.c record/packed/kernel.h \
	record/packed/kernel_x86.c \
	record/packed/key_decoder.c \
	record/packed/key_encoder.c record/packed/key_encoder.h \
	record/packed/live.c record/packed/live.h \
	record/packed/make.c record/packed/make.h \
	record/packed/model.h \
	record/packed/rows.c record/packed/rows.h \
	record/packed/search.c record/packed/search.h \
	record/packed/table_writer.c record/packed/table_writer.h \
	record/packed/writer.c record/packed/writer.h
nodist_record_librecord_la_SOURCES = schemas/builtin.c
record_librecord_la_LIBADD = base/libbase.la $(MSGPACK_LIBS) $(DEFLATE_LIBS)
