/* One pass through a host's files, which gives each of several jobs its own samples. */
#ifndef READER_SERIES_STREAM_H
#define READER_SERIES_STREAM_H

#include "reader/series/section_reader.h"
#include "reader/series/timeline.h"

struct stream_job {
    const struct span *span;
    struct wanted_period wanted; /* of the span; the offset is for the file that it starts in */
    bool wants_nothing;
    struct timeline *timeline; /* the caller's to free. If NULL, it is made when it is needed. */

    size_t n_settled; /* of the timeline's samples: no other can come between them */
    bool is_done;
    int failure;
    const char *message; /* of the failure */

    size_t first_need, n_needs;
    bool is_changed;
};

/* Set the first four members, and zero the rest. */
struct stream {
    struct reading_plan plan;
    struct loader *loader;
    struct stream_job *jobs; /* on one host */
    size_t n_jobs;

    ARRAY(struct stream_job *) changed; /* by the last stream_start or stream_distribute */
    bool is_done;
    struct chunk *chunk; /* that has been read, and not yet dealt; or NULL */

    struct need *needs, **needs_by_section;
    ARRAY(struct stream_section) sections;
    struct stream_section *current;
    size_t first_unfinished;
    bool loader_is_lent;
    struct owner owner;
    struct arena memory;
};

static inline struct stream_job stream_job_of(const struct span *span)
{
    return (struct stream_job){span, .wanted = {span->first, span->last, 0}};
}

/* These fail only with -ENOMEM or -EREMOTEIO. Other failures are those of jobs. */
int stream_start(struct stream *stream, struct js_error *error);

/* Reads on a little. It does not touch the jobs, so other threads may work on those meanwhile. */
int stream_read(struct stream *stream, struct js_error *error);

/* Gives the jobs what was read. */
int stream_distribute(struct stream *stream, struct js_error *error);
void stream_free(struct stream *stream);

/* The failure of a job that is done, or 0. */
int stream_job_result(const struct stream_job *job, struct js_error *error);

#endif
