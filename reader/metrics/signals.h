/* Reads signals from a host's tables. */
#ifndef READER_METRICS_SIGNALS_H
#define READER_METRICS_SIGNALS_H

#include "reader/metrics/definitions.h"
#include "reader/series/host.h"

/* A signal on one host. A zeroed one is unknown. */
struct signal_reading {
    bool known, shared;
    enum js_bound bound;
    unsigned rank;         /* of the recipe that settled it, from 1; 0 if none has */
    double total, seconds; /* of counters; NaN for gauges */
    double peak;           /* of gauges; NaN for counters */
    const char *note;      /* why it is unknown or not exact, or NULL */
};

/* Whether a recipe of any signal could use the type. */
bool signals_use_type(const struct definitions *definitions, const char *type);

/* Updates the reading if the table gives it by a better recipe. 0 or -ENOMEM. */
int signal_offer_table(const struct signal *signal, const struct js_table *table,
                       struct signal_reading *reading);

/* Why a signal is unknown after all tables. It may be borrowed from the host. */
const char *signal_why_unknown(const struct signal *signal, const struct js_host *host,
                               const struct signal_reading *reading);

#endif
