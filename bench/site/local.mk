check_PROGRAMS += tests/helper-site
tests_helper_site_SOURCES = bench/cluster/hardware.c bench/site/accounting.c \
	bench/site/accounting.h bench/site/files.c bench/site/files.h bench/site/host.c \
	bench/site/host.h bench/site/main.c bench/site/plan.h bench/site/schedule.c \
	bench/site/schedule.h bench/site/shipping.c bench/site/shipping.h \
	bench/site/speed.c bench/site/speed.h bench/site/workloads.c bench/site/workloads.h
tests_helper_site_LDADD = ship/libship.la record/librecord.la

EXTRA_DIST += bench/nodes.py
EXTRA_DIST += bench/site/README.md bench/site_cost.py bench/site_archives.py bench/site_launch.py \
	bench/site_live.py bench/site_measure.py bench/site_runs.py bench/site_samples.py
