# scripts/generate-manual writes the files NAME.in here. This fills in the install's names.
man1_MANS = man/jobstats.1
man8_MANS = man/jobstatsd.8 man/jobstats-ship.8 man/jobstats-serve.8
notrans_man3_MANS = man/libjobstats.3
notrans_man5_MANS = man/jobstats.conf.5
man_pages = $(man1_MANS) $(man8_MANS) $(notrans_man3_MANS) $(notrans_man5_MANS)

# Shells find a completion by the program's name.
bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
bashcompletion_DATA = man/bash/$(command_name) man/bash/$(daemon_name) man/bash/$(shipper_name)
zshcompletion_DATA = man/zsh/_$(command_name) man/zsh/_$(daemon_name) man/zsh/_$(shipper_name)
completion_sources = man/jobstats.bash.in man/jobstatsd.bash.in man/jobstats-ship.bash.in \
	man/jobstats.zsh.in man/jobstatsd.zsh.in man/jobstats-ship.zsh.in

fill_manual = $(MKDIR_P) $(@D) && sed -e 's|@command_name[@]|$(command_name)|g' \
	-e 's|@daemon_name[@]|$(daemon_name)|g' -e 's|@shipper_name[@]|$(shipper_name)|g' \
	-e 's|@service_name[@]|$(service_name)|g' \
	-e 's|@sysconfdir[@]|$(sysconfdir)|g' -e 's|@spooldir[@]|$(spooldir)|g' \
	-e 's|@libexecdir[@]|$(libexecdir)|g' -e 's|@pkgdatadir[@]|$(pkgdatadir)|g' \
	-e 's|@docdir[@]|$(docdir)|g' -e 's|@version[@]|$(VERSION)|g' >$@.tmp

$(man_pages): $(man_pages:=.in) Makefile
	$(AM_V_GEN)$(fill_manual) $(srcdir)/$@.in && mv $@.tmp $@
$(bashcompletion_DATA) $(zshcompletion_DATA): $(completion_sources) Makefile
	$(AM_V_GEN)case '$(@F)' in '$(daemon_name)' | '_$(daemon_name)') program=jobstatsd ;; \
		'$(shipper_name)' | '_$(shipper_name)') program=jobstats-ship ;; \
		*) program=jobstats ;; esac && \
		$(fill_manual) "$(srcdir)/man/$$program.$(@D:man/%=%).in" && mv $@.tmp $@

CLEANFILES += $(man_pages) $(bashcompletion_DATA) $(zshcompletion_DATA)
EXTRA_DIST += $(man_pages:=.in) $(completion_sources) man/generator
