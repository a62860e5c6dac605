/* The sections of schemas/gpu/traces.ini. */
#ifndef PROBES_GPUTRACE_LAYOUTS_H
#define PROBES_GPUTRACE_LAYOUTS_H

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

enum {
    GPU_MAX_LAYOUT = 32 /* lines */
};

struct gpu_layout {
    const char *name; /* after the section's kind */
    const char *titles[GPU_MAX_LAYOUT], *values[GPU_MAX_LAYOUT];
    size_t count;
};

struct gpu_layouts {
    const char *kind;
    ARRAY(struct gpu_layout) list;
    struct arena text;
};

/* Those of one kind. Free them after any result. */
int gpu_layouts_read(struct gpu_layouts *layouts, const char *kind, struct js_error *error);
void gpu_layouts_free(struct gpu_layouts *layouts);

#endif
