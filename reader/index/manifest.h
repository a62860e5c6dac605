/* The manifest says which layers make up the index. It is the only file that is ever replaced, and
 * that at once, so readers need no lock and a writer may be killed at any time. */
#ifndef READER_INDEX_MANIFEST_H
#define READER_INDEX_MANIFEST_H

#include "base/names.h"
#include "reader/core/archive.h"
#include "reader/index/layer.h"

/* Small things that nearly every question needs. */
enum manifest_state {
    STATE_FOLDERS,
    STATE_SOURCES,
    STATE_PROBLEMS, /* of files that could bear on any run */
    N_STATES
};

/* A layer that is in no manifest any more. It stays a while, for those who are reading it. */
struct retired_layer {
    uint64_t name;
    int64_t since;
};

/* A zeroed one is empty. */
struct manifest {
    uint64_t id;
    uint64_t base; /* of the shared manifest that a user's own grew from, or 0 */
    int64_t written;
    uint64_t last_number; /* that a file was given */
    mode_t closed;        /* the read permissions that some source lacks */
    int64_t pruned_before;
    int64_t indexed;      /* when js_archive_index last ran, which a timer will do again */
    int64_t examined;     /* when every file last was */
    struct names metrics; /* those that have columns, as "NAME UNIT"; it only grows */
    ARRAY(struct layer *) layers;
    ARRAY(struct retired_layer) retired;
    struct bytes states[N_STATES];
};

/* 0; -EBADMSG if it is damaged or of another version; or -ENOMEM. Free it in any case. */
int manifest_read(const struct bytes *bytes, struct manifest *manifest);

/* False if memory ran out. */
bool manifest_write(struct manifest *manifest, struct bytes *out);

/* Whether a file may be replaced by a manifest: it is one, or empty, or an older kind of index. */
bool manifest_may_replace(const struct bytes *bytes);

void manifest_free(struct manifest *manifest);

#endif
