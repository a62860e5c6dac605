#include "probes/profile/code.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "probes/profile/symbols.h"

#define VDSO "[vdso]"
#define NO_FILE "[generated code]"

enum {
    MOST_TRIES = 4, /* a process may end before we look; the next one may serve */
    MOST_SEGMENTS = 8,
    OFFSET_BITS = 48,
};

struct elf_file {
    int fd;
    Elf *elf; /* NULL if it is not open */
};

/* What has been read of a file. */
struct contents {
    struct elf_file own, debug;
    struct stat status;
    GElf_Phdr segments[MOST_SEGMENTS]; /* those with code */
    size_t n_segments;
    struct symbols symbols;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf;
    bool has_sought_dwarf;
};

struct code_file {
    struct contents *contents; /* or NULL */
    uint64_t inode;
    unsigned tries;
    bool was_missed;
    char path[];
};

static bool begin_elf(const struct libdw *dw, struct elf_file *file, int fd)
{
    *file = (struct elf_file){fd, fd < 0 ? NULL : dw->elf_begin(fd, ELF_C_READ, NULL)};
    if (fd >= 0 && !file->elf)
        close(fd);
    return file->elf;
}

static void end_elf(const struct libdw *dw, struct elf_file *file)
{
    if (file->elf) {
        dw->elf_end(file->elf);
        close(file->fd);
    }
}

static void unload(struct code *code, struct code_file *file)
{
    struct contents *contents = file->contents;
    if (!contents)
        return;
    if (contents->eh_frame)
        code->dw.dwarf_cfi_end(contents->eh_frame);
    code->dw.dwarf_end(contents->dwarf);
    end_elf(&code->dw, &contents->own);
    end_elf(&code->dw, &contents->debug);
    symbols_free(&contents->symbols);
    free(contents);
    file->contents = NULL;
    code->n_open--;
}

static bool read_segments(const struct libdw *dw, struct contents *contents)
{
    size_t count;
    if (dw->elf_getphdrnum(contents->own.elf, &count) < 0 || count >= PN_XNUM)
        return false;
    for (size_t i = 0; i < count && contents->n_segments < MOST_SEGMENTS; i++) {
        GElf_Phdr *segment = &contents->segments[contents->n_segments];
        if (dw->gelf_getphdr(contents->own.elf, (int)i, segment) && segment->p_type == PT_LOAD &&
            segment->p_flags & PF_X)
            contents->n_segments++;
    }
    return contents->n_segments;
}

/* -ENOEXEC if it cannot be read. */
static int read_contents(struct code *code, struct contents *contents,
                         const struct mapped_file *mapped)
{
    const struct libdw *dw = &code->dw;
    int fd = text_equal(mapped->path, VDSO) ? elf_open_vdso() : elf_open_mapped(mapped);
    if (!begin_elf(dw, &contents->own, fd) || fstat(fd, &contents->status) < 0 ||
        !read_segments(dw, contents) ||
        elf_section_bytes(dw, contents->own.elf, ".eh_frame") > ELF_MAX_READ)
        return -ENOEXEC;
    contents->eh_frame = dw->dwarf_getcfi_elf(contents->own.elf);
    bool has_debug =
        begin_elf(dw, &contents->debug,
                  elf_open_debug_file(dw, contents->own.elf, mapped, code->debug_folder));
    return symbols_read_elf(&contents->symbols, dw, fd, has_debug ? contents->debug.fd : -1);
}

static int load(struct code *code, struct code_file *file, const struct mapping *mapping, pid_t tid)
{
    /* A vDSO that lies this low is a 32-bit one. */
    if (file->tries == MOST_TRIES || code->n_open == CODE_MAX_OPEN_FILES ||
        text_equal(file->path, NO_FILE) ||
        (text_equal(file->path, VDSO) && mapping->start <= UINT32_MAX))
        return 0;
    if (!(file->contents = calloc(1, sizeof *file->contents)))
        return -ENOMEM;
    code->n_open++;
    file->tries++;
    struct mapped_file mapped = {tid, mapping->start, mapping->end, file->inode, file->path};
    int result = read_contents(code, file->contents, &mapped);
    if (result < 0)
        unload(code, file);
    if (result == -E2BIG)
        file->tries = MOST_TRIES;
    return result == -ENOMEM ? result : 0;
}

static void forget_locations(struct code *code)
{
    lookup_free(&code->locations);
    arena_reset(&code->cache);
}

static bool was_overwritten(const struct contents *contents)
{
    struct stat now;
    return fstat(contents->own.fd, &now) == 0 &&
           (now.st_mtim.tv_sec != contents->status.st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != contents->status.st_mtim.tv_nsec);
}

static int add_new_file(struct code *code, const char *key, uint64_t inode, const char *path,
                        size_t length)
{
    struct code_file *file = calloc(1, sizeof *file + length + 1);
    if (!file || !ARRAY_RESERVE(code->files, code->files.count + 1) ||
        names_add(&code->keys, key) < 0) {
        free(file);
        return -ENOMEM;
    }
    file->inode = inode;
    memcpy(file->path, path, length);
    code->files.items[code->files.count] = file;
    return (int)code->files.count++;
}

