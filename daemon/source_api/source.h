/* What a source of statistics is, and all that it may ask of the daemon.
 *
 * A source is one file in daemon/sources/, a line in daemon/sources/list.h and in daemon/local.mk,
 * and its types in schemas/types/. It reads and reports; the daemon decides when, on which thread,
 * and what to do about failure. Its functions never run at the same time as each other, and all
 * that it sees through this header is its own copy, so it needs no lock. It must keep no mutable
 * static data, and should allocate nothing while devices and jobs stay the same.
 *
 * Paths are absolute, as on a real node ("/proc/stat"); the helpers put --root in front. */
#ifndef DAEMON_SOURCE_API_SOURCE_H
#define DAEMON_SOURCE_API_SOURCE_H

#include <limits.h>
#include <string.h>
#include <sys/types.h>

#include "base/error.h"
#include "daemon/jobs/view.h"
#include "record/catalog.h"
#include "record/rows.h"

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct source;

/* Functions return 0 or -errno. Describe a failure with source_fail, unless a helper just did. */
struct source_class {
    const char *name;  /* in --sources, in status, and its section of the config file */
    const char *about; /* one line, for status and doctor */
    size_t state_size; /* `state` is this many bytes, zeroed before each open */

    /* It can sleep for long: on a driver, a file server, a lock that a job holds, or another CPU.
     * It gets a thread of its own, and a sample goes on without it if it is late. */
    bool may_block;
    /* It tells of jobs, so in each sample it is read before the others. */
    bool finds_jobs;
    /* It runs whatever --sources says. */
    bool always;

    /* Optional. Paths that are quick to look up. If the node has none of them, and the source has
     * no settings, it is absent, and no thread is started to open it. */
    const char *needs[2];

    const char *exclude; /* a PCRE2 pattern: devices left out unless the config says otherwise */

    /* The keys that its config section may hold besides `include` and `exclude`: shell patterns,
     * separated by spaces. check_setting, if set, vets each value as the config is read. */
    const char *settings;
    int (*check_setting)(const char *name, const char *value, struct js_error *error);

    /* Finds the hardware and declares tables. It may always block. Without the hardware, return
     * source_absent(): the source then costs nothing, but for a new try at each job's begin and
     * every few minutes. A change to its config section closes it and opens it again. */
    int (*open)(struct source *source, void *state);
    /* Adds a row for each device. After a failure, its tables are absent from this sample. */
    int (*read)(struct source *source, void *state);
    /* Optional. Work between samples; see source_poll_every and source_watch. It adds no rows. */
    int (*poll)(struct source *source, void *state);
    /* Optional. It follows every open, even a failed one. Tables, kept files, paths and the
     * arena are freed by the daemon afterwards. */
    void (*close)(struct source *source, void *state);
};

/* ---- Saying what happened ---- */

struct js_error *source_error(struct source *source);
#define source_fail(source, code, ...) error_set(source_error(source), code, __VA_ARGS__)
#define source_no_memory(source) error_no_memory(source_error(source))

enum {
    SOURCE_ABSENT = 4096 /* not an errno */
};
#define source_absent(source, ...) source_fail(source, SOURCE_ABSENT, __VA_ARGS__)

/* Something that an admin should know, though the source goes on. It is logged once, and shown by
 * status and doctor until the next warning or the next open. Say how to mend it, if one can. */
void source_warn(struct source *source, const char *format, ...) PRINTF_LIKE(2);

/* Adds a mark (REC_MARK_PROGRAMMED, REC_MARK_NOTE) to the next sample with this source's values. */
void source_mark(struct source *source, const char *kind, const char *subject, const char *format,
                 ...) PRINTF_LIKE(4);

/* Closes a job that ended at some time since it was last seen. It gets no end mark. */
void source_job_missed_end(struct source *source, const char *id);

/* In open, for each thing that decides what a calibrated figure comes to, such as an event's code
 * and weight. The outcome of `jobstats calibrate` lapses if these ever differ. */
void source_counts_with(struct source *source, const uint64_t *words, size_t count);

/* ---- Its surroundings ---- */

/* Its config section in file order, without `include` and `exclude`; the last value of one key. */
struct rec_facts source_settings(const struct source *source);
const char *source_setting(const struct source *source, const char *name, const char *otherwise);

/* The folder of the config file, whose schemas/ adds to the built-in ones. */
const char *source_config_dir(const struct source *source);
const struct catalog *source_catalog(const struct source *source);

/* Memory that lasts until the source is closed. */
struct arena *source_arena(struct source *source);

/* The host's name up to its first dot, and whether the config or --hostname gave it. */
const char *source_node_name(const struct source *source);
bool source_node_is_named(const struct source *source);

/* False under --root: the files are a copy, so system calls would speak of another machine. */
bool source_is_live(const struct source *source);

/* True if the process takes one sample and exits, as a verb does when no daemon runs. Counters
 * that would start from 0 at open are of no use then. */
bool source_is_one_shot(const struct source *source);

/* Under `jobstats run`, the command's process, which at open has not yet called exec. Else 0. */
pid_t source_command_pid(const struct source *source);

