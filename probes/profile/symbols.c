#include "probes/profile/symbols.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

struct symbol {
    uint64_t start, end;
    const char *name;
    uint32_t rank; /* of names for one address, the lowest is shown */
};

/* Parts and copies of a function count as that function, so that builds can be compared. */
static size_t plain_length(const char *name, size_t length)
{
    static const char *const suffixes[] = {".cold",     ".constprop.", ".isra.",     ".part.",
                                           ".lto_priv", ".llvm.",      ".localalias"};
    for (size_t at = 1; at < length; at++) {
        if (name[at] == '@')
            return at;
        for (size_t i = 0; name[at] == '.' && i < COUNT_OF(suffixes); i++)
            if (text_starts(name + at, suffixes[i]))
                return at;
    }
    return length;
}

static int add(struct symbols *symbols, struct symbol symbol, size_t length)
{
    if (symbols->list.count == SYMBOLS_MAX_COUNT || symbols->text.bytes > SYMBOLS_MAX_BYTES)
        return -E2BIG;
    length = plain_length(symbol.name, length < SYMBOLS_MAX_NAME ? length : SYMBOLS_MAX_NAME);
    if (!(symbol.name = arena_strndup(&symbols->text, symbol.name, length)))
        return -ENOMEM;
    symbol.rank += (uint32_t)(strspn(symbol.name, "_") << 16 | length);
    return ARRAY_PUSH(symbols->list, symbol) ? 0 : -ENOMEM;
}

static int compare_symbols(const void *a, const void *b)
{
    const struct symbol *one = a, *other = b;
    return one->start != other->start ? ORDER(one->start, other->start)
           : one->rank != other->rank ? ORDER(one->rank, other->rank)
                                      : strcmp(one->name, other->name);
}

enum {
    RANK_LOCAL = 1 << 29,
    RANK_UNSIZED = 1 << 30
};

/* Drops other names for an address, and labels inside a function. */
static void settle(struct symbols *symbols)
{
    ARRAY_SORT(symbols->list, compare_symbols);
    struct symbol *items = symbols->list.items;
    size_t kept = 0;
    for (size_t i = 0; i < symbols->list.count; i++) {
        const struct symbol *last = kept ? &items[kept - 1] : NULL;
        if (!last || (items[i].start != last->start &&
                      (items[i].start >= last->end || last->rank & RANK_UNSIZED ||
                       !(items[i].rank & RANK_UNSIZED))))
            items[kept++] = items[i];
    }
    symbols->list.count = kept;
}

static int add_from_module(struct symbols *symbols, const struct libdw *dw, Dwfl_Module *module,
                           int index)
{
    GElf_Sym entry;
    GElf_Addr address;
    GElf_Word section;
    GElf_Shdr header;
    Elf *elf;
    Dwarf_Addr bias;
    const char *name =
        dw->dwfl_module_getsym_info(module, index, &entry, &address, &section, &elf, &bias);
    if (!name || !*name || *name == '$' || *name == '.' || section == SHN_UNDEF)
        return 0;
    int type = GELF_ST_TYPE(entry.st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
        !dw->gelf_getshdr(dw->elf_getscn(elf, section), &header) ||
        !(header.sh_flags & SHF_EXECINSTR))
        return 0;
    struct symbol symbol = {
        .start = address,
        .end = entry.st_size ? address + entry.st_size : bias + header.sh_addr + header.sh_size,
        .name = name,
        .rank = (entry.st_size ? 0 : RANK_UNSIZED) |
                (GELF_ST_BIND(entry.st_info) == STB_LOCAL ? RANK_LOCAL : 0),
    };
    return add(symbols, symbol, strnlen(name, SYMBOLS_MAX_NAME));
}

static int give_debug_file(Dwfl_Module *module, void **user_data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word crc, char **found)
{
    (void)module, (void)name, (void)base, (void)file, (void)link, (void)crc, (void)found;
    return fcntl(*(int *)*user_data, F_DUPFD_CLOEXEC, 0);
}

/* The names are copied, because libdw maps the file, and the file's owner may cut it short. */
int symbols_read_elf(struct symbols *symbols, const struct libdw *dw, int fd, int debug_fd)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = give_debug_file};
    Dwfl *session = dw->dwfl_begin(&callbacks);
    if (!session)
        return -ENOMEM;
    int result = 0, own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    Dwfl_Module *module = own < 0 ? NULL : dw->dwfl_report_elf(session, "", "", own, 0, true);
    if (module) {
        void **user_data;
        dw->dwfl_module_info(module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
        *user_data = &debug_fd;
        int count = dw->dwfl_module_getsymtab(module);
        result = count > SYMBOLS_MAX_COUNT ? -E2BIG : 0;
        for (int i = 1; !result && i < count; i++)
            result = add_from_module(symbols, dw, module, i);
    } else if (own >= 0) {
        close(own);
    }
    dw->dwfl_end(session);
    settle(symbols);
    return result;
}

/* ffffffffc0a01000 t ext4_map_blocks	[ext4]
 * Addresses are 0 for those who may not see them. */
int symbols_parse_kernel(struct symbols *symbols, const char *text)
{
    int result = 0;
    for (const char *line = text; !result && *line; line += *line == '\n') {
        char *end;
        uint64_t address = strtoull(line, &end, 16);
        if (address && end[0] == ' ' && end[1] && strchr("tTwW", end[1]) && end[2] == ' ')
            result = add(symbols, (struct symbol){address, UINT64_MAX, end + 3, RANK_UNSIZED},
                         strcspn(end + 3, "\t\n"));
        line = strchrnul(end, '\n');
    }
    settle(symbols);
    return result == -E2BIG ? 0 : result;
}

/* 7f3a2c001000 1a0 JS:*solve app.js:12 */
int symbols_parse_perf_map(struct symbols *symbols, const char *text)
{
    uint32_t rank = RANK_LOCAL;
    for (const char *line = text, *end; *line && symbols->list.count < SYMBOLS_MAX_COUNT;
         line = end + 1) {
        char *at;
        if (!(end = strchr(line, '\n'))) /* it is still being written */
            break;
        if (!isxdigit((unsigned char)*line))
            continue;
        uint64_t start = strtoull(line, &at, 16), size = *at == ' ' ? strtoull(at, &at, 16) : 0;
        size_t length = size && at < end && *at == ' ' ? strcspn(++at, "\r\n") : 0;
        struct symbol symbol = {start, start + size, NULL, rank--};
        if (length &&
            (!(symbol.name = arena_strndup(
                   &symbols->text, at, length < SYMBOLS_MAX_NAME ? length : SYMBOLS_MAX_NAME)) ||
             !ARRAY_PUSH(symbols->list, symbol)))
            return -ENOMEM;
    }
    settle(symbols);
    return 0;
}

const char *symbols_find(const struct symbols *symbols, uint64_t address)
{
    size_t low = 0, high = symbols->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols->list.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct symbol *symbol = low ? &symbols->list.items[low - 1] : NULL;
    return symbol && address < symbol->end ? symbol->name : NULL;
}

void symbols_free(struct symbols *symbols)
{
    free(symbols->list.items);
    arena_free(&symbols->text);
    *symbols = (struct symbols){0};
}
