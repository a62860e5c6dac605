#ifndef READER_ARCHIVE_H
#define READER_ARCHIVE_H

#include <stdatomic.h>

#include "jobstats.h"
#include "reader/metrics/rules.h"
#include "record/catalog.h"

/* It does not change once it is open. */
struct js_archive {
    atomic_size_t references;
    const char *path;
    size_t n_threads;
    struct catalog types, tacc_types;
    struct definitions definitions;
    struct rules rules;
    ARRAY(struct described_type) described;
    struct arena memory;
};

struct js_archive *archive_ref(struct js_archive *archive);

#endif
