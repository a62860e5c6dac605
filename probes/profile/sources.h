/* What a file's debug information says of an address. */
#ifndef PROBES_PROFILE_SOURCES_H
#define PROBES_PROFILE_SOURCES_H

#include "probes/profile/libdw.h"

enum {
    SOURCES_MAX_INLINED = 32
};

/* The texts are libdw's. */
struct source {
    const char *path; /* NULL if there is no line */
    int line;
    const char *inlined[SOURCES_MAX_INLINED]; /* outermost first */
    size_t n_inlined;
};

/* `dwarf` may be NULL. */
void sources_find(const struct libdw *dw, Dwarf *dwarf, uint64_t address, struct source *source);

#endif
