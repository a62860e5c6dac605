#include "probes/profile/code.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "probes/profile/sources.h"
#include "probes/profile/symbols.h"

#define VDSO "[vdso]"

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
    struct elf_file own, debug, shared_debug;
    struct stat status;
    GElf_Phdr segments[MOST_SEGMENTS]; /* those with code */
    size_t n_segments;
    GElf_Phdr function_table; /* .eh_frame_hdr */
    struct symbols symbols;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf;
    bool has_sought_dwarf;
    Dwarf *sources, *shared_sources;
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
    code->dw.dwarf_end(contents->sources);
    code->dw.dwarf_end(contents->shared_sources);
    end_elf(&code->dw, &contents->shared_debug);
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
        if (!dw->gelf_getphdr(contents->own.elf, (int)i, segment))
            continue;
        if (segment->p_type == PT_GNU_EH_FRAME)
            contents->function_table = *segment;
        contents->n_segments += segment->p_type == PT_LOAD && segment->p_flags & PF_X;
    }
    return contents->n_segments;
}

/* NULL unless the file has that section. libdw reads all the debug sections to get at one. */
static Dwarf *begin_dwarf(const struct libdw *dw, Elf *elf, const char *section)
{
    return elf_section_bytes(dw, elf, section) && !elf_section_bytes(dw, elf, ".zdebug_") &&
                   elf_section_bytes(dw, elf, ".debug_") <= ELF_MAX_READ
               ? dw->dwarf_begin_elf(elf, DWARF_C_READ, NULL)
               : NULL;
}

static void read_sources(const struct code *code, struct contents *contents,
                         const struct mapped_file *mapped)
{
    const struct libdw *dw = &code->dw;
    Elf *elf = elf_section_bytes(dw, contents->own.elf, ".debug_info") ? contents->own.elf
                                                                       : contents->debug.elf;
    if (!(contents->sources = begin_dwarf(dw, elf, ".debug_info")) ||
        !elf_section_bytes(dw, elf, ".gnu_debugaltlink"))
        return;
    begin_elf(dw, &contents->shared_debug,
              elf_open_shared_debug_file(dw, contents->sources, mapped, code->debug_folder));
    if ((contents->shared_sources = begin_dwarf(dw, contents->shared_debug.elf, ".debug_"))) {
        dw->dwarf_setalt(contents->sources, contents->shared_sources);
    } else { /* libdw would go looking for it */
        dw->dwarf_end(contents->sources);
        contents->sources = NULL;
    }
}

/* A program that has Python linked into it keeps its own functions. So does an extension, though
 * numpy's are named like the interpreter's. */
static enum code_role role_of(const char *file_name, const char *name)
{
    if (name && text_equal(name, "_PyEval_EvalFrameDefault"))
        return CODE_PYTHON_LOOP;
    return text_starts(file_name, "python") || text_starts(file_name, "libpython") ||
                   (name && !text_ends(file_name, ".so") &&
                    (text_starts(name, "Py") || text_starts(name, "_Py")))
               ? CODE_PYTHON
               : CODE_NATIVE;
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
    if (code->wants_lines &&
        (!code->hides_python || role_of(basename(mapped->path), NULL) == CODE_NATIVE))
        read_sources(code, contents, mapped);
    return symbols_read_elf(&contents->symbols, dw, fd, has_debug ? contents->debug.fd : -1);
}

static int load(struct code *code, struct code_file *file, const struct mapping *mapping, pid_t tid)
{
    /* A vDSO that lies this low is a 32-bit one. */
    if (file->tries == MOST_TRIES || code->n_open == CODE_MAX_OPEN_FILES ||
        text_equal(file->path, CODE_NO_FILE) ||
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

/* For the little code that has no .eh_frame. */
static Dwarf_CFI *debug_frame(const struct libdw *dw, struct contents *contents)
{
    Elf *const files[] = {contents->own.elf, contents->debug.elf};
    for (size_t i = 0; !contents->has_sought_dwarf && !contents->dwarf && i < COUNT_OF(files); i++)
        contents->dwarf = begin_dwarf(dw, files[i], ".debug_frame");
    contents->has_sought_dwarf = true;
    return contents->dwarf ? dw->dwarf_getcfi(contents->dwarf) : NULL;
}

int code_add_place(struct code *code, struct place *place, const char *format, ...)
{
    char text[NAME_MAX + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bool has_room = code->places.list.count < CODE_MAX_PLACES;
    ssize_t number = has_room ? names_add(&code->places, text) : names_find(&code->places, text);
    place->text = (uint32_t)(number + 1);
    return number < 0 && has_room ? -ENOMEM : 0;
}

static int add_source(struct code *code, const struct code_file *file, uint64_t address,
                      struct location *out)
{
    struct source source;
    sources_find(&code->dw, file->contents->sources, address, &source);
    uint32_t *inlined = arena_take(&code->cache, source.n_inlined + 1, sizeof *inlined);
    if (!(out->inlined = inlined))
        return -ENOMEM;
    for (; out->n_inlined < source.n_inlined; out->n_inlined++) {
        int number = code_add_function(code, source.inlined[out->n_inlined], basename(file->path));
        if (number < 0)
            return number;
        out->place.function = inlined[out->n_inlined] = (uint32_t)number;
    }
    out->place.is_line = source.path;
    return source.path
               ? code_add_place(code, &out->place, "%s:%d", basename(source.path), source.line)
               : 0;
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
    if (out->rules.is_signal_frame)
        name = "[signal]";
    if (result < 0 || (result = name_location(code, file, name, out)) < 0)
        return result;
    out->role = role_of(basename(file->path), name);
    out->place.function = out->function;
    if (code->wants_lines && (result = add_source(code, file, address, out)) < 0)
        return result;
    return name || out->place.is_line
               ? 0
               : code_add_place(
                     code, &out->place, "%s+0x%" PRIx64, basename(file->path),
                     elf_function_start(contents->own.fd, &contents->function_table, address));
}

const char *code_file_name(const struct code *code, const struct mapping *mapping)
{
    return basename(code->files.items[mapping->file]->path);
}

uint64_t code_base(const struct code *code, const struct mapping *mapping)
{
    const struct contents *contents = code->files.items[mapping->file]->contents;
    uint64_t past = mapping->offset + (mapping->end - mapping->start);
    for (size_t i = contents ? contents->n_segments : 0; i--;)
        if (contents->segments[i].p_offset < past)
            return mapping->start - mapping->offset + contents->segments[i].p_offset -
                   contents->segments[i].p_vaddr;
    return 0;
}

uint64_t code_find_variable(const struct code *code, const struct mapping *mapping,
                            const char *name)
{
    const struct contents *contents = code->files.items[mapping->file]->contents;
    return contents ? elf_find_variable(&code->dw, contents->own.elf, name) : 0;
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
    if (!result && add_new_file(code, CODE_NO_FILE, 0, CODE_NO_FILE, strlen(CODE_NO_FILE)) < 0)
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
    names_free(&code->places);
    names_free(&code->keys);
    arena_free(&code->cache);
}
