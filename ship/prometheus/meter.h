/* Turns a host's samples, one by one, into series. Its counters are sums of corrected intervals, so
 * they never fall, and the same samples always give the same values. */
#ifndef SHIP_PROMETHEUS_METER_H
#define SHIP_PROMETHEUS_METER_H

#include <stdio.h>

#include "ship/prometheus/dial.h"
#include "ship/prometheus/families.h"

enum {
    METER_MOST_JOBS = 256,
    METER_MOST_DEVICES = 64, /* of a metric that has a series for each */
    METER_MOST_SERIES = 20000,
    METER_LONGEST_LABEL = 128, /* bytes of a value */
    METER_LABELS_SIZE = 2048
};

/* This and struct meter_state are saved as they are. */
struct series_state {
    double value;
    uint64_t job;    /* a hash of its id, or 0 */
    uint32_t origin; /* that its dials are of */
    uint32_t turn;   /* when it was last looked at */
    uint32_t shown;  /* whether the last sample gave it a value */
    uint32_t n_dials;
};

struct series {
    size_t family;
    char *labels; /* but for the host, each after a comma */
    struct series_state state;
    ARRAY(struct dial) dials;

    /* Of the sample at hand. */
    size_t next_dial;
    double sum;
    bool has_value, lacks_value, is_new;
};

struct meter_state {
    uint64_t file, n_samples, file_size; /* the START of the file at hand; how much was taken */
    int64_t wall, monotonic, interval;   /* of the last sample */
    uint64_t boot;
    int64_t clock;        /* free of steps, and goes on through reboots */
    int64_t milliseconds; /* the last time stamp; no two samples share one */
    uint64_t corrections[DIAL_N_CORRECTIONS];
    uint64_t turn;
};

/* Start with the first two members. */
struct meter {
    const struct families *families;
    const char *host;
    struct meter_state state;
    ARRAY(struct series) series;

    size_t next_series, n_left_out;
    bool out_of_memory;
};

/* The sample must have its values. 1: the series have those of state.milliseconds. 0: the clock was
 * set back, so that time has been told of already. Or -ENOMEM. */
int meter_take(struct meter *meter, const struct rec_sample *sample);
void meter_free(struct meter *meter);

/* ---- series.c ---- */

struct labels {
    char text[METER_LABELS_SIZE];
};

/* An empty value is left out. */
void labels_add(struct labels *labels, const char *name, const char *value);

/* Finds or makes it, ready for this sample. NULL if there is no room. It may move the others. */
struct series *meter_series(struct meter *meter, size_t family, const struct labels *labels,
                            uint64_t job);

/* NULL if it has none and `make` is false, or memory ran out. */
struct dial *series_dial(struct meter *meter, struct series *series, uint64_t id, bool make);

/* Settles the sample's values, and forgets what is gone. */
void meter_settle(struct meter *meter);

/* The lines of the last sample, with its time stamp. Returns about how many bytes. */
size_t meter_write_points(const struct meter *meter, FILE *out);

/* The same with HELP and TYPE and no time stamps; if `stale`, only the time of that sample. */
void meter_write_page(const struct meter *meter, bool stale, FILE *out);

/* ---- memo.c ---- */

/* NULL if memory ran out. */
char *meter_save(const struct meter *meter, size_t *size);

/* Into a meter that has taken nothing, and is left so on failure: -EBADMSG or -ENOMEM. */
int meter_restore(struct meter *meter, const void *data, size_t size);

#endif
