/* Opening the files that hold a process's code. We may be root, and the paths are a user's: only
 * regular files are ever opened. Each elf_open function gives a descriptor, or -1. */
#ifndef PROBES_PROFILE_ELF_FILES_H
#define PROBES_PROFILE_ELF_FILES_H

#include <sys/types.h>

#include "probes/profile/libdw.h"

enum {
    ELF_MAX_READ = 1 << 30 /* bytes of sections that are read, or of a file that is summed */
};

struct mapped_file {
    pid_t tid; /* a thread that has it mapped, and may have ended */
    uint64_t start, end, inode;
    const char *path; /* as that thread sees it */
};

/* That very file, also if it is in another mount namespace or, where the kernel allows, deleted. */
int elf_open_mapped(const struct mapped_file *file);

/* A copy of the vDSO, which is the same in all 64-bit processes. */
int elf_open_vdso(void);

/* The separate debug file of `elf`, by build id or .gnu_debuglink. `folder` may be NULL. */
int elf_open_debug_file(const struct libdw *dw, Elf *elf, const struct mapped_file *file,
                        const char *folder);

/* The file in which dwz has put what several debug files share. */
int elf_open_shared_debug_file(const struct libdw *dw, Dwarf *dwarf, const struct mapped_file *file,
                               const char *folder);

/* /tmp/perf-PID.map as this thread sees it, if that belongs to the thread's user. */
int elf_open_perf_map(pid_t tid);

/* The address of a variable in either table of symbols, or 0. */
uint64_t elf_find_variable(const struct libdw *dw, Elf *elf, const char *name);

/* Where the function at an address begins, by the table in the segment PT_GNU_EH_FRAME. Without
 * one, the address itself. */
uint64_t elf_function_start(int fd, const GElf_Phdr *table, uint64_t address);

/* The size, once decompressed, of the sections whose names start like this. */
uint64_t elf_section_bytes(const struct libdw *dw, Elf *elf, const char *prefix);

#endif
