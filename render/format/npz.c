#include "render/format/npz.h"

#include <endian.h>

#include "base/text.h"

#define NATIVE (__BYTE_ORDER == __LITTLE_ENDIAN ? '<' : '>')

enum {
    PREAMBLE = 10,
    HEADER = 128 /* numpy wants a multiple of 64 */
};

void npz_start(struct npz *npz, const struct output *output, int64_t time)
{
    *npz = (struct npz){0};
    bundle_start(&npz->bundle, BUNDLE_ZIP, output, time);
}

void *npz_allocate(struct npz *npz, size_t count, size_t size)
{
    void *items = arena_alloc(&npz->memory, count + 1, size);
    npz->out_of_memory |= !items;
    return items;
}

size_t npz_open_array(struct npz *npz, const char *name, char kind, size_t width,
                      struct npz_shape shape)
{
    char header[HEADER + 1] = "\x93NUMPY\x01", path[sizeof npz->folder + 32];
    size_t size = kind == 'U' ? width * sizeof(uint32_t) : width;
    header[PREAMBLE - 2] = HEADER - PREAMBLE;
    char lengths[80] = "", description[160];
    for (size_t i = 0; i < shape.n_axes; i++) {
        size *= shape.lengths[i];
        sprintf(lengths + strlen(lengths), "%zu,", shape.lengths[i]);
    }
    snprintf(description, sizeof description,
             "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%s)}", NATIVE, kind, width,
             lengths);
    snprintf(header + PREAMBLE, sizeof header - PREAMBLE, "%-*.*s\n", HEADER - PREAMBLE - 1,
             HEADER - PREAMBLE - 1, description);
    snprintf(path, sizeof path, "%s%s.npy", npz->folder, name);
    bundle_add(&npz->bundle, path, HEADER + size);
    bundle_write(&npz->bundle, header, HEADER);
    return size;
}

void npz_add(struct npz *npz, const char *name, char kind, size_t width, struct npz_shape shape,
             const void *items)
{
    bundle_write(&npz->bundle, items, npz_open_array(npz, name, kind, width, shape));
}

void npz_add_texts(struct npz *npz, const char *name, struct npz_shape shape,
                   const char *const *texts)
{
    size_t count = 1, width = 1;
    for (size_t i = 0; i < shape.n_axes; i++)
        count *= shape.lengths[i];
    for (size_t i = 0; i < count; i++)
        width = strlen(texts[i]) > width ? strlen(texts[i]) : width;
    uint32_t *characters = npz_allocate(npz, count * width, sizeof *characters);
    if (!characters)
        return;
    for (size_t i = 0; i < count; i++) {
        uint32_t *next = characters + i * width;
        for (const char *at = texts[i]; *at; next++) {
            size_t length = text_decode(at, next);
            *next = length ? *next : 0xfffd;
            at += length ? length : 1;
        }
    }
    npz_add(npz, name, 'U', width, shape, characters);
}

int npz_check(const struct npz *npz, struct js_error *error)
{
    return npz->out_of_memory ? error_no_memory(error) : bundle_check(&npz->bundle, error);
}

int npz_finish(struct npz *npz, int result, struct js_error *error)
{
    arena_free(&npz->memory);
    return bundle_finish(&npz->bundle, result < 0 ? result : npz_check(npz, error), error);
}
