# The schedulers' hooks. They are given no PATH, so the installed ones get bindir in theirs.
hooks = hooks/slurm-prolog hooks/slurm-epilog hooks/pbs-prologue hooks/pbs-epilogue \
	hooks/sge-prolog hooks/sge-epilog hooks/slurm-mail

$(hooks): $(hooks:hooks/%=scripts/%) Makefile
	$(AM_V_GEN)$(MKDIR_P) hooks && sed -e "s|^PATH=|PATH='$(bindir)':|" \
		-e '/timeout/s|jobstatsd|$(daemon_name)|' \
		-e '/timeout/s|jobstats mail|$(command_name) mail|' \
		$(srcdir)/scripts/$(@F) >$@.tmp && chmod +x $@.tmp && mv $@.tmp $@

noinst_SCRIPTS = $(hooks)
CLEANFILES += $(hooks)

# They have a folder of their own, so they keep their names under --program-prefix.
install-exec-local: $(hooks)
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)'
	$(INSTALL_SCRIPT) $(hooks) $(srcdir)/scripts/warn-if-hooked '$(DESTDIR)$(pkglibexecdir)'

uninstall-hooks:
	test ! -x '$(DESTDIR)$(pkglibexecdir)/warn-if-hooked' || '$(DESTDIR)$(pkglibexecdir)/warn-if-hooked'
	for hook in $(hooks:hooks/%=%) warn-if-hooked; do rm -f '$(DESTDIR)$(pkglibexecdir)'/$$hook; done
