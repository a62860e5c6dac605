# Keep one file a line. Within a group, files are read in this order.
builtin_schemas =
builtin_schemas += schemas/types/os.ini
builtin_schemas += schemas/types/job.ini
builtin_schemas += schemas/types/hw_core.ini
builtin_schemas += schemas/tacc/os.ini
builtin_schemas += schemas/tacc/intel.ini
builtin_schemas += schemas/tacc/amd.ini
builtin_schemas += schemas/metrics/held.ini
builtin_schemas += schemas/metrics/signals.ini
builtin_schemas += schemas/metrics/calibration.ini
builtin_schemas += schemas/metrics/metrics.ini
builtin_schemas += schemas/rules/rules.ini
builtin_schemas += schemas/rules/arrays.ini
builtin_schemas += schemas/types/hardware.ini
builtin_schemas += schemas/types/calibration.ini
builtin_schemas += schemas/types/filesystems.ini
builtin_schemas += schemas/events/common.ini
builtin_schemas += schemas/events/amd.ini
builtin_schemas += schemas/events/intel.ini
builtin_schemas += schemas/events/arm.ini
builtin_schemas += schemas/events/power.ini
builtin_schemas += schemas/imc/controllers.ini
builtin_schemas += schemas/programs/programs.ini
builtin_schemas += schemas/prometheus/metrics.ini
builtin_schemas += schemas/gpu/traces.ini
builtin_schemas += schemas/python/cpython.ini
builtin_schemas += schemas/viewers/allowed.ini

schemas/builtin.c: $(builtin_schemas) $(srcdir)/build-aux/embed-schemas Makefile
	$(AM_V_GEN)$(MKDIR_P) schemas && \
	$(SHELL) $(srcdir)/build-aux/embed-schemas $(srcdir) $(builtin_schemas) >$@.tmp && mv $@.tmp $@

CLEANFILES += schemas/builtin.c
EXTRA_DIST += $(builtin_schemas) build-aux/embed-schemas
