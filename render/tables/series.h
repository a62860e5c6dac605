/* One key of a run over time. */
#ifndef RENDER_TABLES_SERIES_H
#define RENDER_TABLES_SERIES_H

#include "render/format/messages.h"
#include "render/format/table.h"

enum sum_over {
    SUM_NOTHING,
    SUM_DEVICES,
    SUM_HOSTS
};

struct series_request {
    const char *type, *key;
    const char *host, *device; /* NULL for all */
    bool rate;
    enum js_align align;
    enum sum_over sum_over;
};

/* 0 or -errno: -EDOM for the rate of a gauge. */
int series_write(FILE *out, enum format format, struct js_run *run,
                 const struct series_request *request, const struct messages *messages,
                 struct js_error *error);

#endif
