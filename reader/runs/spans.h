/* Joins the parts of a job in a host's files into the spans that it lasted there. */
#ifndef READER_RUNS_SPANS_H
#define READER_RUNS_SPANS_H

#include "reader/runs/hosts.h"

/* A file section that holds some of a span's samples. */
struct span_file {
    const char *path;           /* a key, until the run is opened */
    size_t member;              /* of a tar file, from 1; else 0 */
    const char *name;           /* for messages; only its suffix, until the run is opened */
    const char *full_name;      /* of the host, as its header has it */
    struct instant first, last; /* of the section, as far as it had been scanned */
    uint64_t offset;            /* in a live file, of a header before the span's samples; or 0 */
    uint64_t first_position;    /* of the section's first sample, as in struct input */
    bool has_problems;          /* the scan found damage, which the run's problems name */
    uint64_t file;              /* as in a section_id */
};

/* A step starts and ends between samples. */
struct span_step {
    const char *id;
    struct instant start, end;
    bool has_start, has_end; /* otherwise they are those of its first and last samples */
    double cpus;             /* that it was given; NaN if unknown */
};

struct span {
    struct js_host_info info;
    const char *job;
    const struct span_step *step; /* if not NULL, the span is of this step of the job */
    struct instant first, last;
    int64_t interval; /* 0 if unknown */
    struct rec_facts facts;
    const struct span_file *files; /* by their first samples; copies may overlap */
    size_t n_files;
    size_t n_samples;        /* exact, unless files overlap in part; then more */
    int64_t covered;         /* how much of its time the files span; -1 if they have no sample */
    size_t n_closed_samples; /* of the sections that end within it, which can grow no more */
    bool is_node;            /* it is of host:NAME, so all that ran there is its own */

    /* Only while it is being matched. */
    bool open;           /* it has no end mark, and reaches the host's last sample */
    bool has_namesake;   /* another node had its name meanwhile */
    uint64_t node;       /* which tells it from that node */
    const char *cluster; /* or NULL */
    struct period watch; /* changes to the host's files outside this leave it as it is */
    const struct job_part *const *parts;
    size_t n_parts;
};

struct spans {
    ARRAY(struct span) list;
};

/* The spans of the parts, which it sorts, by job and then start. A part whose file is gone is left
 * with no section. False if memory ran out. */
bool spans_find(const struct hosts *hosts, struct job_part **parts, size_t n_parts,
                struct arena *memory, struct spans *spans);

/* Makes `span` reach to the end of a later one of the same host. False if memory ran out. */
bool span_absorb(struct span *span, const struct span *later, struct arena *memory);

/* Fills in its files, and what they cover. False if memory ran out. */
bool span_find_files(struct span *span, const struct hosts *hosts, struct arena *memory);

/* Sets `covered` and `n_closed_samples` from a host's sections. */
void span_cover(struct span *span, const struct sections *sections);

#endif
