/* Streams a run's hosts through a callback. */
#include "reader/core/archive.h"
#include "reader/input/pool.h"
#include "reader/series/host.h"

struct host_visit {
    struct host_request request;
    js_host_fn *take;
    void *context;
};

/* The tables are made here, in parallel, and not in the callback, where hosts take turns. */
static int prepare(void *context, size_t index, struct loader *loader, void **product,
                   struct js_error *error)
{
    const struct host_visit *visit = context;
    struct js_host *host = NULL;
    int result = host_read(&visit->request, index, loader, &host, error);
    *product = host;
    const struct js_table *table;
    for (size_t i = 0; !result && !host->served && js_host_type(host, i); i++) {
        result = js_host_table(host, js_host_type(host, i), &table, error);
        if (result == -E2BIG) /* only an error for a caller that wants this type */
            result = 0;
    }
    return result;
}

static int deliver(void *context, size_t index, void *product, struct js_error *error)
{
    const struct host_visit *visit = context;
    (void)index;
    return visit->take(visit->context, product, error);
}

static void discard(void *product)
{
    js_host_free(product);
}

int js_run_each_host(struct js_run *run, enum js_align align, const char *type, js_host_fn *take,
                     void *context, struct js_error *error)
{
    return js_run_each_host_key(run, align, type, NULL, take, context, error);
}

int js_run_each_host_key(struct js_run *run, enum js_align align, const char *type, const char *key,
                         js_host_fn *take, void *context, struct js_error *error)
{
    struct host_visit visit = {{run, align, {type, key}, .may_page = false}, take, context};
    struct pool_job job = {run->info.n_hosts, &visit, prepare, deliver, discard, false};
    return pool_run(&job, run->archive->n_threads, error);
}

int js_run_each_host_paged(struct js_run *run, enum js_align align, const char *type,
                           const char *key, js_host_fn *take, void *context, struct js_error *error)
{
    struct host_visit visit = {{run, align, {type, key}, .may_page = true}, take, context};
    struct pool_job job = {run->info.n_hosts, &visit, prepare, deliver, discard, true};
    return pool_run(&job, run->archive->n_threads, error);
}
