check_PROGRAMS += tests/helper-cluster
tests_helper_cluster_SOURCES = bench/cluster/hardware.c bench/cluster/hardware.h \
	bench/cluster/main.c bench/cluster/node.c bench/cluster/node.h bench/cluster/noise.h
tests_helper_cluster_LDADD = record/librecord.la

EXTRA_PROGRAMS += bench/read-packed
bench_read_packed_SOURCES = bench/read_packed.c
bench_read_packed_LDADD = reader/libreader.la
EXTRA_DIST += bench/packed.py
