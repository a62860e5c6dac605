/* The events to count on each kind of CPU, as schemas/events lists them. See docs/hardware.md. */
#ifndef DAEMON_PERF_EVENTS_H
#define DAEMON_PERF_EVENTS_H

#include "base/array.h"
#include "base/error.h"
#include "daemon/perf/group.h"
#include "record/record.h"

enum {
    CPU_ID_SIZE = 64
};

/* How far the daemon goes to count an event. They get their counters in this order. */
enum event_rank {
    EVENT_NEEDED, /* it is counted even if groups must take turns */
    EVENT_MINOR,  /* only if it fits into a group of needed events */
    EVENT_SPARE,  /* likewise, and only if it leaves a counter free there */
};

struct event {
    const char *key;   /* its column in the records */
    const char *name;  /* as libpfm or the kernel knows it */
    const char *adds;  /* the key fact of that name, or NULL */
    const char *bound; /* likewise */
    struct perf_code code;
    bool has_code;
    enum event_rank rank;
    bool paired;            /* it counts right only if the kernel gives it two counters */
    bool needs_kernel;      /* it reads 0 when only user mode is counted */
    const char *from_linux; /* the first version on which it counts right, or NULL */
    const char *problem;    /* why it cannot be counted, or NULL */
};

struct event_table {
    const char *name;
    const char *libpfm, *ids; /* patterns of the PMUs and CPU ids that it is for */
    const char *caveat;       /* for each job's report, or "" */
    ARRAY(struct event) events;
    ARRAY(struct rec_fact) missing; /* keys that this CPU cannot give, and why */
};

struct event_tables {
    ARRAY(struct event_table) tables;
    struct arena memory;
};

/* Loads the built-in tables and the site's into a zeroed struct. Free it even after a failure. */
int event_tables_load(struct event_tables *all, const char *config_dir, struct js_error *error);
void event_tables_free(struct event_tables *all);

struct event_table *event_table_named(const struct event_tables *all, const char *name);

/* The last table for the CPU id, else for libpfm's PMU (which may be ""), else "generic". */
struct event_table *event_table_for(const struct event_tables *all, const char *cpu_id,
                                    const char *pmu);

/* The term after this one in an event's `adds`; "" after the last. */
const char *event_next_term(const char *term);

/* `sum` ends at a NUL or a star, so a term names its own sum. */
bool event_adds_to(const struct event *event, const char *sum);

/* KEY from the setting "event KEY"; NULL for any other setting. */
const char *event_key_of(const char *setting);

/* Takes the line "event KEY = text", which adds, replaces or removes an event. */
int event_table_set(struct event_table *table, struct arena *arena, const char *key,
                    const char *text, struct js_error *error);

/* "GenuineIntel-6-55", "arm-41-D4F" or "POWER9", from the start of /proc/cpuinfo. */
void cpu_id_parse(const char *cpuinfo, char id[CPU_ID_SIZE]);
void cpu_id_read(char id[CPU_ID_SIZE]);

/* Whether a kernel's release, such as 5.14.0-362.el9, is older than a version such as 5.6. */
bool linux_is_before(const char *release, const char *version);

#endif
