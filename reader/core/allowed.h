/* What schemas/viewers/ lets a viewer see of a node's samples. */
#ifndef READER_CORE_ALLOWED_H
#define READER_CORE_ALLOWED_H

#include "base/arena.h"
#include "base/array.h"
#include "jobstats.h"

/* It lies in the arena that it was loaded into. NULL allows nothing. */
struct allowed {
    const char *types, *devices; /* patterns */
    const struct allowed *next;
};

int allowed_load(const char *config_dir, struct arena *memory, const struct allowed **allowed,
                 struct js_error *error);

/* Whether the device may be named; or for NULL, whether the type may be shown. */
bool allowed_has(const struct allowed *allowed, const char *type, const char *device);

#endif
