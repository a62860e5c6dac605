/*
 * libjobstats: reads jobs from an archive of jobstats or TACC Stats files.
 *
 *     archive -> run -> host -> table (one type) -> series (one device and key)
 *                    -> summary (metrics, findings and data quality)
 *
 * Errors. A function that returns int gives 0 or more on success. Otherwise it gives -errno and
 * fills *error, which may be NULL. -ENOENT is "not found". The library never prints or exits.
 *
 * Ownership. What you get through a pointer to a non-const pointer is yours: release it with its
 * _unref or _free function, which accepts NULL. Objects keep alive what they need, so the order
 * does not matter. Everything const is borrowed from the object that gave it, and lasts as long.
 * Getters that take an index give NULL past the end.
 *
 * Threads. An archive or a run may be used by several threads at once, anything else by one.
 *
 * Compatibility. Later versions add members to the end of structs, and values to enums. So do not
 * allocate the library's structs (but for js_error) or step through them as arrays.
 *
 * Times are nanoseconds since the epoch. Text comes from files as it is: escape it for display.
 */
#ifndef JOBSTATS_H
#define JOBSTATS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef JS_ERROR_DEFINED
#define JS_ERROR_DEFINED
struct js_error {
    int code; /* an errno value */
    char message[1024];
};
#endif

const char *js_version(void);

/* ---- Archives ---- */

struct js_archive;

/*
 * `path` is a folder of hosts, a folder that holds archive/, or one file; or the http(s):// or
 * s3:// URL of one of those; or unix:PATH, the socket of jobstats-serve. NULL gives an archive with
 * no files, for asking about schemas. Any function fails with EREMOTEIO if a server does. `options`
 * is NULL, or names and values in turn, ending with NULL:
 *
 *     "config"              whose [store] applies to URLs; else $JOBSTATS_CONFIG, or the default
 *     "threads"             how many to use; by default one for each CPU, or fewer for little work
 *     "config_dir"          whose schemas/ adds to the built-in ones; else SYSCONFDIR/jobstats
 *     "accounting"          a file, a folder of them, or "sacct" to ask Slurm; may be repeated
 *     "accounting_columns"  the columns of accounting that has no header, separated by commas
 *     "accounting_dates"    "dmy" or "mdy", where accounting leaves 01/02/2024 ambiguous
 *     "accounting_zone"     of accounting's times that name none, such as Europe/Oslo; else TZ
 *     "sacct_timeout"       the seconds after which sacct is given up; by default 60
 *     "index"               the index's file, "none" to go without, or "auto" (the default)
 *     "cluster"             the handle sees only this cluster's runs
 *     "default_cluster"     the cluster of runs that name none
 *     "owners"              for js_archive_narrow: "proven" believes only the hooks, and accounting
 *                           in which no job's name can pass for a row; "any" (the default), all
 */
int js_archive_open(const char *path, const char *const *options, struct js_archive **archive,
                    struct js_error *error);

/* The same, but as the jobstats command does it. A NULL path is $JOBSTATS_ARCHIVE, or else that in
 * the config file, whose [archive] options apply to that archive. EDESTADDRREQ if there is none.
 * If the caller cannot read the configured archive, it asks the service, unless the option
 * "service" is "none". */
int js_archive_open_configured(const char *path, const char *const *options,
                               struct js_archive **archive, struct js_error *error);

/*
 * A handle on the same archive for a viewer, who sees only the runs of `user` and those of some
 * accounts. `accounts` is NULL, or a cluster ("" for any) and an account in turn, ending with NULL.
 * To the new handle other runs do not exist, and what is about the whole archive gives -EPERM. Its
 * hosts have only the types and devices that schemas/viewers/ allows.
 */
int js_archive_narrow(struct js_archive *archive, const char *user, const char *const *accounts,
                      struct js_archive **narrowed, struct js_error *error);

/*
 * A handle on the same archive for one request to a service. `options` is as for js_archive_open:
 *
 *     "milliseconds"  from now, after which its work is given up with -ETIME
 *     "runs"          a list of more gives -E2BIG
 *     "cluster"       it sees only this cluster's runs
 */
int js_archive_limit(struct js_archive *archive, const char *const *options,
                     struct js_archive **limited, struct js_error *error);

/* Returns 0, or -errno to stop. */
typedef int js_write_fn(void *context, const void *data, size_t size);

/* For jobstats-serve: writes the answer to a call that a handle on unix:PATH has made. `query` is
 * the request's names and values in turn, ending with NULL. */
int js_archive_answer(struct js_archive *archive, const char *const *query, js_write_fn *write,
                      void *context, struct js_error *error);

/* NULL if it has none. A URL has no user, password or query. */
const char *js_archive_path(const struct js_archive *archive);
void js_archive_unref(struct js_archive *archive);

/* ---- Problems in files. They are never errors: what is sound is used. ---- */

