serve_socket = $(runstatedir)/jobstats-serve.socket

bin_PROGRAMS += jobstats-serve
jobstats_serve_SOURCES = serve/main.c
jobstats_serve_LDADD = serve/libserve.la render/librender.la reader/libjobstats.la \
	base/liblog.la base/libbase.la

# The settings, and who may see what. The command's mail uses them too.
noinst_LTLIBRARIES += serve/libroles.la
serve_libroles_la_SOURCES = serve/config.c serve/config.h serve/viewer.c serve/viewer.h

# All of jobstats-serve but main(), so that tests can link it. Keep one file a line.
noinst_LTLIBRARIES += serve/libserve.la
serve_libserve_la_LIBADD = serve/libroles.la $(MICROHTTPD_LIBS)
serve_libserve_la_SOURCES =
serve_libserve_la_SOURCES += serve/api.c serve/api.h
serve_libserve_la_SOURCES += serve/body.c serve/body.h
serve_libserve_la_SOURCES += serve/http.c serve/http.h
serve_libserve_la_SOURCES += serve/portal.c serve/portal.h
serve_libserve_la_SOURCES += serve/queue.c serve/queue.h
serve_libserve_la_SOURCES += serve/request.c serve/request.h
serve_libserve_la_SOURCES += serve/routes.c serve/routes.h
serve_libserve_la_SOURCES += serve/quotas.c serve/quotas.h
serve_libserve_la_SOURCES += serve/sockets.c serve/sockets.h
EXTRA_DIST += bench/service_cost.py
