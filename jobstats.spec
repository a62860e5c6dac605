# rpmbuild -tb jobstats-VERSION.tar.gz. On Enterprise Linux, enable EPEL and CRB first.
Name:           jobstats
Version:        0.1.0
Release:        1%{?dist}
Summary:        Job monitor for HPC clusters
License:        MIT
Source0:        jobstats-%{version}.tar.gz

# The Python package needs 3.9 or later, and Enterprise Linux 8's python3 is 3.6.
%if 0%{?rhel} == 8
%global python_package python3.11
%global __python3 /usr/bin/python3.11
%else
%global python_package python3
%endif

BuildRequires:  gcc make %{python_package}-devel systemd-rpm-macros
BuildRequires:  CUnit-devel elfutils-devel expat-devel inih-devel jansson-devel libarchive-devel
BuildRequires:  libcurl-devel libdeflate-devel libmicrohttpd-devel libpfm-devel msgpack-devel
BuildRequires:  openssl-devel pcre2-devel sqlite-devel zlib-devel

# Libraries that are named here are loaded at run time, so rpm cannot see them.
%global network_libraries libcurl%{?_isa} expat%{?_isa} openssl-libs%{?_isa}
Requires:       libjobstats%{?_isa} = %{version}-%{release}
Requires:       jobstats-node%{?_isa} = %{version}-%{release}
Requires:       elfutils-libs%{?_isa} libstdc++%{?_isa}

%description
jobstats says what each job did to the hardware, and whether that was a good
use of it. It reads its own archives and those of TACC Stats, with no server.

%package node
Summary:        Sampler and shipper of jobstats
Requires:       libpfm%{?_isa} %{network_libraries}

%description node
jobstatsd samples a node's hardware counters and OS statistics into files,
and jobstats-ship packs them and moves them to the cluster's archive. This
package also has the schedulers' hooks. Installing it starts nothing.

%package serve
Summary:        Service of jobstats that shows users their own jobs
Requires:       libjobstats%{?_isa} = %{version}-%{release}

%description serve
jobstats-serve shows each user their own jobs, in the shell and on the web,
from an archive that they cannot read. Installing it starts nothing.

%package -n libjobstats
Summary:        Library that reads jobs from an archive of jobstats
Requires:       libarchive%{?_isa} %{network_libraries}

%description -n libjobstats
It turns an archive's samples into corrected, aligned arrays for each job,
with metrics and findings.

%package -n libjobstats-devel
Summary:        Headers of libjobstats
Requires:       libjobstats%{?_isa} = %{version}-%{release}

%description -n libjobstats-devel
The header, the pkg-config file and an example, for C programs that read
jobs from an archive.

%package -n python3-jobstats
Summary:        Python package of jobstats
Requires:       libjobstats%{?_isa} = %{version}-%{release}
Requires:       %{python_package}-numpy

%description -n python3-jobstats
Jobs' arrays in numpy. Notebooks that were written for TACC Stats run with it.

%prep
%autosetup

%build
%configure --runstatedir=/run --docdir=%{_docdir}/jobstats pythondir=%{python3_sitearch}
%make_build

%install
%make_install systemdunitdir=%{_unitdir}
rm %{buildroot}%{_libdir}/libjobstats.la

%check
%make_build check

%post
%systemd_post jobstats-index.timer jobstats-upkeep.timer jobstats-notify.timer

%preun
%systemd_preun jobstats-index.timer jobstats-upkeep.timer jobstats-notify.timer

%post node
%systemd_post jobstatsd.service jobstats-ship.timer

%preun node
if [ "$1" -eq 0 ]; then
    %{_libexecdir}/jobstats/warn-if-hooked || :
fi
%systemd_preun jobstatsd.service jobstats-ship.timer

%postun node
%systemd_postun_with_restart jobstatsd.service

%post serve
%systemd_post jobstats-serve.socket jobstats-serve-proxy.socket

%preun serve
%systemd_preun jobstats-serve.socket jobstats-serve-proxy.socket jobstats-serve.service

%postun serve
%systemd_postun_with_restart jobstats-serve.service

%files
%{_bindir}/jobstats
%{_unitdir}/jobstats-index.*
%{_unitdir}/jobstats-notify.*
%{_unitdir}/jobstats-upkeep.*
%{_mandir}/man1/jobstats.1*
%{_datadir}/bash-completion/completions/jobstats
%{_datadir}/zsh/site-functions/_jobstats
%dir %{_datadir}/jobstats
%{_datadir}/jobstats/grafana-dashboard.json

%files node
%license LICENSE
%{_docdir}/jobstats
%dir %{_sysconfdir}/jobstats
%config(noreplace) %{_sysconfdir}/jobstats/jobstats.conf
%{_bindir}/jobstatsd
%{_bindir}/jobstats-ship
%{_mandir}/man5/jobstats.conf.5*
%{_mandir}/man8/jobstatsd.8*
%{_mandir}/man8/jobstats-ship.8*
%{_datadir}/bash-completion/completions/jobstatsd
%{_datadir}/zsh/site-functions/_jobstatsd
%{_datadir}/bash-completion/completions/jobstats-ship
%{_datadir}/zsh/site-functions/_jobstats-ship
%{_libexecdir}/jobstats
%{_unitdir}/jobstatsd.service
%{_unitdir}/jobstats-ship.*
%dir %{_datadir}/jobstats
%{_datadir}/jobstats/jobstats.conf
%{_datadir}/jobstats/jobstats.cron
%dir %attr(0751,root,root) %{_localstatedir}/spool/jobstats

%files serve
%{_bindir}/jobstats-serve
%{_unitdir}/jobstats-serve*
%{_mandir}/man8/jobstats-serve.8*
%dir %{_datadir}/jobstats
%{_datadir}/jobstats/jobstats-nginx.conf
%{_datadir}/jobstats/ondemand

%files -n libjobstats
%license LICENSE
%{_libdir}/libjobstats.so.1*

%files -n libjobstats-devel
%{_includedir}/jobstats.h
%{_mandir}/man3/libjobstats.3*
%{_libdir}/libjobstats.so
%{_libdir}/pkgconfig/jobstats.pc
%dir %{_datadir}/jobstats
%{_datadir}/jobstats/mean_rate.c

%files -n python3-jobstats
%{python3_sitearch}/jobstats
%{python3_sitearch}/job_stats
%dir %{_datadir}/jobstats
%{_datadir}/jobstats/first-look.ipynb
