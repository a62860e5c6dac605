# Each target is also a test, which runs it on its stored inputs. See README.md.
check_LTLIBRARIES += tests/libfuzz.la
tests_libfuzz_la_SOURCES = tests/fuzz/fuzz.h tests/fuzz/replay.c tests/fuzz/scratch.c
tests_libfuzz_la_SOURCES += tests/fuzz/ask.c tests/fuzz/ask.h
EXTRA_DIST += tests/fuzz/README.md tests/fuzz/inputs

check_PROGRAMS += tests/fuzz-samples
TESTS += tests/fuzz-samples
tests_fuzz_samples_SOURCES = tests/fuzz/samples.c
tests_fuzz_samples_LDADD = tests/libfuzz.la reader/libreader.la

check_PROGRAMS += tests/fuzz-accounting
TESTS += tests/fuzz-accounting
tests_fuzz_accounting_SOURCES = tests/fuzz/accounting.c
tests_fuzz_accounting_LDADD = tests/libfuzz.la reader/libreader.la

check_PROGRAMS += tests/fuzz-index
TESTS += tests/fuzz-index
tests_fuzz_index_SOURCES = tests/fuzz/index.c
tests_fuzz_index_LDADD = tests/libfuzz.la reader/libreader.la

check_PROGRAMS += tests/fuzz-settings
TESTS += tests/fuzz-settings
tests_fuzz_settings_SOURCES = tests/fuzz/settings.c
tests_fuzz_settings_LDADD = tests/libfuzz.la reader/libreader.la daemon/libdaemon.la

check_PROGRAMS += tests/fuzz-mail
TESTS += tests/fuzz-mail
tests_fuzz_mail_SOURCES = tests/fuzz/mail.c
tests_fuzz_mail_LDADD = tests/libfuzz.la mail/libmail.la render/librender.la reader/libreader.la

check_PROGRAMS += tests/fuzz-words
TESTS += tests/fuzz-words
tests_fuzz_words_SOURCES = tests/fuzz/words.c
tests_fuzz_words_LDADD = tests/libfuzz.la reader/libreader.la daemon/libdaemon.la

check_PROGRAMS += tests/fuzz-kernel
TESTS += tests/fuzz-kernel
tests_fuzz_kernel_SOURCES = tests/fuzz/kernel.c
tests_fuzz_kernel_LDADD = tests/libfuzz.la daemon/libdaemon.la

check_PROGRAMS += tests/fuzz-summaries
TESTS += tests/fuzz-summaries
tests_fuzz_summaries_SOURCES = tests/fuzz/summaries.c
tests_fuzz_summaries_LDADD = tests/libfuzz.la reader/libreader.la
check_PROGRAMS += tests/fuzz-ship
TESTS += tests/fuzz-ship
tests_fuzz_ship_SOURCES = tests/fuzz/ship.c
tests_fuzz_ship_LDADD = tests/libfuzz.la ship/libship.la

check_PROGRAMS += tests/fuzz-serve
TESTS += tests/fuzz-serve
tests_fuzz_serve_SOURCES = tests/fuzz/serve.c
tests_fuzz_serve_LDADD = tests/libfuzz.la serve/libserve.la render/librender.la \
	reader/libreader.la base/liblog.la
