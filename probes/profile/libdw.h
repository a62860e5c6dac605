/* libdw and libelf, which only the profiler loads. None of libdw's own searches for debug files is
 * among these functions: they would ask debuginfod servers, and open whatever a path leads to. */
#ifndef PROBES_PROFILE_LIBDW_H
#define PROBES_PROFILE_LIBDW_H

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>

#include "base/error.h"
#include "base/shared_library.h"

#define LIBDW_FUNCTIONS(X)           \
    X(dwarf_addrdie);                \
    X(dwarf_attr_integrate);         \
    X(dwarf_begin_elf);              \
    X(dwarf_cfi_addrframe);          \
    X(dwarf_cfi_end);                \
    X(dwarf_child);                  \
    X(dwarf_end);                    \
    X(dwarf_formstring);             \
    X(dwarf_frame_cfa);              \
    X(dwarf_frame_info);             \
    X(dwarf_frame_register);         \
    X(dwarf_getcfi);                 \
    X(dwarf_getcfi_elf);             \
    X(dwarf_getsrc_die);             \
    X(dwarf_haspc);                  \
    X(dwarf_lineno);                 \
    X(dwarf_linesrc);                \
    X(dwarf_nextcu);                 \
    X(dwarf_offdie);                 \
    X(dwarf_setalt);                 \
    X(dwarf_siblingof);              \
    X(dwarf_tag);                    \
    X(dwelf_dwarf_gnu_debugaltlink); \
    X(dwelf_elf_gnu_build_id);       \
    X(dwelf_elf_gnu_debuglink);      \
    X(dwfl_begin);                   \
    X(dwfl_end);                     \
    X(dwfl_module_getsym_info);      \
    X(dwfl_module_getsymtab);        \
    X(dwfl_module_info);             \
    X(dwfl_report_elf);              \
    X(elf_begin);                    \
    X(elf_end);                      \
    X(elf_getdata);                  \
    X(elf_getphdrnum);               \
    X(elf_getscn);                   \
    X(elf_getshdrstrndx);            \
    X(elf_nextscn);                  \
    X(elf_strptr);                   \
    X(elf_version);                  \
    X(gelf_getchdr);                 \
    X(gelf_getphdr);                 \
    X(gelf_getshdr);                 \
    X(gelf_getsym)

struct libdw {
    LIBDW_FUNCTIONS(SHARED_LIBRARY_MEMBER);
};

/* It stays loaded, so there is nothing to release. */
int libdw_load(struct libdw *dw, struct js_error *error);

#endif