/* ---- Tables: a source may have any number, and may add or drop them in open and in read ---- */

/* A type of the catalog, with exactly these keys, so that the source's own enum indexes its rows.
 * With keys = NULL, all that the catalog lists. NULL after a failure, which it has described. */
struct rec_rows *source_table(struct source *source, const char *type, const char *const *keys,
                              size_t n_keys);

/* A type built at run time, facts and all. It is copied. To change a type, drop it and add anew. */
struct rec_rows *source_table_of(struct source *source, const struct rec_type *type);
void source_table_drop(struct source *source, struct rec_rows *table);

/* Whether the config's include and exclude patterns let the device through. */
bool source_wants(struct source *source, const char *device);

/* Adds a device with every value absent; set those that were read with rec_row_set. False if the
 * device is not wanted or is a CPU that a partial sample leaves out; or on a failure, which fails
 * the read by itself. Keep the order steady. */
bool source_row(struct source *source, struct rec_rows *table, const char *device,
                struct rec_row *row);

/* ---- Files. A failure gives NULL, false or -errno, sets errno, and is described. ----
 * Text ends in a NUL, may be written to, and lasts until the source next reads a file or
 * returns. */

/* The path with --root in front, for calls such as statvfs and inotify_add_watch. */
const char *source_path(struct source *source, char out[PATH_MAX], const char *format, ...)
    PRINTF_LIKE(3);

/* Opens, reads and closes. */
char *source_read(struct source *source, const char *format, ...) PRINTF_LIKE(2);
bool source_read_u64(struct source *source, uint64_t *value, const char *format, ...)
    PRINTF_LIKE(3);
bool source_exists(struct source *source, const char *format, ...) PRINTF_LIKE(2);

/* Likewise, relative to an open folder, such as a process's. */
char *source_read_at(struct source *source, int folder, const char *name);

/* Likewise, for a file that one read gives whole, such as a cgroup's figures. */
char *source_read_whole_at(struct source *source, int folder, const char *name);
char *source_read_whole(struct source *source, const char *format, ...) PRINTF_LIKE(2);

/* A file that is read again and again. It need not exist yet. The kernel's files are kept open,
 * and opened anew after an error; ordinary files are opened each time, as they may be replaced. */
struct source_file;

enum source_file_kind {
    SOURCE_FILE_LINES, /* the kernel may hand it out a page at a time: read until the end */
    SOURCE_FILE_WHOLE, /* one read gives all of it, as with sysfs attributes and /proc/stat */
};

struct source_file *source_file(struct source *source, enum source_file_kind kind,
                                const char *format, ...) PRINTF_LIKE(3);
char *source_file_read(struct source_file *file);
bool source_file_u64(struct source_file *file, uint64_t *value);
void source_file_close(struct source_file *file); /* NULL is fine */

/* /proc/stat, which is costly, and so is read once for all sources that share a thread. */
const char *source_proc_stat(struct source *source);

/* The paths that fit a pattern such as "/sys/class/infiniband/[a-z]*", without --root, in natural
 * order (node2 before node10). Start with a zeroed one. */
struct source_paths {
    const char *const *items;
    size_t count;
    struct source_listing *listing;
};

/* 1 if the list has changed, 0 if not, or -ENOMEM. Missing folders match nothing. */
int source_glob(struct source *source, struct source_paths *paths, const char *format, ...)
    PRINTF_LIKE(3);

/* Whether this read should look for devices that came or went: the first, one that begins a job,
 * one after a failure, every one under --root, and otherwise one a minute. */
bool source_should_rescan(const struct source *source);

/* ---- Between samples ---- */

/* Has `poll` called this often, in nanoseconds; 0 stops it. */
void source_poll_every(struct source *source, int64_t period);

/* Has `poll` called when the descriptor is readable; -1 stops it. One for each source: gather
 * several in an epoll descriptor. The source still owns it. */
void source_watch(struct source *source, int fd);

/* Asks for a sample now, as when a cgroup is about to go. In a read it does nothing. */
void source_ask_sample(struct source *source);

/* ---- Jobs ---- */

/* The open jobs, oldest first. Valid until this open, read or poll returns. */
struct source_jobs source_jobs(const struct source *source);

/* In a read: false if the sample is partial and leaves this job out. Spend nothing on it then, and
 * keep what you have gathered for its next sample. */
bool source_samples_job(const struct source *source, const struct source_job *job);
bool source_sample_is_partial(const struct source *source);

/* One of those, or NULL. */
const struct source_job *source_job_named(const struct source *source, const char *id);

/* These take effect, in order, when the open, read or poll returns. In a read, a begin or end is
 * marked on that same sample; otherwise a sample is taken for it at once, and the source's read
 * then sees `begins` or `ends`. Beginning an open job does nothing, nor does the rest for one that
 * is not open. Setting what is already set costs next to nothing. */
void source_job_begin(struct source *source, const char *id, enum job_origin origin);
void source_job_end(struct source *source, const char *id);
void source_job_fact(struct source *source, const char *id, const char *name, const char *value);
void source_job_pids(struct source *source, const char *id, const pid_t *pids, size_t count);
void source_forget_leftover(struct source *source, const char *leftover);

#endif
