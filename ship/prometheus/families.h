/* The metrics that schemas/prometheus defines. See docs/dashboards.md. */
#ifndef SHIP_PROMETHEUS_FAMILIES_H
#define SHIP_PROMETHEUS_FAMILIES_H

#include "record/recipe.h"

#define TERM_DEVICES "@devices" /* a key that is 1 on each device */

enum builtin {
    BUILTIN_NONE,
    BUILTIN_TIME,
    BUILTIN_CORRECTIONS,
    BUILTIN_LEFT_OUT,
    BUILTIN_INFO
};

struct family {
    const char *name, *help;
    bool is_counter, per_job, all_devices, all_recipes, disabled;
    const char *device_label, *key_label, *facts; /* each may be NULL */
    enum builtin builtin;
    ARRAY(struct recipe) recipes; /* best first */

    /* While loading. */
    bool recipes_are_earlier; /* they are from another section, so the next one replaces them */
    const char *not_devices;  /* for recipes that list no devices, or NULL */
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
