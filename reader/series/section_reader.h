/* The wanted samples of one file section, chunk by chunk, whatever the file's format. */
#ifndef READER_SERIES_SECTION_READER_H
#define READER_SERIES_SECTION_READER_H

#include "reader/input/chunk_builder.h"
#include "reader/input/chunk_cache.h"
#include "reader/runs/run.h"
#include "reader/series/columns.h"

struct wanted_period {
    struct instant first, last;
    uint64_t offset; /* in a live file, of a header before it; or 0 */
};

/* A place in a host's newest live file, from which a later reading can go on. */
struct resume_point {
    struct live_place place; /* from the reading before; it has no state if there is none */
    struct instant at;       /* of the sample before that place */

    /* The next one is written after the first sample that is at most `lead` before `end`. */
    struct instant end;
    int64_t lead;
    struct codec next; /* its `at`, and then its place */
};

/* What holds for all files of one host. */
struct reading_plan {
    const struct js_archive *archive;
    struct spilled_runs spill;
    struct wanted wanted;
    const struct owner *owner;         /* whose devices are kept; NULL for all */
    struct resume_point *resume_point; /* or NULL */
};

/* Set the members up to `loader`, and zero the rest. It must not be moved. */
struct section_reader {
    const struct reading_plan *plan;
    const struct span_file *section;
    const struct wanted_period *periods; /* in order, and apart */
    size_t n_periods;
    bool must_reach_end; /* the scan saw a sample at the end of the last period */
    struct loader *loader;

    bool has_reached, is_finished;
    struct instant reached; /* all samples before this one have been given */

    struct sample_file file;
    struct problems problems; /* that were met since the last sample */
    bool is_open, holds_sample, doubts_start, ignores_offsets;
    bool has_given, is_repeating;
    struct instant given, start; /* the latest sample given; where it should have started */
    uint64_t offset;             /* of the header of the one given */
    struct chunk_builder builder;
    struct column_reader columns;
    struct cached_samples cached;
    size_t next_cached;
};

/* *chunk may be left NULL, and may be set even after a failure. It may have unwanted samples. */
int section_reader_next(struct section_reader *reader, struct chunk **chunk,
                        struct js_error *error);
void section_reader_close(struct section_reader *reader);

#endif
