python_files =
python_files += python/jobstats/__init__.py python/jobstats/py.typed
python_files += python/jobstats/_archive.py
python_files += python/jobstats/_columns.py
python_files += python/jobstats/_display.py
python_files += python/jobstats/_errors.py
python_files += python/jobstats/_frame.py
python_files += python/jobstats/_host.py
python_files += python/jobstats/_job.py
python_files += python/jobstats/_labelled.py
python_files += python/jobstats/_library.py
python_files += python/jobstats/_live.py
python_files += python/jobstats/_load.py
python_files += python/jobstats/_nodes.py
python_files += python/jobstats/_overview.py
python_files += python/jobstats/_report.py
python_files += python/jobstats/_schema.py
python_files += python/jobstats/_source.py
python_files += python/jobstats/_steps.py
python_files += python/jobstats/_stored.py
python_files += python/jobstats/_structs.py
python_files += python/jobstats/_table.py
python_files += python/jobstats/_tables.py
python_files += python/jobstats/_usage.py

if INSTALL_PYTHON
python_jobstatsdir = $(pythondir)/jobstats
python_job_statsdir = $(pythondir)/job_stats
dist_python_jobstats_DATA = $(python_files)
dist_python_job_stats_DATA = python/job_stats/__init__.py python/job_stats/py.typed

# The package finds the library through this link, whatever the prefix.
python_link = $(DESTDIR)$(python_jobstatsdir)/libjobstats.so.1
install-data-hook:
	ln -sf "$$(realpath -m --relative-to="$(DESTDIR)$(python_jobstatsdir)" \
		"$(DESTDIR)$(libdir)")/libjobstats.so.1" "$(python_link)"
uninstall-hook:
	rm -f "$(python_link)"
	for package in "$(DESTDIR)$(python_jobstatsdir)" "$(DESTDIR)$(python_job_statsdir)"; do \
		rm -rf "$$package/__pycache__"; rmdir "$$package" 2>/dev/null || :; done
endif

EXTRA_DIST += pyproject.toml python/pyproject.toml python/backend.py python/site_folder.py

dist_examples_DATA = examples/first-look.ipynb examples/mean_rate.c

EXTRA_PROGRAMS += bench/all-arrays
bench_all_arrays_SOURCES = bench/all_arrays.c
bench_all_arrays_LDADD = reader/libjobstats.la
EXTRA_DIST += bench/python_cost.py