enum js_problem_kind {
    JS_PROBLEM_DAMAGED,    /* part of the file is lost */
    JS_PROBLEM_CUT_SHORT,  /* its last record is, or it is empty */
    JS_PROBLEM_UNREADABLE, /* no permission, past a limit, or of a newer format */
    JS_PROBLEM_FOREIGN,    /* not a file of samples */
    JS_PROBLEM_STRAY,      /* it lies in another host's folder */
    JS_PROBLEM_GAP,        /* samples are missing */
    JS_PROBLEM_ODD,        /* something else that is worth knowing */
};

struct js_problem {
    enum js_problem_kind kind;
    bool loses_data;
    const char *file;  /* for a member of a tar file, "TAR(MEMBER)" */
    const char *place; /* "line 12", "byte 4096", or "" */
    const char *cause;
};

const char *js_problem_kind_name(enum js_problem_kind kind);

struct js_check;

struct js_check_info {
    size_t n_files, n_damaged_files, n_hosts, n_samples, n_problems;
};

/* Reads every value of every file. */
int js_archive_check(struct js_archive *archive, struct js_check **check, struct js_error *error);
const struct js_check_info *js_check_get_info(const struct js_check *check);
const struct js_problem *js_check_problem(const struct js_check *check, size_t index);
void js_check_free(struct js_check *check);

/* ---- The index: a cache that finding and listing keep up to date by themselves ---- */

struct js_indexing;

struct js_indexing_info {
    const char *path;
    size_t n_files, n_read, n_gone; /* in the archive; read now; taken out of the index now */
};

/* Reads what is new in the files, or all if `rebuild`, and works out the running jobs' figures. For
 * the archive's owner it publishes the index in the archive, where other users can read it. */
int js_archive_index(struct js_archive *archive, bool rebuild, struct js_indexing **indexing,
                     struct js_error *error);
const struct js_indexing_info *js_indexing_get_info(const struct js_indexing *indexing);
/* Of the files that were read. */
const struct js_problem *js_indexing_problem(const struct js_indexing *indexing, size_t index);
void js_indexing_free(struct js_indexing *indexing);

/* ---- Packing. See docs/archive.md. ---- */

enum js_pack_state {
    JS_PACK_PACKED,
    JS_PACK_COPIED,      /* a packed file, accounting or a host list */
    JS_PACK_PRESENT,     /* the target had it already */
    JS_PACK_PASSED_OVER, /* it has no samples, or is a tar file, whose members have their steps */
    JS_PACK_FAILED
};

/* What became of one source. */
struct js_pack_step {
    enum js_pack_state state;
    const char *source;
    const char *target;  /* the file that holds it, or NULL */
    const char *message; /* what is worth knowing, or "" */
    bool damaged;        /* the target has what was sound, and the reports of the rest */
    bool removed;
    uint64_t n_values, source_size, target_size;
    size_t n_done, n_total; /* files, in all the work */
};

/* Called from any thread, one call at a time. A negative errno stops the work. */
typedef int js_pack_fn(void *context, const struct js_pack_step *step);

/*
 * Packs every file of the archive into the archive `folder`, on all cores, but for those that
 * are there already. A source that cannot be packed is a step; only trouble with `folder` fails.
 * `report` may be NULL. `options` is as for js_archive_open:
 *
 *     "remove"  "yes" to remove each sound, finished source after reading back and comparing
 */
int js_archive_pack(struct js_archive *archive, const char *folder, const char *const *options,
                    js_pack_fn *report, void *context, struct js_error *error);
const char *js_pack_state_name(enum js_pack_state state);

/* ---- Runs. A job that was requeued, or whose id was reused, has several. ---- */

struct js_run;

/* What a run stands for. docs/subjects.md says what each can be asked. */
enum js_subject {
    JS_SUBJECT_JOB,
    JS_SUBJECT_STEP,  /* JOB.STEP */
    JS_SUBJECT_ARRAY, /* array:ID */
    JS_SUBJECT_HOST,  /* host:NAME */
};

struct js_run_info {
    const char *job;
    size_t number, n_runs; /* it is JOB@number, counting from 1 */
    int64_t start, end;    /* of its samples, else from accounting; else 0 */
    int64_t interval;      /* between samples; 0 if unknown */
    size_t n_hosts;        /* with samples; 0 for a job that only accounting knows of */
    bool running;
    bool pruned; /* some or all of its samples are gone, and a stored summary stands in for them:
                    js_run_summarize_briefly works, and what needs samples gives -ENODATA */
    bool lost;   /* the same, but no pruning is recorded that would have removed them */
    const char *cluster; /* NULL if neither the samples, accounting nor the options name one */
    enum js_subject subject;
    size_t n_tasks; /* of an array; else 0 */
};

struct js_host_info {
    const char *name; /* short, unless two hosts would then share it */
    const char *full_name;
    int64_t start, end;
    bool has_begin, has_end; /* whether marks say so */
    int64_t interval;        /* between its samples, or 0; over 1.5 times this is a gap */
};

/* `job` is an id, for its latest run, or ID@N; or JOB.STEP, array:ID or host:NAME. A job whose id
 * is spelt like one of those three wins. */
