# The schedulers' hooks. They are given no PATH, so the installed ones get bindir in theirs.
hooks = hooks/slurm-prolog hooks/slurm-epilog hooks/pbs-prologue hooks/pbs-epilogue \
	hooks/sge-prolog hooks/sge-epilog

$(hooks): $(hooks:hooks/%=scripts/%) Makefile
	$(AM_V_GEN)$(MKDIR_P) hooks && sed -e "s|^PATH=|PATH='$(bindir)':|" \
		$(srcdir)/scripts/$(@F) >$@.tmp && chmod +x $@.tmp && mv $@.tmp $@

pkglibexec_SCRIPTS = $(hooks)
CLEANFILES += $(hooks)
