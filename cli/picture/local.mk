jobstats_SOURCES += cli/cmd_plot.c cli/cmd_report.c
jobstats_SOURCES += cli/picture/band.c cli/picture/band.h
jobstats_SOURCES += cli/picture/columns.c cli/picture/columns.h
jobstats_SOURCES += cli/picture/flame.c cli/picture/flame.h
jobstats_SOURCES += cli/picture/markup.c cli/picture/markup.h
jobstats_SOURCES += cli/picture/page.c cli/picture/page.h cli/picture/page_files.h
jobstats_SOURCES += cli/picture/page_job.c cli/picture/page_timeline.c
jobstats_SOURCES += cli/picture/plot.c cli/picture/plot.h
jobstats_SOURCES += cli/picture/plot_source.c cli/picture/plot_source.h
jobstats_SOURCES += cli/picture/plot_svg.c cli/picture/plot_text.c

page_files = cli/page/style.css cli/page/common.js cli/page/site.js cli/page/job.js
page_files += cli/page/canvas.js cli/page/timeline.js cli/page/charts.js cli/page/heat.js
page_files += cli/page/roofline.js cli/page/flame.js

nodist_jobstats_SOURCES = cli/picture/page_files.c
cli/picture/page_files.c: $(page_files) $(srcdir)/build-aux/embed-page Makefile
	$(AM_V_GEN)$(MKDIR_P) cli/picture && \
	$(SHELL) $(srcdir)/build-aux/embed-page $(srcdir) $(page_files) >$@.tmp && mv $@.tmp $@

CLEANFILES += cli/picture/page_files.c
EXTRA_DIST += $(page_files) build-aux/embed-page bench/report.py
