#include "probes/profile/elf_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "probes/target/proc.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum {
    MOST_ID_BYTES = 64
};

/* Merely opening a FIFO can block, and opening a device can set it going. An inode of 0 is any. */
__attribute__((format(printf, 2, 3))) static int open_regular(uint64_t inode, const char *format,
                                                              ...)
{
    char path[PATH_MAX];
    struct stat status;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int handle = length < sizeof path ? open(path, O_PATH | O_CLOEXEC) : -1, fd = -1;
    if (handle < 0)
        return -1;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        (!inode || status.st_ino == inode)) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    close(handle);
    return fd;
}

/* Device numbers are not compared: on overlayfs and btrfs, those of stat and of a mapping differ.
 */
int elf_open_mapped(const struct mapped_file *file)
{
    int fd = open_regular(file->inode, "/proc/%d/root%s", file->tid, file->path);
    if (fd < 0)
        fd = open_regular(file->inode, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->tid,
                          file->start, file->end);
    if (fd < 0)
        fd = open_regular(file->inode, "/proc/%d/exe", file->tid);
    return fd < 0 ? open_regular(file->inode, "%s", file->path) : fd;
}

int elf_open_vdso(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number */
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 &&
        file_write_all(fd, image, image->e_shoff + image->e_shnum * image->e_shentsize) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

struct wanted {
    const struct libdw *dw;
    const void *id;
    ssize_t id_size;
    const char *link;
    GElf_Word crc;
};

static bool has_crc(int fd, GElf_Word wanted)
{
    unsigned char block[65536];
    unsigned long crc = 0;
    ssize_t got = -1;
    for (off_t at = 0; at < ELF_MAX_READ && (got = pread(fd, block, sizeof block, at)) > 0;
         at += got)
        crc = crc32(crc, block, (unsigned)got);
    return got == 0 && crc == wanted;
}

static bool has_id(const struct wanted *wanted, int fd)
{
    const void *id;
    Elf *elf = wanted->dw->elf_begin(fd, ELF_C_READ, NULL);
    bool has = elf && wanted->dw->dwelf_elf_gnu_build_id(elf, &id) == wanted->id_size &&
               memcmp(id, wanted->id, (size_t)wanted->id_size) == 0;
    wanted->dw->elf_end(elf);
    return has;
}

/* The debug file of another build would give wrong names. */
static int keep_if_wanted(const struct wanted *wanted, int fd)
{
    if (fd < 0 || (wanted->id_size > 0 ? has_id(wanted, fd) : has_crc(fd, wanted->crc)))
        return fd;
    close(fd);
    return -1;
}

static int open_by_id(const struct wanted *wanted, const char *root, const char *folder)
{
    char digits[2 * MOST_ID_BYTES + 1];
    if (wanted->id_size < 2 || wanted->id_size > MOST_ID_BYTES)
        return -1;
    for (ssize_t i = 0; i < wanted->id_size; i++)
        snprintf(digits + 2 * i, 3, "%02x", ((const uint8_t *)wanted->id)[i]);
    return keep_if_wanted(
        wanted, open_regular(0, "%s%s/.build-id/%.2s/%s.debug", root, folder, digits, digits + 2));
}

/* Where gdb looks. */
static int open_by_link(const struct wanted *wanted, const char *root, const char *path)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {SYSTEM_DEBUG_FOLDER, ""}};
    int fd = -1, folder_length = (int)(basename(path) - path);
    for (size_t i = 0; wanted->link && folder_length && fd < 0 && i < COUNT_OF(places); i++)
        fd = keep_if_wanted(wanted, open_regular(0, "%s%s%.*s%s%s", root, places[i][0],
                                                 folder_length, path, places[i][1], wanted->link));
    return fd;
}

int elf_open_debug_file(const struct libdw *dw, Elf *elf, const struct mapped_file *file,
                        const char *folder)
{
    char own_root[32];
    const char *const roots[] = {own_root, ""};
    struct wanted wanted = {.dw = dw};
    snprintf(own_root, sizeof own_root, "/proc/%d/root", file->tid);
    wanted.id_size = dw->dwelf_elf_gnu_build_id(elf, &wanted.id);
    wanted.link = dw->dwelf_elf_gnu_debuglink(elf, &wanted.crc);
    if (wanted.link && strchr(wanted.link, '/'))
        wanted.link = NULL;
    int fd = folder ? open_by_id(&wanted, "", folder) : -1;
    if (fd < 0 && folder && wanted.link)
        fd = keep_if_wanted(&wanted, open_regular(0, "%s/%s", folder, wanted.link));
    for (size_t i = 0; fd < 0 && i < COUNT_OF(roots); i++)
        if ((fd = open_by_id(&wanted, roots[i], SYSTEM_DEBUG_FOLDER)) < 0)
            fd = open_by_link(&wanted, roots[i], file->path);
    return fd;
}

