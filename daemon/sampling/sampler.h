/* Takes samples and records them: all that the daemon and a verb without a daemon share. */
#ifndef DAEMON_SAMPLING_SAMPLER_H
#define DAEMON_SAMPLING_SAMPLER_H

#include "daemon/sampling/calibration.h"
#include "daemon/sampling/host.h"
#include "daemon/sampling/self.h"
#include "daemon/sampling/source_set.h"
#include "daemon/spool/spool.h"
#include "record/writer.h"

/* How long a sample waits for a source when a client waits for that sample. */
#define REQUEST_READ_TIMEOUT (400 * NS_PER_SECOND / 1000)

struct sampler {
    struct config *config;
    struct spool *spool;
    struct rec_header header;
    struct arena memory, header_memory;
    char online_cpus[HOST_CPUS_SIZE]; /* as of the header */
    struct jobs jobs;
    struct marks marks;
    struct load all_marks; /* by users, in bytes of the spool */
    struct user_loads users_marks;
    struct self self;
    struct calibration calibration;
    struct loss_counts losses;
    int64_t started, last_sample; /* wall times */
    size_t last_size;             /* of the latest sample, in bytes */
    bool may_be_partial;          /* the next sample: nothing has asked for one of all jobs */
    bool rotate;                  /* before the next sample */
    char last_error[512];         /* why the latest sample was lost; else "" */

    struct rec_writer *writer;
    ARRAY(struct rec_rows *) tables;
    ARRAY(struct rec_job) sample_jobs;
    ARRAY(struct rec_mark) sample_marks;
    struct source_set sources;
};

struct sampler_setup {
    struct config *config; /* both outlive the sampler */
    struct spool *spool;
    bool one_shot;
    pid_t command_pid;
};

/* Restores the jobs from the spool, but writes nothing yet. */
int sampler_new(struct sampler **out, struct sampler_setup setup, struct js_error *error);

/* False if a source hangs: leave with _exit then, since its thread still runs. */
bool sampler_free(struct sampler *sampler, int64_t timeout);

/* After *config has been replaced. */
void sampler_reconfigure(struct sampler *sampler);

/* Takes a sample with the begins, ends and marks that wait, and saves the jobs. It waits for slow
 * sources as source_set_read does. After a failure, the jobs have begun and ended all the same. */
int sampler_sample(struct sampler *sampler, int64_t timeout, int urgent_fd, struct js_error *error);

#endif
