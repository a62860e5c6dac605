AC_INIT([jobstats], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

# msgpack-c changed its pkg-config name in version 6.
PKG_CHECK_MODULES([MSGPACK], [msgpack-c], [], [PKG_CHECK_MODULES([MSGPACK], [msgpack])])
PKG_CHECK_MODULES([DEFLATE], [libdeflate])
PKG_CHECK_MODULES([INIH], [inih])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([SQLITE], [sqlite3])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([ARCHIVE], [libarchive])
PKG_CHECK_MODULES([PCRE2], [libpcre2-8])
PKG_CHECK_MODULES([MICROHTTPD], [libmicrohttpd])
# These three are loaded at run time, for URLs.
PKG_CHECK_MODULES([NETWORK], [libcurl expat libcrypto])
# The daemon loads libpfm at run time.
AC_SEARCH_LIBS([dlopen], [dl])
AC_CHECK_HEADER([perfmon/pfmlib_perf_event.h], [],
    [AC_MSG_ERROR([libpfm4 was not found; scripts/setup installs it])])
# The profiler loads libdw at run time.
AC_CHECK_HEADER([elfutils/libdwfl.h], [],
    [AC_MSG_ERROR([libdw was not found; scripts/setup installs it])])
PKG_CHECK_MODULES([CUNIT], [cunit], [], [AC_MSG_WARN([CUnit was not found; make check needs it])])

# The Python package is plain files. Python is only asked where they go, and may be missing.
AC_ARG_VAR([PYTHON], [the Python to install the package for])
AC_ARG_VAR([pythondir], [where the Python package goes; by default PYTHON is asked])
AC_ARG_WITH([python], [AS_HELP_STRING([--without-python], [do not install the Python package])])
AM_CONDITIONAL([INSTALL_PYTHON], [test "$with_python" != no])
# Enterprise Linux 8's python3 is too old for the package, and newer ones go by their versions.
AC_PATH_PROGS_FEATURE_CHECK([PYTHON], [python3 python3.12 python3.11 python3.9],
    ["$ac_path_PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 9))' &&
        ac_cv_path_PYTHON=$ac_path_PYTHON ac_path_PYTHON_found=:],
    [ac_cv_path_PYTHON=false], [/usr/bin$PATH_SEPARATOR$PATH])
PYTHON=$ac_cv_path_PYTHON
AS_IF([test -z "$pythondir"], [
    AS_IF([test "$prefix" = NONE], [python_prefix=$ac_default_prefix], [python_prefix=$prefix])
    pythondir='${prefix}'/$("$PYTHON" -I "$srcdir/python/site_folder.py" "$python_prefix" \
        2>/dev/null || echo lib/python3/dist-packages)])

# The programs, their units and the hooks name each other, so they must know of --program-prefix.
js_transform=$(printf '%s\n' "$program_transform_name" | sed 's/\$\$/$/g')
AC_SUBST([command_name], [$(echo jobstats | sed "$js_transform")])
AC_SUBST([daemon_name], [$(echo jobstatsd | sed "$js_transform")])
AC_SUBST([shipper_name], [$(echo jobstats-ship | sed "$js_transform")])
AC_SUBST([service_name], [$(echo jobstats-serve | sed "$js_transform")])
# Autoconf before 2.70 has no such folder.
AS_IF([test -z "$runstatedir"], [AC_SUBST([runstatedir], ['${localstatedir}/run'])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile cli/program_names.h reader/jobstats.pc])
AC_OUTPUT
