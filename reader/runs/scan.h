/* What one pass over a file finds: whose samples it holds, and of which jobs. */
#ifndef READER_RUNS_SCAN_H
#define READER_RUNS_SCAN_H

#include <stdatomic.h>

#include "base/names.h"
#include "reader/input/sample_file.h"

#define USUAL_INTERVAL (600 * NS_PER_SECOND) /* of TACC Stats */

/* The fact of a job that says why it has no end mark, where the sampler knew. */
#define FACT_CUT_OFF "cut_off"

/* Consecutive samples of a section that belong to one job. A mark that the job was cut off is a job
 * section too: it is `ended` but not `carried`, and its one fact is FACT_CUT_OFF. */
struct job_section {
    const char *job;
    const struct file_section *section;
    struct instant first, last;
    struct instant begin; /* its first begin mark, if `begun` */
    bool begun, ended;
    bool carried; /* a sample lists it, and not only a mark */
    bool leads;   /* no job came before it in the section */
    struct rec_facts facts;
    size_t first_row, last_row; /* among its file section's samples, from 0 */
    size_t n_skipped;           /* partial samples of other jobs, which last_row leaves out */
    uint64_t offset;            /* in a live file, of the header before its first sample; or 0 */
};

/* Consecutive samples of a file with one host and one boot, in order of time. */
struct file_section {
    const struct source *source;
    const char *full_name;
    const char *host;                /* the name that it is known by, which the inventory settles */
    const char *cluster, *cpu_model; /* as its header says, or NULL */
    size_t n_cpus;                   /* 0 if it is not known */
    struct instant first, last;
    bool starts_idle;
    struct instant idle_until; /* if so, the last sample before any job */
    int64_t interval;          /* 0 if unknown */
    size_t n_samples;
    size_t number;           /* among the sections of its file, from 0 */
    uint64_t offset;         /* in a live file, of the header before its first sample; or 0 */
    uint64_t first_position; /* of that sample, as in struct input */
    ARRAY(struct job_section) job_sections;
    ARRAY(int64_t) jobless; /* the rising wall times of samples that belong to no job */
};

/* A file, or a member of a tar file. */
struct source {
    const char *path;
    size_t member;      /* from 1; 0 for a whole file */
    const char *name;   /* for messages */
    const char *folder; /* the host folder that it lies in, or NULL */
    uint64_t stamp;     /* of the file, just before it was read */
    ARRAY(struct file_section *) sections;
    struct problems problems; /* of the whole file, even if the scan was resumed */

    /* A scan that was `resumed` gives the last file section of the one before it, whole, and any
     * later ones. But of its job sections it gives only those that were open or are new (whole),
     * and of its jobless times only the new ones. */
    bool resumed;
    struct bytes resume; /* from which a later scan can go on; empty unless it is a live file */

    struct arena memory;
};

struct scan_options {
    const struct names *keep_jobs; /* whose samples in compressed files go in the chunk cache */
    bool thorough;                 /* read every value, and report gaps */
};

/* NULL if memory ran out. `member_name` is NULL for a whole file. */
struct source *source_new(const char *path, const char *folder, size_t member,
                          const char *member_name);
void source_free(struct source *source);

/* Fills in the source from its file, or a member from what is in loader->stored. `resume` is what
 * an earlier scan of the file gave, or NULL. A file that cannot be read is no failure but a
 * problem, and has the stamp 0. So this gives 0, -ENOMEM or -EREMOTEIO. */
int source_scan(struct source *source, const struct js_archive *archive, struct loader *loader,
                const struct scan_options *options, const struct bytes *resume,
                struct js_error *error);

/* Makes it such a file. */
void source_fail(struct source *source, int failure);

/* Reports that a host has no samples between two instants. */
void problems_add_gap(struct problems *problems, const char *file, struct instant from,
                      struct instant to);

#endif
