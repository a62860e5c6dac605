/* Reads signals from a host's tables. A gauge counts as the rate of something: its total is its
 * level times seconds. */
#ifndef READER_METRICS_SIGNALS_H
#define READER_METRICS_SIGNALS_H

#include "reader/metrics/definitions.h"
#include "reader/series/host.h"

/* A signal over some length of time. */
struct signal_part {
    double total, seconds; /* the second is the time that the first is known for */
    double peak;           /* the highest level, or rate between two samples */
    double device_spread;  /* standard deviation over mean */
};

/* A signal on one host. A zeroed one is unknown. */
struct signal_reading {
    bool known, shared;
    bool per_cpu, is_gauge;
    enum js_bound bound;
    unsigned rank; /* of the recipe that settled it, from 1; 0 if none has */
    unsigned n_devices, n_idle_devices;
    const char *note; /* why it is unknown or not exact, or NULL */
    double time_spread;
    struct signal_part whole;
    struct signal_part *intervals; /* of the grid, if it is known; free it */
};

struct grid {
    const int64_t *times;
    size_t n_intervals;
};

/* Whether one of the signal's recipes could use the type. */
bool signal_uses_type(const struct signal *signal, const char *type);

/* Updates the reading if the table gives it by a better recipe. `interval` is the sampler's.
 * False if memory ran out. */
bool signal_offer_table(const struct signal *signal, const struct js_table *table, int64_t interval,
                        struct grid grid, struct signal_reading *reading);

/* Why a signal is unknown after all tables. It may be borrowed from the host. */
const char *signal_why_unknown(const struct signal *signal, const struct js_host *host,
                               const struct signal_reading *reading);

/* Writes one device's rates, between the table's times. 1, 0 if the recipe does not fit the
 * table, or -ENOMEM. */
int recipe_device_rates(const struct recipe *recipe, const struct js_table *table, size_t device,
                        double *rates);

/* Standard deviation over mean, from sums of weights, values and squares. 0 if all are 0. */
double spread_of(double count, double sum, double squares);

#endif
