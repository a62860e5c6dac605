/* What jobstats-ship takes from jobstats.conf and its options. See docs/storage.md. */
#ifndef SHIP_CONFIG_H
#define SHIP_CONFIG_H

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "record/record.h"

#define KEEP_FOREVER INT64_MAX

/* From the command line. */
struct ship_options {
    const char *file; /* NULL: $JOBSTATS_CONFIG, else the installed file, which may be missing */
    ARRAY(struct rec_fact) overrides; /* "spool", and keys of [ship] */
};

struct ship_config {
    const char *file; /* as in the options */
    const char *spool;
    const char *to;               /* "" to pack and no more */
    int64_t keep, period, spread; /* seconds */
    const char *textfile, *push;  /* of [prometheus]; "" for none */
    struct arena memory;
};

/* Free it even after a failure. */
int ship_config_load(struct ship_config *config, const struct ship_options *options,
                     struct js_error *error);
void ship_config_free(struct ship_config *config);

/* Vets the overrides alone, so that wrong usage can be told from a bad file. */
int ship_config_check_options(const struct ship_options *options, struct js_error *error);

#endif
