/* Scheduler events, in a file for each CPU. They come from RecordSchedLog, or from record.h. */
#ifndef PROBES_SCHED_EVENTS_H
#define PROBES_SCHED_EVENTS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/lookup.h"
#include "base/names.h"

#define SCHED_SALVAGE_HINT "; --salvage reads what is sound"

enum {
    SCHED_MAX_EVENT_NUMBERS = 1024,
    SCHED_MAX_ITEMS = 1 << 22, /* threads; names; pairs of a program and a CPU */
    SCHED_DUMP_RECORD = 24
};

/* These are RecordSchedLog's usual numbers, but a dump's kernel may have others. */
enum sched_kind {
    EVENT_EXEC, /* the arguments hold 8 bytes of the name */
    EVENT_EXIT,
    EVENT_WAKEUP, /* if recorded here, arg0 is the CPU that it is to run on */
    EVENT_WAKEUP_NEW,
    EVENT_BLOCK,
    EVENT_BLOCK_IO,
    EVENT_FORK,      /* pid is the child, and arg0 its parent */
    EVENT_TICK = 8,  /* pid is running */
    EVENT_SWITCH,    /* from pid to arg0 */
    EVENT_MIGRATE,   /* from the CPU arg0 to arg1 */
    EVENT_LOST = 19, /* arg0 events are missing between this one and the CPU's next */
    EVENT_OTHER
};

/* A dump has the first 24 bytes; our own files have it all. Names are numbers in `names`. */
struct sched_event {
    uint64_t time;
    int32_t pid, number, arg0, arg1;
    uint32_t name, next_name; /* 0 if unknown */
    uint32_t cpu, serial;     /* set by the merge: the CPU's place in `cpus` */
    bool is_last_sound;       /* of a damaged file */
};

struct sched_cpu {
    uint32_t number;
    const char *path;
    FILE *file;
    uint64_t n_events, lost;
    bool knows_loss;
    bool is_damaged; /* its file is not sound to the end */
};

struct sched_member {
    int32_t tid;
    uint32_t name;
    int32_t runnable_on; /* the CPU's number, if it was not asleep as the window began; or -1 */
};

struct sched_log {
    bool is_dump;
    bool salvages;                /* a damaged file is read as far as it is sound */
    ARRAY(struct sched_cpu) cpus; /* by rising number */
    struct names names;           /* of programs; the first is "" */
    const char *event_names[SCHED_MAX_EVENT_NUMBERS];
    uint8_t kinds[SCHED_MAX_EVENT_NUMBERS];
    size_t n_event_names;
    uint64_t begin, end; /* a dump's are known after the merge */

    ARRAY(struct sched_member) members; /* the job's threads, but for those that they fork */
    struct lookup processes;            /* (tid, 0): its pid */

    /* Tracepoints give the ids of the first pid namespace. In another, those of threads that are
     * visible are translated, and the rest are negated. */
    bool translates;
    struct lookup local_ids;

    uint64_t n_disordered; /* events too far out of order for the merge to mend */
    bool has_event_table;  /* a dump's own */
    bool was_cut_short;    /* by the limit on the files' size */
    struct arena memory;
};

/* Call it first, and sched_log_free in any case. */
int sched_log_start(struct sched_log *log, struct js_error *error);
void sched_log_free(struct sched_log *log);

/* The name's number; -E2BIG or -ENOMEM. */
ssize_t sched_log_name(struct sched_log *log, const char *name, struct js_error *error);

/* Opens the files of a folder that are named by numbers. `event_table` is a copy of
 * /proc/sched_log_traced_events, or NULL to look for one. */
int sched_open_dump(struct sched_log *log, const char *folder, const char *event_table,
                    struct js_error *error);

/* Passes on all events in order of time, holding a few of each CPU in memory. */
typedef int sched_event_fn(void *context, const struct sched_event *event, struct js_error *error);
int sched_merge(struct sched_log *log, sched_event_fn *take, void *context, struct js_error *error);

/* A file in `folder` (NULL: $TMPDIR) that has no name, so that nothing can leave it behind. */
int sched_open_scratch(const char *folder, FILE **file, struct js_error *error);

/* There are several descriptors for each CPU. */
void sched_allow_many_files(void);

#endif