int elf_open_shared_debug_file(const struct libdw *dw, Dwarf *dwarf, const struct mapped_file *file,
                               const char *folder)
{
    char own_root[32];
    const char *const roots[] = {own_root, ""}, *name;
    struct wanted wanted = {.dw = dw};
    snprintf(own_root, sizeof own_root, "/proc/%d/root", file->tid);
    if ((wanted.id_size = dw->dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &wanted.id)) <= 0)
        return -1;
    int fd = folder ? open_by_id(&wanted, "", folder) : -1;
    for (size_t i = 0; fd < 0 && i < COUNT_OF(roots); i++)
        if ((fd = open_by_id(&wanted, roots[i], SYSTEM_DEBUG_FOLDER)) < 0 && *name == '/')
            fd = keep_if_wanted(&wanted, open_regular(0, "%s%s", roots[i], name));
    return fd;
}

/* NStgid:	4711	1
 * The last id is the one that the process knows. */
int elf_open_perf_map(pid_t tid)
{
    struct bytes text = {0};
    struct stat status;
    int fd = -1;
    const char *uid = proc_read(&text, "/proc/%d/status", tid) ? NULL : strstr(text.data, "\nUid:");
    const char *ids = uid ? strstr(uid, "\nNStgid:") : NULL;
    const char *own = ids ? memrchr(ids, '\t', 1 + strcspn(ids + 1, "\n")) : NULL;
    if (own)
        fd = open_regular(0, "/proc/%d/root/tmp/perf-%ld.map", tid, strtol(own, NULL, 10));
    if (fd >= 0 &&
        (fstat(fd, &status) < 0 || status.st_uid != strtoul(uid + strlen("\nUid:"), NULL, 10))) {
        close(fd);
        fd = -1;
    }
    free(text.data);
    return fd;
}

uint64_t elf_find_variable(const struct libdw *dw, Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; (section = dw->elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        if (!dw->gelf_getshdr(section, &header) || header.sh_size > ELF_MAX_READ ||
            (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB))
            continue;
        Elf_Data *data = dw->elf_getdata(section, NULL);
        for (int i = 1; dw->gelf_getsym(data, i, &symbol); i++) {
            const char *own = dw->elf_strptr(elf, header.sh_link, symbol.st_name);
            if (own && symbol.st_shndx != SHN_UNDEF && text_equal(own, name))
                return symbol.st_value;
        }
    }
    return 0;
}

/* Every linker writes the table in one way: sorted pairs of 32-bit offsets from its head. */
uint64_t elf_function_start(int fd, const GElf_Phdr *table, uint64_t address)
{
    struct {
        unsigned char encodings[4];
        uint32_t frames, count;
    } head;
    uint64_t start = address;
    if (pread(fd, &head, sizeof head, (off_t)table->p_offset) != sizeof head ||
        memcmp(head.encodings, "\x01\x1b\x03\x3b", sizeof head.encodings) != 0)
        return start;
    for (uint64_t low = 0, high = head.count; low < high;) {
        uint64_t middle = (low + high) / 2, at = table->p_offset + sizeof head + 8 * middle;
        int32_t offset;
        if (pread(fd, &offset, sizeof offset, (off_t)at) == sizeof offset &&
            table->p_vaddr + (uint64_t)offset <= address) {
            start = table->p_vaddr + (uint64_t)offset;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return start;
}

uint64_t elf_section_bytes(const struct libdw *dw, Elf *elf, const char *prefix)
{
    size_t names;
    uint64_t sum = 0;
    if (!elf || dw->elf_getshdrstrndx(elf, &names) < 0)
        return 0;
    for (Elf_Scn *section = NULL;
         sum <= ELF_MAX_READ && (section = dw->elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compressed;
        const char *name = dw->gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
                               ? dw->elf_strptr(elf, names, header.sh_name)
                               : NULL;
        if (!name || !text_starts(name, prefix))
            continue;
        uint64_t size = header.sh_size;
        if (size <= ELF_MAX_READ && header.sh_flags & SHF_COMPRESSED &&
            dw->gelf_getchdr(section, &compressed))
            size = compressed.ch_size;
        sum += size > ELF_MAX_READ ? ELF_MAX_READ + 1 : size;
    }
    return sum;
}