int js_archive_find(struct js_archive *archive, const char *job, struct js_run **run,
                    struct js_error *error);
/* The same, with the period of a host:NAME. The times are as for js_archive_list. A NULL `until` is
 * now, and a NULL `since` is 24 hours before that. A host gives -ENODATA if it has no samples in
 * the period, and -EPERM to a handle with a viewer. */
int js_archive_find_between(struct js_archive *archive, const char *job, const char *since,
                            const char *until, struct js_run **run, struct js_error *error);
void js_run_unref(struct js_run *run);

const struct js_run_info *js_run_get_info(const struct js_run *run);
const struct js_run_info *js_run_sibling(const struct js_run *run, size_t index); /* all its runs */
const struct js_host_info *js_run_host(const struct js_run *run, size_t index);   /* by name */
const struct js_problem *js_run_problem(const struct js_run *run, size_t index);

/* What the scheduler said, or NULL if it did not: "user", "account", "partition", "name", "state",
 * "exit_code", "submit" (epoch seconds), "elapsed" and "time_limit" (seconds), "nodes", "cores",
 * "gpu_count", "memory_request" (bytes, for the whole job), "node_list", "raw_id" (the other
 * id of an array task), "array" (the id of its array), "step" (of JOB.STEP), "cluster", and others.
 * Nodes, cores, GPUs and memory are what the job was
 * allocated, or else what it requested. */
const char *js_run_fact(const struct js_run *run, const char *name);

/* A job that ran on a host:NAME in its period. The times are its own on that host. */
struct js_host_job {
    const char *job;                 /* ID, or ID@N if it has several runs */
    const char *user, *name, *state; /* NULL if unknown */
    int64_t start, end;
    bool running;
};

/* By start. A host:NAME also has the facts "since" and "until", of the period that was asked for,
 * and "pruned_before" if pruning has cut into that; all in epoch seconds. */
const struct js_host_job *js_run_host_job(const struct js_run *run, size_t index);

/* The index of the host with this short or full name. */
int js_run_find_host(const struct js_run *run, const char *name, struct js_error *error);

struct js_list;

/*
 * The runs that pass every filter. `filter` is NULL, or names and values in turn, ending with NULL.
 * One that cannot be understood gives -EINVAL. docs/finding-jobs.md has the details.
 *
 *     "since", "until"  it ran at some time in between: 2024-03-01, 2024-03-01 14:00, yesterday,
 *                       2h (ago), or epoch seconds
 *     "user", "account", "partition", "state", "cluster"   any of these, separated by commas
 *     "host"            it ran on any of these: c4[01-20],login1
 *     "array"           it is a task of the array with this id
 *     "arrays"          "whole": an array comes once, as array:ID, in place of its tasks that pass
 *     "name"            a PCRE2 pattern that is found in the job's name
 *     "where"           a condition on metrics and facts: cpu_usage < 0.2 and nodes > 4
 *     "running"         "yes" or "no"
 *     "sort"            facts or metrics, separated by commas; -NAME puts the largest first.
 *                       By default, start.
 *     "limit"           at most so many, after sorting
 *     "summaries"       "brief" or "recent": js_run_summarize_briefly or js_run_summarize_recent
 *                       will be called for each, so work them out now, with one pass over a host
 */
int js_archive_list(struct js_archive *archive, const char *const *filter, struct js_list **list,
                    struct js_error *error);
/* 1: *run is set. 0: there are no more. */
int js_list_next(struct js_list *list, struct js_run **run, struct js_error *error);
const struct js_problem *js_list_problem(const struct js_list *list, size_t index);
void js_list_free(struct js_list *list);

struct js_usage;

/* The runs that share a value of a fact. */
struct js_usage_info {
    const char *key, *second_key; /* the second may be NULL */
    bool clipped;
    size_t n_rows; /* before the limit */
};

struct js_usage_row {
    const char *name; /* NULL for those that lack the fact */
    size_t n_runs;
    size_t n_flagged;   /* that have findings */
    size_t n_uncounted; /* whose cores or time are not known, and which add no core-hours */
    size_t n_failed;    /* whose samples could not be read; the problems say why */
    double core_hours, gpu_hours, wasted_core_hours;
    double measured_core_hours,
        used_core_hours;     /* with a known cpu_usage; the busy part of those */
    const char *second_name; /* of the second key, if there is one */
    double wasted_gpu_hours;
    double energy;             /* in joules; NaN if it is known for none of the runs */
    double metered_core_hours; /* of the runs whose energy is known */
    /* The core-hours that the nodes offered in the row's time, and of those, what its runs held and
     * kept busy. The first is NaN without "clip", for a viewer, and where no node sent samples. */
    double machine_core_hours, machine_allocated_hours, machine_used_hours;
};

/*
 * Adds up the runs that pass the filter. `by` is one key, or two with a comma: "user", "account",
 * "partition", "program", "application", "cluster", "host", "day" or "month". In the filter:
 *
 *     "clip"   "yes" counts only the time that lies inside the period, and inside each day or month
 *     "sort"   a key, or a column of `jobstats usage`; -NAME puts the largest first
 *     "limit"  at most so many rows, after sorting
 */