/* File 0 stands for all code that is in no file. */
int code_add_file(struct code *code, uint64_t device, uint64_t inode, const char *path)
{
    static const char deleted[] = " (deleted)";
    char key[PATH_MAX + 64];
    if (!text_equal(path, VDSO) && (*path != '/' || !inode))
        return 0;
    size_t length = strlen(path) - (text_ends(path, deleted) ? strlen(deleted) : 0);
    snprintf(key, sizeof key, "%" PRIx64 " %" PRIx64 " %.*s", device, inode, (int)length, path);
    ssize_t number = names_find(&code->keys, key);
    if (number < 0)
        return code->files.count < CODE_MAX_FILES ? add_new_file(code, key, inode, path, length)
                                                  : 0;
    struct code_file *file = code->files.items[number];
    file->tries = 0;
    if (file->contents && inode && was_overwritten(file->contents)) {
        unload(code, file);
        forget_locations(code);
    }
    return (int)number;
}

int code_add_function(struct code *code, const char *name, const char *file_name)
{
    if (!ARRAY_RESERVE(code->file_names, code->file_names.count + 1))
        return -ENOMEM;
    ssize_t number = names_add(&code->functions, name);
    if (number == (ssize_t)code->file_names.count)
        code->file_names.items[code->file_names.count++] = file_name;
    return number < 0 ? -ENOMEM : (int)number;
}

/* An instruction in no known function is named for its file. */
static int name_location(struct code *code, const struct code_file *file, const char *name,
                         struct location *out)
{
    char bracketed[NAME_MAX + 3];
    const char *file_name = basename(file->path);
    if (!name)
        snprintf(bracketed, sizeof bracketed, *file->path == '[' ? "%s" : "[%s]", file_name);
    int number = code_add_function(code, name ? name : bracketed, file_name);
    out->function = (uint32_t)number;
    return number < 0 ? number : 0;
}

/* For the little code that has no .eh_frame. libdw reads all the debug sections to get at it. */
static Dwarf_CFI *debug_frame(const struct libdw *dw, struct contents *contents)
{
    Elf *const files[] = {contents->own.elf, contents->debug.elf};
    for (size_t i = 0; !contents->has_sought_dwarf && !contents->dwarf && i < COUNT_OF(files); i++)
        if (elf_section_bytes(dw, files[i], ".debug_frame") &&
            !elf_section_bytes(dw, files[i], ".zdebug_") &&
            elf_section_bytes(dw, files[i], ".debug_") <= ELF_MAX_READ)
            contents->dwarf = dw->dwarf_begin_elf(files[i], DWARF_C_READ, NULL);
    contents->has_sought_dwarf = true;
    return contents->dwarf ? dw->dwarf_getcfi(contents->dwarf) : NULL;
}

static int work_out(struct code *code, struct code_file *file, uint64_t offset,
                    struct location *out)
{
    struct contents *contents = file->contents;
    const GElf_Phdr *segment = contents->segments, *end = segment + contents->n_segments;
    while (segment < end && offset - segment->p_offset >= segment->p_filesz)
        segment++;
    if (segment == end)
        return name_location(code, file, NULL, out);
    uint64_t address = offset - segment->p_offset + segment->p_vaddr;
    const char *name = symbols_find(&contents->symbols, address);
    int result = rules_find(&code->dw, contents->eh_frame, address, &code->cache, &out->rules);
    if (!result && !out->rules.count)
        result = rules_find(&code->dw, debug_frame(&code->dw, contents), address, &code->cache,
                            &out->rules);
    /* The dynamic loader's entry does not say that it has no caller. */
    if (name && (text_equal(name, "_start") || text_equal(name, "_dl_start_user")))
        out->rules.is_outermost = true;
    return result ? result
                  : name_location(code, file, out->rules.is_signal_frame ? "[signal]" : name, out);
}

int code_locate(struct code *code, const struct mapping *mapping, uint64_t address, pid_t tid,
                struct location *out)
{
    uint64_t offset = (address - mapping->start + mapping->offset) & ((1ULL << OFFSET_BITS) - 1);
    uint64_t key = (uint64_t)mapping->file << OFFSET_BITS | offset;
    const struct location *known = lookup_get_pointer(&code->locations, key, 0);
    *out = known ? *known : (struct location){0};
    if (known)
        return 0;
    struct code_file *file = code->files.items[mapping->file];
    if (!file->contents && load(code, file, mapping, tid) < 0)
        return -ENOMEM;
    if (!file->contents) {
        file->was_missed = *file->path == '/';
        return name_location(code, file, NULL, out);
    }
    if (code->cache.bytes > CODE_MAX_CACHE)
        forget_locations(code);
    void *copy = work_out(code, file, offset, out) < 0
                     ? NULL
                     : arena_copy(&code->cache, out, 1, sizeof *out);
    return copy && lookup_put_pointer(&code->locations, key, 0, copy) ? 0 : -ENOMEM;
}

int code_list_unreadable(const struct code *code, struct names *paths)
{
    for (size_t i = 0; i < code->files.count; i++)
        if (code->files.items[i]->was_missed && names_add(paths, code->files.items[i]->path) < 0)
            return -ENOMEM;
    return 0;
}

int code_open(struct code *code, const char *debug_folder, struct js_error *error)
{
    code->debug_folder = debug_folder;
    int result = libdw_load(&code->dw, error);
    if (!result && add_new_file(code, NO_FILE, 0, NO_FILE, strlen(NO_FILE)) < 0)
        return error_no_memory(error);
    return result;
}

void code_close(struct code *code)
{
    for (size_t i = 0; i < code->files.count; i++) {
        unload(code, code->files.items[i]);
        free(code->files.items[i]);
    }
    free(code->files.items);
    free(code->file_names.items);
    lookup_free(&code->locations);
    names_free(&code->functions);
    names_free(&code->keys);
    arena_free(&code->cache);
}
