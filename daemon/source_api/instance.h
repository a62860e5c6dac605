/* A source as the daemon holds it. While a task runs, the source's thread owns all of struct
 * source; between tasks the main thread does. Sources themselves include only source.h. */
#ifndef DAEMON_SOURCE_API_INSTANCE_H
#define DAEMON_SOURCE_API_INSTANCE_H

#include <stdatomic.h>

#include "base/file.h"
#include "daemon/jobs/jobs.h"
#include "daemon/source_api/filter.h"
#include "daemon/source_api/source.h"

/* What all sources share. Only the buffers change, and only the main thread uses them. */
struct source_shared {
    const char *root, *config_dir;
    char node[REC_MAX_NAME + 1];
    bool node_is_named;
    struct catalog catalog;
    bool one_shot;
    pid_t command_pid;
    struct bytes text; /* one for all, since it is then in the cache for all but the first */
    struct {
        struct bytes text;
        bool fresh;
    } stat;
};

enum source_request_kind {
    SOURCE_REQUEST_BEGIN,
    SOURCE_REQUEST_END,
    SOURCE_REQUEST_FACT,
    SOURCE_REQUEST_PIDS,
    SOURCE_REQUEST_FORGET,
    SOURCE_REQUEST_MARK
};

/* Something that a source asked for, which the main thread carries out. */
struct source_request {
    enum source_request_kind kind;
    const char *subject; /* a job, or a mark's subject */
    const char *name;    /* of a fact, or a mark's kind */
    const char *text;
    enum job_origin origin;
    const pid_t *pids;
    size_t n_pids;
};

struct source_table {
    struct rec_rows rows; /* first: a source's pointer to it is one to the table */
    bool is_per_cpu;
    struct arena memory;
};

enum source_task {
    TASK_CLOSE = 1,
    TASK_OPEN = 2,
    TASK_POLL = 4,
    TASK_READ = 8
};

struct source {
    const struct source_class *class;
    struct source_shared *shared;

    /* From the config. */
    struct rec_facts settings;
    const char *include, *exclude;
    struct arena config_memory;

    /* For each task. */
    struct job_snapshot *jobs;
    bool on_main_thread, rescan, is_partial;

    /* From open to close. */
    bool is_open;
    void *state;
    struct arena memory;
    struct device_filter filter;
    ARRAY(struct source_table *) tables;
    ARRAY(struct source_file *) files;
    struct source_listing *listings;
    struct source_file *stat;
    struct bytes text, found;
    int64_t poll_period;
    int watched;
    uint64_t events_digest; /* see source_counts_with */
    bool reads_other_files; /* than the kernel's own, and those may hang */

    /* The outcome of a task. */
    int row_failure;
    bool in_read, types_changed, wants_sample, warning_changed;
    ARRAY(struct source_request) requests;
    struct arena request_memory;
    struct js_error error;
    char warning[512]; /* it lasts until the next open */

    /* The one exception: the main thread looks at this during a task, to name and to interrupt a
     * file that does not answer. The path is only written while `in_file` is false. */
    atomic_bool in_file;
    _Atomic char file_path[160];
};

/* Runs tasks, in the order of their values. Returns the first failure. */
int source_perform(struct source *source, unsigned tasks);

/* For a source that is closed. */
void source_destroy(struct source *source);

/* Frees its kept files and listings. */
void source_files_release(struct source *source);
void source_listings_release(struct source *source);

#endif
