ship_libship_la_SOURCES += ship/prometheus/collect.c
ship_libship_la_SOURCES += ship/prometheus/counter_state.c ship/prometheus/counter_state.h
ship_libship_la_SOURCES += ship/prometheus/families.c ship/prometheus/families.h
ship_libship_la_SOURCES += ship/prometheus/prometheus.c ship/prometheus/prometheus.h
ship_libship_la_SOURCES += ship/prometheus/plans.c ship/prometheus/plans.h
ship_libship_la_SOURCES += ship/prometheus/registry.c ship/prometheus/registry.h
ship_libship_la_SOURCES += ship/prometheus/replay.c ship/prometheus/replay.h
ship_libship_la_SOURCES += ship/prometheus/state_file.c

dashboarddir = $(pkgdatadir)
dist_dashboard_DATA = etc/grafana-dashboard.json
