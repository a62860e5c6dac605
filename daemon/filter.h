/* Which devices a source records, by PCRE2 patterns. A zeroed filter lets all through. */
#ifndef DAEMON_FILTER_H
#define DAEMON_FILTER_H

#include "base/error.h"
#include "base/names.h"

struct filter {
    struct pattern *include, *exclude;
    struct names seen; /* so that each device is matched once */
    ARRAY(bool) verdicts;
};

/* Either pattern may be NULL or empty. Free it even after a failure. */
int filter_init(struct filter *filter, const char *include, const char *exclude,
                struct js_error *error);
void filter_free(struct filter *filter);

bool filter_passes(struct filter *filter, const char *device);

#endif
