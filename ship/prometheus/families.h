/* The metrics that schemas/prometheus defines. See docs/dashboards.md. */
#ifndef SHIP_PROMETHEUS_FAMILIES_H
#define SHIP_PROMETHEUS_FAMILIES_H

#include "record/catalog.h"

#define TERM_DEVICES "@devices" /* 1 for each device */

struct term {
    const char *key;
    double weight;
    bool optional;
};

/* One way to get a metric. */
struct origin {
    const char *type;
    const struct term *terms;
    size_t n_terms;
};

enum builtin {
    BUILTIN_NONE,
    BUILTIN_TIME,
    BUILTIN_CORRECTIONS,
    BUILTIN_LEFT_OUT,
    BUILTIN_INFO
};

struct family {
    const char *name, *help;
    bool is_counter, per_job, all_devices, disabled;
    const char *device_label, *key_label, *except, *facts; /* each may be NULL */
    enum builtin builtin;
    ARRAY(struct origin) origins; /* best first */
    bool origins_are_earlier;     /* while loading: they are from another section */
};

struct families {
    ARRAY(struct family) list;
    struct catalog types;
    struct arena memory;
};

/* Fills zeroed families. Free them even after a failure. */
int families_load(struct families *families, const char *config_dir, struct js_error *error);
void families_free(struct families *families);

/* Its index, or -1. */
int families_find(const struct families *families, const char *name);

#endif