int js_archive_usage(struct js_archive *archive, const char *const *filter, const char *by,
                     struct js_usage **usage, struct js_error *error);
const struct js_usage_row *js_usage_row(const struct js_usage *usage,
                                        size_t index); /* largest first */
const struct js_usage_info *js_usage_get_info(const struct js_usage *usage);
/* Of all the runs, whatever the limit. */
const struct js_usage_row *js_usage_total(const struct js_usage *usage);
const struct js_problem *js_usage_problem(const struct js_usage *usage, size_t index);
void js_usage_free(struct js_usage *usage);

/* ---- The machine's nodes. docs/nodes.md gives the method. ---- */

struct js_nodes;

struct js_node {
    const char *host;
    const char *cluster; /* or NULL */
    int64_t last_sample; /* 0 if none is left */
    bool silent;         /* its samples have stopped coming */
    bool slow;
    int64_t slow_since; /* or 0 */
    const char *jobs;   /* that run on it, with commas between them */
    size_t n_jobs;
    /* These are NaN if they are not known. The load is the CPUs that its jobs keep busy, cpu_usage
     * is that over its CPUs, and memory_used is its jobs' bytes. With no job they are the whole
     * node's.
     */
    double cpus, allocated_cpus, load, cpu_usage, memory_used;
    const char *cpu_model; /* or NULL */
    int64_t as_of;         /* now; but if all nodes' samples have stopped, the time of the newest */
    double gpu_usage;      /* the highest of its jobs' there, since they began; or NaN */
};

/* How a node compares with its peers in the same jobs and arrays. */
struct js_node_evidence {
    /* "clock_rate", "throttling", "gpu_throttling", "task_speed" or "instruction_rate" */
    const char *measure;
    double ratio;                    /* its speed over theirs */
    size_t n_runs, n_worse, n_users; /* an array is one run; the users are those of the worse */
    int64_t since;
    const char *jobs; /* a few that show it, with commas between them */
    const char *message;
};

/* `options` is NULL, or names and values in turn, ending with NULL. "since", "until" and "host" are
 * as for js_archive_list; the period is that of the jobs in which nodes are compared. With
 * "compare" as "no" they are not, which is much faster. */
int js_archive_nodes(struct js_archive *archive, const char *const *options,
                     struct js_nodes **nodes, struct js_error *error);
const struct js_node *js_nodes_node(const struct js_nodes *nodes, size_t index); /* by name */
const struct js_node_evidence *js_node_evidence(const struct js_node *node, size_t index);
const struct js_problem *js_nodes_problem(const struct js_nodes *nodes, size_t index);
void js_nodes_free(struct js_nodes *nodes);

/* ---- Hosts' values. docs/correction.md gives the rules. ---- */

enum js_align {
    JS_ALIGN_LINEAR,  /* shared times on multiples of the interval; counters are interpolated */
    JS_ALIGN_NEAREST, /* shared times of one host; each row is the nearest sample */
    JS_ALIGN_NONE,    /* each host's own times */
};

enum js_kind {
    JS_GAUGE,
    JS_COUNTER
};

enum js_state {
    JS_ABSENT, /* the value is stored as 0, and means nothing */
    JS_PRESENT,
    JS_PRESENT_AFTER_UNKNOWN, /* a counter missed an unknown amount since the value before */
};

/* How a figure stands to the truth. The first two are bits, and the third is both. */
enum js_bound {
    JS_EXACT,
    JS_LOWER_BOUND,
    JS_UPPER_BOUND,
    JS_ESTIMATE
};

enum js_correction {
    JS_WRAP,
    JS_RESET,
    JS_DIP,
    JS_DROPOUT,
    JS_SATURATED,
    JS_REPROGRAMMED,
    JS_UNSEEN_WRAP, /* a gap was long enough to hide a wrap */
    JS_TOO_FAST,    /* counted as read, though faster than the hardware can go */
    JS_OVERFLOW,    /* too large for 64 bits in its unit, so absent */
    JS_MULTIPLEXED, /* scaled up from part of the interval */
    JS_UNSCHEDULED, /* the kernel never ran the counter in the interval */
    JS_MAX_CORRECTIONS = 32
};

/* NULL for a number that is not in use. */
const char *js_correction_name(enum js_correction correction);

struct js_key {
    const char *name;
    enum js_kind kind;
    const char *unit;  /* "" for a plain count */
    const char *about; /* "" if unknown */
    unsigned width;    /* of the raw counter, in bits */
};

struct js_series {
    const uint64_t *values; /* one for each time. A counter starts at 0 and never falls. */
    const uint8_t *states;  /* enum js_state, likewise */
    bool has_values;
    uint64_t total;       /* of a counter; like the rest, it does not depend on the alignment */
    double seconds;       /* the time that the total is known for */
    double coverage;      /* the share of its enabled time that a hardware counter ran; else 1 */
    enum js_bound bound;  /* of the total */
    uint32_t corrections; /* bit N is set if correction N was made */
};

