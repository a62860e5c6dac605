/* Which devices a source records, by PCRE2 patterns. A zeroed filter lets all through. */
#ifndef DAEMON_SOURCE_API_FILTER_H
#define DAEMON_SOURCE_API_FILTER_H

#include "base/error.h"
#include "base/names.h"

struct device_filter {
    struct pattern *include, *exclude;
    struct names seen; /* so that each device is matched once */
    ARRAY(bool) passes_by_device;
};

/* Either pattern may be NULL or empty. Free it even after a failure. */
int device_filter_init(struct device_filter *filter, const char *include, const char *exclude,
                       struct js_error *error);
void device_filter_free(struct device_filter *filter);

bool device_filter_passes(struct device_filter *filter, const char *device);

#endif
