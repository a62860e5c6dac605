/* A compressed tar file can only be read from its start. So that reading a run host by host does
 * not take a pass for each, one pass copies the run's members to a nameless temporary file. */
#ifndef READER_RUNS_SPILL_H
#define READER_RUNS_SPILL_H

#include <pthread.h>

#include "reader/runs/scan.h"

struct span_file;

struct spill {
    pthread_mutex_t lock;
    int fd;
    uint64_t size;
    ARRAY(struct spilled_member) members;
};

#define SPILL_INITIALIZER                           \
    {                                               \
        .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1 \
    }

/* A spill, and the runs of one archive that it is for. */
struct spilled_runs {
    struct spill *spill;
    struct js_run *const *runs;
    size_t n_runs;
};

/* Puts the bytes of a member of a tar file, which one of them needs, in loader->stored. */
int spill_read(struct spilled_runs runs, const struct span_file *file, struct loader *loader,
               struct js_error *error);
void spill_free(struct spill *spill);

#endif
