jobstats_SOURCES += cli/commands/plot.c cli/commands/report.c
jobstats_SOURCES += render/plot/band.c render/plot/band.h
jobstats_SOURCES += render/plot/columns.c render/plot/columns.h
jobstats_SOURCES += probes/stacks/flame.c probes/stacks/flame.h
jobstats_SOURCES += render/format/markup.c render/format/markup.h
jobstats_SOURCES += render/page/page.c render/page/page.h render/page/assets.h
jobstats_SOURCES += render/page/job.c render/page/timeline.c
jobstats_SOURCES += render/plot/plot.c render/plot/plot.h
jobstats_SOURCES += render/plot/source.c render/plot/source.h
jobstats_SOURCES += render/plot/svg.c render/plot/text.c

page_files = render/page/assets/style.css render/page/assets/common.js render/page/assets/site.js render/page/assets/job.js
page_files += render/page/assets/canvas.js render/page/assets/timeline.js render/page/assets/charts.js render/page/assets/heat.js
page_files += render/page/assets/roofline.js render/page/assets/flame.js

nodist_jobstats_SOURCES = render/page/assets.c
render/page/assets.c: $(page_files) $(srcdir)/build-aux/embed-page Makefile
	$(AM_V_GEN)$(MKDIR_P) render/page && \
	$(SHELL) $(srcdir)/build-aux/embed-page $(srcdir) $(page_files) >$@.tmp && mv $@.tmp $@

CLEANFILES += render/page/assets.c
EXTRA_DIST += $(page_files) build-aux/embed-page bench/report.py
