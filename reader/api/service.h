/* A handle on unix:PATH, which asks jobstats-serve. service_answer.c is the other end. */
#ifndef READER_API_SERVICE_H
#define READER_API_SERVICE_H

#include "reader/api/service_wire.h"
#include "reader/core/archive.h"

#define SERVICE_PREFIX "unix:"

/* ---- service_request.c ---- */

/* A request's query, as it is being written. A zeroed one is empty. */
struct service_query {
    struct bytes text;
    bool out_of_memory;
};

/* A NULL value adds nothing. */
void service_add(struct service_query *query, const char *name, const char *value);
void service_add_number(struct service_query *query, const char *name, int64_t value);

/* Sends the query, and frees it. On success, end the reading with service_done. */
int service_ask(const struct js_archive *archive, const char *call, struct service_query *query,
                struct arena *memory, struct wire_reader *in, struct js_error *error);
int service_done(struct wire_reader *in, struct js_error *error);

/* ---- service_client.c ---- */

/* Makes the handle one on the service, whose types, metrics and rules it takes. */
int service_open(struct js_archive *archive, const char *path, struct js_error *error);

int service_find(struct js_archive *archive, const char *job, const char *since, const char *until,
                 struct js_run **run, struct js_error *error);

/* Afterwards, in->reply is the caller's to release. */
int service_list(struct js_archive *archive, const char *const *filter, struct problems *problems,
                 struct wire_reader *in, struct js_error *error);
int service_list_next(struct js_archive *archive, struct wire_reader *in, struct js_run **run,
                      struct js_error *error);

/* A query that names the run, and says how far it reached when it was found. */
struct service_query service_query_of(const struct js_run *run);

/* As service_ask, with a filter's names and values too. */
int service_ask_for(struct js_archive *archive, const char *call, struct service_query query,
                    const char *const *filter, struct arena *memory, struct wire_reader *in,
                    struct js_error *error);

/* ---- service_tables.c ---- */

int service_usage(struct js_archive *archive, const char *const *filter, const char *by,
                  struct js_usage **usage, struct js_error *error);
int service_nodes(struct js_archive *archive, const char *const *options, struct js_nodes **nodes,
                  struct js_error *error);
int service_compare(struct js_run *run, struct js_comparison **comparison, struct js_error *error);

/* ---- service_host.c ---- */

int service_times(struct js_run *run, enum js_align align, int64_t **times, size_t *count,
                  struct js_error *error);
int service_read_host(struct js_host *host, size_t index, const struct host_request *request,
                      struct js_error *error);
int service_read_table(struct js_host *host, size_t type, struct js_error *error);
int service_host_metric(struct js_host *host, size_t metric, double *values,
                        struct js_error *error);
int service_core_usage(struct js_host *host, size_t index, const char **name, double *values,
                       struct js_error *error);

#endif
