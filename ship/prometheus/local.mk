ship_libship_la_SOURCES += ship/prometheus/dial.c ship/prometheus/dial.h
ship_libship_la_SOURCES += ship/prometheus/families.c ship/prometheus/families.h
ship_libship_la_SOURCES += ship/prometheus/feed.c ship/prometheus/feed.h
ship_libship_la_SOURCES += ship/prometheus/meter.c ship/prometheus/meter.h
ship_libship_la_SOURCES += ship/prometheus/prometheus.c ship/prometheus/prometheus.h
ship_libship_la_SOURCES += ship/prometheus/memo.c ship/prometheus/series.c

dashboarddir = $(pkgdatadir)
dist_dashboard_DATA = etc/grafana-dashboard.json
