/* Turns a host's samples, one by one, into series. Its counters are sums of corrected intervals, so
 * they never fall, and the same samples always give the same values. */
#ifndef SHIP_PROMETHEUS_REGISTRY_H
#define SHIP_PROMETHEUS_REGISTRY_H

#include "record/bytes.h"
#include "ship/prometheus/plans.h"

enum {
    REGISTRY_MOST_JOBS = 256,
    REGISTRY_MOST_DEVICES = 64, /* of a metric that has a series for each */
    REGISTRY_MOST_SERIES = 20000,
    REGISTRY_LONGEST_LABEL = 128, /* bytes of a value */
    REGISTRY_LABELS_SIZE = 2048
};

/* This and struct registry_state are saved as they are. */
struct series_state {
    double value;
    uint64_t job;           /* a hash of its id, or 0 */
    uint32_t recipe;        /* that its counters are of */
    uint32_t sample_number; /* when it was last looked at */
    uint32_t shown;         /* whether the last sample gave it a value */
    uint32_t n_counters;
};

struct series {
    size_t family;
    char *labels; /* but for the host, each after a comma */
    struct series_state state;
    ARRAY(struct counter_state) counters;
    uint64_t hash; /* of its family and labels; 0 until that is needed */

    /* Of the sample at hand. */
    size_t next_counter;
    double sum;
    bool has_value, lacks_value, is_new, is_touched;
};

struct registry_state {
    uint64_t file, n_samples, file_size; /* the START of the file at hand; how much was taken */
    int64_t wall, monotonic, interval;   /* of the last sample */
    uint64_t boot;
    int64_t clock;        /* free of steps, and goes on through reboots */
    int64_t milliseconds; /* the last time stamp; no two samples share one */
    uint64_t corrections[N_CORRECTION_KINDS];
    uint64_t sample_number;
};

struct device_index {
    int64_t clock; /* of the sample that it is for */
    struct hash_table table;
};

/* Start with the first two members. */
struct registry {
    const struct families *families;
    const char *host;
    struct registry_state state;
    ARRAY(struct series) series;

    struct hash_table by_labels; /* the first so many series */
    struct plans plans;
    ARRAY(struct device_index) indexes; /* [table] */
    size_t next_series, n_left_out;
    bool skips_gauges;     /* of the next sample: a later one will replace them unseen */
    bool is_partial;       /* the last sample, which then speaks only of its own jobs */
    ARRAY(size_t) touched; /* their series */
    bool out_of_memory;
};

/* The sample must have its values. 1: the series have those of state.milliseconds. 0: the clock was
 * set back, so that time has been told of already. Or -ENOMEM. Say whether its types may not be
 * those of the call before. */
int registry_collect(struct registry *registry, const struct rec_sample *sample,
                     bool has_new_types);
void registry_free(struct registry *registry);

/* ---- registry.c ---- */

struct labels {
    char text[REGISTRY_LABELS_SIZE];
};

/* An empty value is left out. */
void labels_add(struct labels *labels, const char *name, const char *value);

/* Finds or makes it, ready for this sample. NULL if there is no room. It may move the others. */
struct series *registry_series(struct registry *registry, size_t family,
                               const struct labels *labels, uint64_t job);

/* NULL if it has none and `make` is false, or memory ran out. */
struct counter_state *series_counter(struct registry *registry, struct series *series, uint64_t id,
                                     bool make);

/* Works out the sample's values, and forgets what is gone. */
void registry_finish_sample(struct registry *registry);

/* The lines of the last sample, with its time stamp. */
void registry_write_points(const struct registry *registry, struct byte_writer *out);

/* The same with HELP and TYPE and no time stamps; if `stale`, only the time of that sample. */
void registry_write_page(const struct registry *registry, bool stale, struct byte_writer *out);

#endif
