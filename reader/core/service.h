/* What a handle on unix:PATH does in place of reading files. reader/api/service_*.c has the code.
 * It fills the same objects as reading would, so most getters need not know. */
#ifndef READER_CORE_SERVICE_H
#define READER_CORE_SERVICE_H

#include "jobstats.h"

struct host_request;
struct served_run;

struct service_calls {
    int (*summarize)(struct js_run *run, const char *kind, struct js_summary **summary,
                     struct js_error *error);
    int (*history)(struct js_run *run, struct js_history **history, struct js_error *error);
    int (*times)(struct js_run *run, enum js_align align, int64_t **times, size_t *count,
                 struct js_error *error);
    int (*read_host)(struct js_host *host, size_t index, const struct host_request *request,
                     struct js_error *error);
    int (*read_table)(struct js_host *host, size_t type, struct js_error *error);
    int (*host_metric)(struct js_host *host, size_t metric, double *values, struct js_error *error);
    int (*core_usage)(struct js_host *host, size_t index, const char **name, double *values,
                      struct js_error *error);
    void (*release)(struct served_run *served);
};

#endif
