# A program that links it also needs reader/libjobstats.la and base/libbase.la.
noinst_LTLIBRARIES += render/librender.la
render_librender_la_LIBADD = $(SQLITE_LIBS) -lm
render_librender_la_SOURCES =
render_librender_la_SOURCES += render/format/bundle.c render/format/bundle.h
render_librender_la_SOURCES += render/format/json.c render/format/json.h
render_librender_la_SOURCES += render/format/markup.c render/format/markup.h
render_librender_la_SOURCES += render/format/messages.c render/format/messages.h
render_librender_la_SOURCES += render/format/npz.c render/format/npz.h
render_librender_la_SOURCES += render/format/output.h
render_librender_la_SOURCES += render/format/screen.c render/format/screen.h
render_librender_la_SOURCES += render/format/spell.c render/format/spell.h
render_librender_la_SOURCES += render/format/table.c render/format/table.h
render_librender_la_SOURCES += render/format/trace_events.c render/format/trace_events.h
render_librender_la_SOURCES += render/job/comparison.c
render_librender_la_SOURCES += render/job/facts.c render/job/facts.h
render_librender_la_SOURCES += render/job/array.c render/job/array.h
render_librender_la_SOURCES += render/job/figures.c
render_librender_la_SOURCES += render/job/host.c render/job/host.h
render_librender_la_SOURCES += render/job/json.c
render_librender_la_SOURCES += render/job/report.c render/job/report.h
render_librender_la_SOURCES += render/job/requests.c
render_librender_la_SOURCES += render/job/steps.c render/job/steps.h render/job/steps_json.c
render_librender_la_SOURCES += render/job/text.c
render_librender_la_SOURCES += render/job/words.c render/job/words.h
render_librender_la_SOURCES += render/tables/audit.c
render_librender_la_SOURCES += render/tables/list.c
render_librender_la_SOURCES += render/tables/overviews.c render/tables/overviews.h
render_librender_la_SOURCES += render/tables/schema.c render/tables/schema.h
render_librender_la_SOURCES += render/tables/series.c render/tables/series.h
render_librender_la_SOURCES += render/tables/nodes.c render/tables/nodes.h
render_librender_la_SOURCES += render/tables/top.c
render_librender_la_SOURCES += render/tables/usage.c
render_librender_la_SOURCES += render/plot/band.c render/plot/band.h
render_librender_la_SOURCES += render/plot/columns.c render/plot/columns.h
render_librender_la_SOURCES += render/plot/jobs.c
render_librender_la_SOURCES += render/plot/plot.c render/plot/plot.h
render_librender_la_SOURCES += render/plot/source.c render/plot/source.h
render_librender_la_SOURCES += render/plot/svg.c
render_librender_la_SOURCES += render/plot/text.c
render_librender_la_SOURCES += render/plot/write.c
render_librender_la_SOURCES += render/page/assets.h
render_librender_la_SOURCES += render/page/job.c
render_librender_la_SOURCES += render/page/page.c render/page/page.h
render_librender_la_SOURCES += render/page/site.c
render_librender_la_SOURCES += render/page/timeline.c
render_librender_la_SOURCES += render/export/csv.c
render_librender_la_SOURCES += render/export/document.c render/export/document.h
render_librender_la_SOURCES += render/export/export.c render/export/export.h
render_librender_la_SOURCES += render/export/formats.c
render_librender_la_SOURCES += render/export/json.c
render_librender_la_SOURCES += render/export/msgpack.c
render_librender_la_SOURCES += render/export/npz.c
render_librender_la_SOURCES += render/export/pickle.c
render_librender_la_SOURCES += render/export/sqlite.c
render_librender_la_SOURCES += render/export/tacc.c
render_librender_la_SOURCES += render/export/tacc_text.c render/export/tacc_text.h
render_librender_la_SOURCES += render/export/trace.c

page_assets = render/page/assets/style.css
page_assets += render/page/assets/canvas.js
page_assets += render/page/assets/charts.js
page_assets += render/page/assets/common.js
page_assets += render/page/assets/flame.js
page_assets += render/page/assets/heat.js
page_assets += render/page/assets/job.js
page_assets += render/page/assets/report.js
page_assets += render/page/assets/roofline.js
page_assets += render/page/assets/site.js
page_assets += render/page/assets/timeline.js

nodist_render_librender_la_SOURCES = render/page/assets.c
render/page/assets.c: $(page_assets) $(srcdir)/build-aux/embed-page Makefile
	$(AM_V_GEN)$(MKDIR_P) render/page && \
	$(SHELL) $(srcdir)/build-aux/embed-page $(srcdir) $(page_assets) >$@.tmp && mv $@.tmp $@

CLEANFILES += render/page/assets.c
EXTRA_DIST += $(page_assets) build-aux/embed-page bench/report.py

check_PROGRAMS += tests/helper-render
tests_helper_render_SOURCES = tests/helper_render.c
tests_helper_render_LDADD = render/librender.la reader/libjobstats.la base/libbase.la