struct js_table;

struct js_table_info {
    const char *type, *about, *device_about;
    size_t n_devices, n_keys, n_times;
    const int64_t *times;
    bool shared; /* other jobs ran on the host, and these values include theirs */
    uint64_t corrections[JS_MAX_CORRECTIONS];
};

struct js_mark {
    int64_t time;
    const char *host;
    const char *kind; /* "text" from a user, or "note" or "caveat" from the sampler; for a
                         host:NAME also "begin" and "end", whose text is a job's id */
    const char *text;
};

struct js_host;

/* The times that all hosts share under JS_ALIGN_LINEAR or JS_ALIGN_NEAREST. */
int js_run_times(struct js_run *run, enum js_align align, const int64_t **times, size_t *n_times,
                 struct js_error *error);

/* Reads one host: all types, or only `type` if that is not NULL, which is faster. */
int js_host_read(struct js_run *run, size_t index, enum js_align align, const char *type,
                 struct js_host **host, struct js_error *error);
void js_host_free(struct js_host *host);

/* Returns 0 to go on, or -errno to stop. The host is freed after the call. */
typedef int js_host_fn(void *context, struct js_host *host, struct js_error *error);

/* Reads all hosts on all cores, holding a few at a time. The calls come one at a time and in
 * order, but from any thread. The first failure, the library's or yours, is returned. */
int js_run_each_host(struct js_run *run, enum js_align align, const char *type, js_host_fn *take,
                     void *context, struct js_error *error);

/* As those two, but faster still: the type's table has no key but `key`, if it has that. */
int js_host_read_key(struct js_run *run, size_t index, enum js_align align, const char *type,
                     const char *key, struct js_host **host, struct js_error *error);
int js_run_each_host_key(struct js_run *run, enum js_align align, const char *type, const char *key,
                         js_host_fn *take, void *context, struct js_error *error);

/* As those two again, for jobs of any length; `key` may be NULL. The values of a large host lie in
 * a nameless file in $TMPDIR, and take memory only as they are read. js_table_release_pages gives
 * that back, for all tables of the host. The values stay valid, and must not be written. */
int js_host_read_paged(struct js_run *run, size_t index, enum js_align align, const char *type,
                       const char *key, struct js_host **host, struct js_error *error);
int js_run_each_host_paged(struct js_run *run, enum js_align align, const char *type,
                           const char *key, js_host_fn *take, void *context,
                           struct js_error *error);
void js_table_release_pages(const struct js_table *table);

/* As js_host_read_paged with JS_ALIGN_NONE, but only the samples from `since` to `until`, for going
 * through a long host:NAME a part at a time. -ENODATA if there are none. */
int js_host_read_between(struct js_run *run, size_t index, const char *type, int64_t since,
                         int64_t until, struct js_host **host, struct js_error *error);

const struct js_host_info *js_host_get_info(const struct js_host *host);
const int64_t *js_host_times(const struct js_host *host, size_t *n_times);
const char *js_host_type(const struct js_host *host, size_t index); /* by name */
const struct js_mark *js_host_mark(const struct js_host *host, size_t index);
/* Damage among the values that were read, which js_run_problem does not know of. */
const struct js_problem *js_host_problem(const struct js_host *host, size_t index);

/* Why the sampler could not record a key (or any key, for NULL) of a type. NULL if unknown. */
const char *js_host_why_missing(const struct js_host *host, const char *type, const char *key);

/* Corrects and aligns a type when it is first asked for. */
int js_host_table(struct js_host *host, const char *type, const struct js_table **table,
                  struct js_error *error);

const struct js_table_info *js_table_get_info(const struct js_table *table);
const char *js_table_device(const struct js_table *table, size_t index); /* in natural order */
const struct js_key *js_table_key(const struct js_table *table, size_t index);

/* For bindings, where calls are dear: copies the devices' names and then the keys', each ending
 * with a zero byte. Returns the size that they need, which may be over `size`. */
size_t js_table_names(const struct js_table *table, char *names, size_t size);

/* These give an index. */
int js_table_find_device(const struct js_table *table, const char *name, struct js_error *error);
int js_table_find_key(const struct js_table *table, const char *name, struct js_error *error);

/* A table's values are one array [device][key][time], as are its states, so the series of key 0
 * points at a device's whole matrix. */
const struct js_series *js_table_series(const struct js_table *table, size_t device, size_t key);

/* Writes a counter's n_times - 1 rates, per second. Each is for the interval that starts at its
 * time. Across absent values it is the mean; where it is unknown, NaN. */
int js_table_rates(const struct js_table *table, size_t device, size_t key, double *rates,
                   struct js_error *error);

/* The same for a counter that was saved. If it falls, the rate there is NaN. */
void js_rates(const int64_t *times, const uint64_t *values, const uint8_t *states, size_t n_times,
              double *rates);

/* ---- Sums over devices and hosts ---- */

struct js_sum;

