/* Writes a zip or tar file through libarchive. The first failure is kept for bundle_check. */
#ifndef RENDER_FORMAT_BUNDLE_H
#define RENDER_FORMAT_BUNDLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/libarchive.h"
#include "render/format/output.h"

enum bundle_kind {
    BUNDLE_ZIP,
    BUNDLE_TAR,
    BUNDLE_TAR_GZ
};

struct bundle {
    struct libarchive library;
    struct archive *archive;
    const struct output *output;
    int64_t time; /* of every member, in seconds */
    bool abandoned;
    int result;
    struct js_error failure;
};

void bundle_start(struct bundle *bundle, enum bundle_kind kind, const struct output *output,
                  int64_t time);

/* Starts a member, whose `size` bytes must then be written. */
void bundle_add(struct bundle *bundle, const char *name, size_t size);
void bundle_write(struct bundle *bundle, const void *data, size_t size);

/* 0, or the first failure. */
int bundle_check(const struct bundle *bundle, struct js_error *error);

/* Ends the file if `result` is 0, and releases the bundle. Returns `result`, or its own failure. */
int bundle_finish(struct bundle *bundle, int result, struct js_error *error);

#endif
