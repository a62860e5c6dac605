/* What is kept of a host's running jobs from one call to the next. Whatever does not fit the runs
 * or the definitions as they are now is ignored, so that those jobs are read from their start. */
#ifndef READER_METRICS_HOST_STATE_H
#define READER_METRICS_HOST_STATE_H

#include "base/lookup.h"
#include "reader/metrics/digest.h"
#include "reader/series/stream.h"

struct saved_job {
    uint64_t identity;
    const void *data;
    size_t size;
};

/* Zero it, and fill `stored`. */
struct host_state {
    struct bytes stored;
    struct resume_point resume_point;
    ARRAY(struct saved_job) jobs;
    struct lookup places; /* of the jobs, from 1, by identity */
};

/* A hash of all that a state rests on besides the samples. */
uint64_t host_state_version(const struct js_archive *archive, const struct summary_plan *plan);

/* These give false if memory ran out. */
bool host_state_read(struct host_state *state, uint64_t version);
bool host_state_write(const struct host_state *state, uint64_t version,
                      const struct saved_job *jobs, size_t n_jobs, struct bytes *out);
void host_state_free(struct host_state *state);

/* It has no data if the span has none. */
struct saved_job host_state_find(const struct host_state *state, const struct span *span);

/* Writes a digest that has counted samples, with so many before its boundary to read again. */
bool digest_save(struct digest *digest, size_t n_margin_rows, struct bytes *out);

/* Fills a new digest, and narrows what its job wants. `counted` gets the last sample that is in it.
 * 1; 0 if it does not fit, so that the digest must be freed; or -ENOMEM. */
int digest_restore(struct digest *digest, struct saved_job saved, struct stream_job *job,
                   struct instant *counted);

#endif