struct js_sum_info {
    size_t n_times, n_series;
    const int64_t *times;
    const uint64_t *values;    /* an absent counter adds its last value, an absent gauge nothing */
    const uint32_t *n_present; /* how many of the series had a value at each time */
    const double *rates;       /* n_times - 1 sums of the known rates; NaN if there are none */
    enum js_bound bound;
};

int js_sum_new(struct js_sum **sum, struct js_error *error);
/* Adds a series, which must have the same times as the others. The sum does not borrow it. */
int js_sum_add(struct js_sum *sum, const struct js_table *table, size_t device, size_t key,
               struct js_error *error);
const struct js_sum_info *js_sum_get_info(const struct js_sum *sum);
void js_sum_free(struct js_sum *sum);

/* ---- What schemas/ knows, with no job ---- */

struct js_type {
    const char *name, *about, *device_about;
    size_t n_keys;
};

struct js_metric_definition {
    const char *name, *unit, *about, *formula, *caveat;
    const char *label; /* for people: "CPU usage" */
    bool over_time;    /* it has a value for each interval, and not only for the whole run */
    bool additive;     /* the job's value is the sum of its hosts' */
    bool minor;        /* a short report leaves it out */
};

struct js_rule {
    const char *name, *about;
    const char *when, *core_hours; /* formulas; the second may be "" */
    const char *message, *advice;  /* with {formulas} to fill in */
    const char *gpu_hours;         /* a formula, or "" */
    const char *resources; /* that it is about: any of cpu, gpu, memory and time, with spaces */
};

const struct js_type *js_archive_type(const struct js_archive *archive, size_t index);
const struct js_key *js_archive_key(const struct js_archive *archive, size_t type, size_t index);
const struct js_metric_definition *js_archive_metric(const struct js_archive *archive,
                                                     size_t index);

const struct js_rule *js_archive_rule(const struct js_archive *archive, size_t index);
/* The named formulas that rules share. They have only a name, a unit and a formula. */
const struct js_metric_definition *js_archive_rule_figure(const struct js_archive *archive,
                                                          size_t index);

/* The index of a metric, as all functions that take one count them. */
int js_archive_find_metric(const struct js_archive *archive, const char *name,
                           struct js_error *error);

/* ---- Metrics over time ----
 *
 * N times give N - 1 values, each for the interval that starts at its time. NaN is unknown. */

struct js_history;

/* Every metric of the whole job, at the times of JS_ALIGN_LINEAR. It holds a few hosts at a time.
 */
int js_run_history(struct js_run *run, struct js_history **history, struct js_error *error);
void js_history_free(struct js_history *history);

const int64_t *js_history_times(const struct js_history *history, size_t *n_times);
/* NULL if the metric is not `over_time`. */
const double *js_history_values(const struct js_history *history, size_t metric);

/* Writes one host's values of a metric, at js_host_times. Read the host with all its types. */
int js_host_metric(struct js_host *host, size_t metric, double *values, struct js_error *error);

/* The same for the usage, from 0 to 1, of the job's CPU with this index, from 0. *name is its
 * number, and is borrowed from the host. 1: they are set. 0: there is no such CPU. */
int js_host_core_usage(struct js_host *host, size_t index, const char **name, double *values,
                       struct js_error *error);

/* ---- Summaries ---- */

struct js_summary;

struct js_metric {
    const struct js_metric_definition *definition;
    double value;       /* NaN if the data cannot support one */
    const char *reason; /* then why; else NULL */
    enum js_bound bound;
    const char *note; /* why it is not exact, or NULL */
    size_t n_hosts;   /* that it rests on */
    bool shared;      /* it includes other jobs' work on the same hosts */
    bool unrecorded;  /* it is unknown because the hosts do not record it at all */
    double coverage;  /* the share of those hosts' time in the job that it rests on; or NaN */
    double min, median, max; /* over the tasks of an array; for other subjects they mean nothing */
};

struct js_quality {
    size_t n_hosts_with_data; /* two samples or more */
    size_t n_cores;           /* the job's, on those hosts */
    size_t n_samples, n_gaps, n_reboots, n_clock_steps;
    size_t n_late_hosts, n_early_hosts; /* that start late or stop early, with no mark */
    size_t n_shared_hosts;
    uint64_t corrections[JS_MAX_CORRECTIONS];
    size_t n_nodes;             /* that the job had, with or without data */
    size_t n_partial_hosts;     /* whose samples miss much of the run */
    int64_t elapsed, suspended; /* how long the job ran, and how long it was held in between */
    double coverage;         /* the share of its nodes' time that samples cover; NaN if unknown */
    size_t n_cut_hosts;      /* that miss the job's start or end, while nothing gives its length */
    size_t n_physical_cores; /* that those of n_cores lie on */
    uint64_t memory_held;    /* bytes, on the host that gives memory_usage; 0 if unknown */
    size_t n_steps, n_ranks; /* that are known of; a summary of very many lists those that matter */
};

/* A figure that a finding rests on. */
struct js_evidence {
    const char *name;
    double value;     /* NaN if it is text */
    const char *unit; /* as of a metric */
    enum js_bound bound;
    const char *text; /* such as the job's state; else NULL */
};

