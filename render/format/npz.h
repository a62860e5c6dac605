/* A zip file of arrays in numpy's .npy format, version 1.0. None needs pickle to be loaded. The
 * first failure is kept for npz_check. */
#ifndef RENDER_FORMAT_NPZ_H
#define RENDER_FORMAT_NPZ_H

#include "base/arena.h"
#include "render/format/bundle.h"

struct npz {
    struct bundle bundle;
    struct arena memory; /* the caller may reset it between arrays */
    bool out_of_memory;
    char folder[600]; /* goes before each name */
};

struct npz_shape {
    size_t n_axes, lengths[3];
};

void npz_start(struct npz *npz, const struct output *output, int64_t time);
void *npz_allocate(struct npz *npz, size_t count, size_t size);

/* `kind` is numpy's letter. For U, `width` counts characters, and otherwise bytes. */
void npz_add(struct npz *npz, const char *name, char kind, size_t width, struct npz_shape shape,
             const void *items);
void npz_add_texts(struct npz *npz, const char *name, struct npz_shape shape,
                   const char *const *texts);

/* For an array that is not in memory. Returns how many bytes must then go to bundle_write. */
size_t npz_open_array(struct npz *npz, const char *name, char kind, size_t width,
                      struct npz_shape shape);

int npz_check(const struct npz *npz, struct js_error *error);

/* As bundle_finish. */
int npz_finish(struct npz *npz, int result, struct js_error *error);

#endif
