spooldir = $(localstatedir)/spool/jobstats
systemdunitdir = $(prefix)/lib/systemd/system

# Files NAME.in, with the install's folders filled in.
units = etc/jobstatsd.service etc/jobstats-ship.service etc/jobstats-ship.timer \
	etc/jobstats-ship.path etc/jobstats-index.service etc/jobstats-index.timer \
	etc/jobstats-notify.service etc/jobstats-notify.timer \
	etc/jobstats-upkeep.service etc/jobstats-upkeep.timer etc/jobstats-serve.service \
	etc/jobstats-serve.socket etc/jobstats-serve-proxy.socket
configured_files = etc/jobstats.conf etc/jobstats.cron etc/jobstats-nginx.conf $(units)

$(configured_files): $(configured_files:=.in) Makefile
	$(AM_V_GEN)$(MKDIR_P) etc && sed -e 's|@docdir[@]|$(docdir)|g' \
		-e 's|@bindir[@]/jobstatsd|$(bindir)/$(daemon_name)|g' \
		-e 's|@bindir[@]/jobstats-ship|$(bindir)/$(shipper_name)|g' \
		-e 's|@bindir[@]/jobstats |$(bindir)/$(command_name) |g' \
		-e 's|@bindir[@]/jobstats-serve|$(bindir)/$(service_name)|g' \
		-e 's|@runstatedir[@]|$(runstatedir)|g' \
		-e 's|@spooldir[@]|$(spooldir)|g' $(srcdir)/$@.in >$@.tmp && mv $@.tmp $@

systemdunit_DATA = $(units)
examplesdir = $(pkgdatadir)
examples_DATA = etc/jobstats.conf etc/jobstats.cron etc/jobstats-nginx.conf
ondemanddir = $(pkgdatadir)/ondemand
dist_ondemand_DATA = etc/ondemand/manifest.yml etc/ondemand/passenger_wsgi.py
CLEANFILES += $(configured_files)
EXTRA_DIST += $(configured_files:=.in)

# A site's own config and its records are never overwritten or removed.
site_config = $(DESTDIR)$(sysconfdir)/jobstats/jobstats.conf
install-config: etc/jobstats.conf
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)/jobstats'
	test -e '$(site_config)' || $(INSTALL_DATA) etc/jobstats.conf '$(site_config)'
	test -d '$(DESTDIR)$(spooldir)' || $(INSTALL) -d -m 751 '$(DESTDIR)$(spooldir)'

uninstall-config: etc/jobstats.conf
	if cmp -s etc/jobstats.conf '$(site_config)'; then rm '$(site_config)'; fi