struct js_finding {
    const char *rule, *message;
    const char *advice; /* "" if there is none */
    double core_hours;  /* at stake; NaN if there is no such figure. Findings' may overlap. */
    size_t n_evidence;
    const char *follows; /* the rule of another finding that explains this one, or NULL */
    double gpu_hours;    /* at stake; NaN if there is no such figure */
    const char *sbatch;  /* the options that the advice names, with spaces between them; or "" */
    /* Where and when, as far as that is known; else NULL or 0. */
    const char *step, *rank, *host;
    int64_t time;
};

/* In the next four structs, a figure that is not known is NaN, a time 0, and text NULL. */

/* What some of a job's processes did. */
struct js_work {
    double cpu_seconds;
    double cpu_wait_seconds, io_wait_seconds; /* of their threads, added up */
    double processes, threads, cpus;          /* the most at once; the CPUs that they may run on */
    double memory_peak;                       /* bytes, on one host */
    double read_bytes, write_bytes, read_calls, write_calls;
};

struct js_step {
    const char *id; /* "0" or "batch" */
    const char *name, *state, *exit_code, *program, *application;
    int64_t start, end;
    size_t n_hosts, n_ranks;
    double cpu_usage; /* of the CPUs that it was given */
    const struct js_work *work;
    double cpus, oom_kills;
    double largest_task; /* bytes: accounting's MaxRSS */
    bool running;        /* then its end is its latest sample */
    bool sampled;        /* otherwise only accounting knows of it */
};

struct js_rank {
    const char *step, *rank, *host, *program;
    int64_t start, end;
    const struct js_work *work;
};

struct js_program {
    const char *name, *application;
    const struct js_work *work;
    bool launcher; /* it only starts others, as srun or a shell does */
};

/* A task counts once, by its latest run. The first is the sum of the next five. */
struct js_task_counts {
    size_t n_tasks, n_completed, n_failed, n_running, n_pending;
    size_t n_cancelled; /* before they started */
    size_t n_requeued, n_unsampled, n_pruned;
    bool may_have_more; /* accounting cut short a list of tasks that had not started */
};

/* A task of an array that failed, or that stands out. */
struct js_task {
    const char *job;
    const char *state;   /* or NULL */
    const char *measure; /* "elapsed" or a metric, in which it stands out; NULL if it failed */
    double value;
};

/* How the tasks of an array differ in "elapsed", or in a metric. */
struct js_spread {
    const char *measure, *unit;
    size_t n_tasks; /* for which it is known */
    double min, low, median, high,
        max; /* the second and the fourth are the 10th and 90th centiles */
};

struct js_type_quality {
    const char *type;
    size_t n_counters, n_lower_bounds;
    double lowest_coverage;
    uint64_t corrections[JS_MAX_CORRECTIONS];
};

/* Reads all hosts on all cores, holding a few at a time. */
int js_run_summarize(struct js_run *run, struct js_summary **summary, struct js_error *error);
/* For going through many runs: the metrics, findings and quality alone, from the index or the
 * archive if they are stored and current, and otherwise worked out and kept in the index.
 * js_summary_history gives NULL, and only a pruned run has marks. For a running job it may give
 * what js_run_summarize_recent does. */
int js_run_summarize_briefly(struct js_run *run, struct js_summary **summary,
                             struct js_error *error);
/* The same for watching a running job, from what the index has added up as its samples arrived. It
 * also has js_summary_latest; but findings about changes over time rest on longer intervals. */
int js_run_summarize_recent(struct js_run *run, struct js_summary **summary,
                            struct js_error *error);
void js_summary_free(struct js_summary *summary);

const struct js_metric *js_summary_metric(const struct js_summary *summary, size_t index);
/* The same metric for one host; NaN if it is unknown. */
double js_summary_host_value(const struct js_summary *summary, size_t metric, size_t host);
/* Its value in the latest sampling interval, after js_run_summarize_recent; else NaN. */
double js_summary_latest(const struct js_summary *summary, size_t metric);
/* As js_run_history, but with longer intervals if there would be over 512. */
const struct js_history *js_summary_history(const struct js_summary *summary);
/* Those that follow no other come first, by their core-hours; then the rest, likewise. */
const struct js_finding *js_summary_finding(const struct js_summary *summary, size_t index);
const struct js_evidence *js_finding_evidence(const struct js_finding *finding, size_t index);
const struct js_step *js_summary_step(const struct js_summary *summary,
                                      size_t index); /* by start */
const struct js_rank *js_summary_rank(const struct js_summary *summary, size_t index);
/* The busiest come first. */
const struct js_program *js_summary_program(const struct js_summary *summary, size_t index);
/* As js_run_fact, but "program" is the one that did the work, and "application" is its name in
 * schemas/programs/, or else the program's own. */
const char *js_summary_fact(const struct js_summary *summary, const char *name);
/* These three are of an array. The tasks are the first 1000 that failed, and then in each of
 * "elapsed", "cpu_usage" and "memory_peak" the 20 that stand out most. */
