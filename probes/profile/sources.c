#include "probes/profile/sources.h"

#include <dwarf.h>

enum {
    MOST_DEPTH = 200,
    MOST_ENTRIES = 1000000 /* a damaged file's may go round in a circle */
};

struct search {
    const struct libdw *dw;
    uint64_t address;
    struct source *source;
    size_t entries;
};

/* Clang leaves out the table that dwarf_addrdie needs. */
static bool find_unit(const struct libdw *dw, Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    if (dw->dwarf_addrdie(dwarf, address, unit))
        return true;
    size_t head;
    for (Dwarf_Off at = 0, next; !dw->dwarf_nextcu(dwarf, at, &next, &head, NULL, NULL, NULL);
         at = next)
        if (dw->dwarf_offdie(dwarf, at + head, unit) && dw->dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

static void note_inlined(const struct search *search, Dwarf_Die *entry)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const struct libdw *dw = search->dw;
    struct source *source = search->source;
    Dwarf_Attribute attribute;
    const char *name = NULL;
    for (size_t i = 0; !name && i < sizeof names / sizeof *names; i++)
        name = dw->dwarf_formstring(dw->dwarf_attr_integrate(entry, names[i], &attribute));
    /* Of too many, the innermost is kept. */
    if (name)
        source->inlined[(source->n_inlined += source->n_inlined < SOURCES_MAX_INLINED) - 1] = name;
}

/* Whether code at the address lies below this entry. Functions may lie in other functions, as
 * Fortran's internal ones and OpenMP's regions do. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static bool descend(struct search *search, Dwarf_Die *parent, int depth, bool is_inside)
{
    const struct libdw *dw = search->dw;
    Dwarf_Die entry;
    for (int end = depth == MOST_DEPTH || dw->dwarf_child(parent, &entry);
         !end && search->entries++ < MOST_ENTRIES; end = dw->dwarf_siblingof(&entry, &entry)) {
        int tag = dw->dwarf_tag(&entry);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                       tag == DW_TAG_inlined_subroutine;
        if (is_code && dw->dwarf_haspc(&entry, search->address) > 0) {
            if (tag == DW_TAG_inlined_subroutine)
                note_inlined(search, &entry);
            descend(search, &entry, depth + 1, true);
            return true;
        }
        if (!is_inside && tag != DW_TAG_inlined_subroutine &&
            (is_code || tag == DW_TAG_namespace || tag == DW_TAG_module) &&
            descend(search, &entry, depth + 1, false))
            return true;
    }
    return false;
}

void sources_find(const struct libdw *dw, Dwarf *dwarf, uint64_t address, struct source *source)
{
    Dwarf_Die unit;
    *source = (struct source){0};
    if (!dwarf || !find_unit(dw, dwarf, address, &unit))
        return;
    Dwarf_Line *line = dw->dwarf_getsrc_die(&unit, address);
    if (line && dw->dwarf_lineno(line, &source->line) == 0 && source->line > 0)
        source->path = dw->dwarf_linesrc(line, NULL, NULL);
    descend(&(struct search){dw, address, source, 0}, &unit, 0, false);
}