const struct js_task_counts *js_summary_task_counts(const struct js_summary *summary);
const struct js_spread *js_summary_spread(const struct js_summary *summary, size_t index);
const struct js_task *js_summary_task(const struct js_summary *summary, size_t index);
/* The GPU time that the run held, by the scheduler or else by the samples; or NaN. */
double js_summary_gpu_seconds(const struct js_summary *summary);
const struct js_quality *js_summary_quality(const struct js_summary *summary);
const struct js_type_quality *js_summary_type(const struct js_summary *summary, size_t index);
const struct js_mark *js_summary_mark(const struct js_summary *summary, size_t index);
/* The run's problems, and then its hosts'. */
const struct js_problem *js_summary_problem(const struct js_summary *summary, size_t index);

/* ---- A run beside the same user's earlier runs of that name and size ---- */

struct js_comparison;

struct js_comparison_info {
    size_t n_earlier;
    bool slower;           /* far outside those runs */
    double elapsed, usual; /* seconds; the second is their median, or NaN */
    const char *message;   /* "" unless it is slower */
};

/* A way in which a slower run differs from the others. */
struct js_difference {
    const char *name, *unit; /* of a metric or a fact */
    double value, usual;     /* NaN if it is text */
    const char *message;
};

int js_run_compare(struct js_run *run, struct js_comparison **comparison, struct js_error *error);
const struct js_comparison_info *js_comparison_get_info(const struct js_comparison *comparison);
const struct js_difference *js_comparison_difference(const struct js_comparison *comparison,
                                                     size_t index);
void js_comparison_free(struct js_comparison *comparison);

/* ---- Summaries that are stored in the archive, and outlast the samples ---- */

enum {
    JS_MAX_SHARDS = 100000
};

struct js_summarizing;

struct js_summarizing_info {
    int64_t since, until;    /* the period; the second is not included */
    int64_t complete_before; /* all runs of the period that began earlier have a summary now */
    size_t n_shards;         /* or 0 */
    size_t n_runs;           /* with samples, of the period and the shard */
    size_t n_made, n_current;
    size_t n_pruned;  /* their summaries are of more samples than are left, and stay */
    size_t n_running; /* or ended too late */
    size_t n_failed;  /* and files that cannot be read; the problems say why */
    size_t n_missing; /* in a merge */
};

/*
 * Stores a summary of each run that has ended and has no current one. `options` is NULL, or names
 * and values in turn, ending with NULL. docs/archive.md has the details.
 *
 *     "since", "until"  as for js_archive_list
 *     "ended_before"    a time; runs that ended later count as running
 *     "shard"           K/N: only the Kth of N parts of the runs, from 1
 *     "merge"           N: joins what N shards stored, and only counts what they left undone
 *     "force"           "yes" to replace current summaries too
 *     "dry_run"         "yes" to count, but to compute and write nothing
 */
int js_archive_summarize(struct js_archive *archive, const char *const *options,
                         struct js_summarizing **summarizing, struct js_error *error);
const struct js_summarizing_info *js_summarizing_get_info(const struct js_summarizing *summarizing);
/* After a merge: how many runs of this shard, from 1, have no current summary. */
size_t js_summarizing_missing(const struct js_summarizing *summarizing, size_t shard);
const struct js_problem *js_summarizing_problem(const struct js_summarizing *summarizing,
                                                size_t index);
void js_summarizing_free(struct js_summarizing *summarizing);

/* ---- Retention ---- */

struct js_pruning;

struct js_pruning_info {
    int64_t cut;              /* samples before this time were to go */
    size_t n_removed, n_left; /* files of ours */
    uint64_t bytes_removed, bytes_left;
    size_t n_held;       /* left from before the cut, for a later run or for want of a summary */
    size_t n_summarized; /* runs whose summaries were stored first */
    size_t n_failed;     /* summaries and removals; the problems say why */
    bool is_over_size;   /* what must stay is over "max_size" */
};

struct js_pruned_file {
    const char *name; /* within the archive */
    uint64_t size;
    int64_t last; /* of the samples of its host and START */
};

/*
 * Stores summaries of the old runs, and then removes the files that only those need. `options` is
 * names and values in turn, ending with NULL; it needs one of the first three. One that cannot be
 * understood gives -EINVAL. docs/archive.md has the details.
 *
 *     "older_than"  an age with its unit: 90d
 *     "before"      or a time, as "until" of js_archive_list
 *     "max_size"    with its unit: 500G
 *     "dry_run"     "yes" to say what would be done, and to do nothing
 */
int js_archive_prune(struct js_archive *archive, const char *const *options,
                     struct js_pruning **pruning, struct js_error *error);
const struct js_pruning_info *js_pruning_get_info(const struct js_pruning *pruning);
const struct js_pruned_file *js_pruning_file(const struct js_pruning *pruning, size_t index);
const struct js_problem *js_pruning_problem(const struct js_pruning *pruning, size_t index);
void js_pruning_free(struct js_pruning *pruning);

#ifdef __cplusplus
}
#endif

#endif
