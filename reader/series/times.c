/* The times that a run's hosts share. */
#include "reader/series/times.h"

#include <stdlib.h>

#include "reader/core/archive.h"
#include "reader/input/pool.h"
#include "reader/series/host.h"

enum {
    MOST_TIMES = 1 << 24
};

struct host_count {
    size_t host, n_times;
};

struct time_counting {
    struct js_run *run;
    struct host_count *counts;
};

static int read_own_times(struct js_run *run, size_t host, struct loader *loader, int64_t **times,
                          size_t *count, struct js_error *error)
{
    struct timeline *timeline = NULL;
    struct host_request request = {run, .wanted = {"", NULL}};
    int result = host_read_timeline(&request, host, loader, &timeline, error);
    if (!result && !(*times = calloc(timeline->n_rows, sizeof **times)))
        result = error_no_memory(error);
    if (!result)
        *count = timeline_distinct_times(timeline, *times);
    timeline_free(timeline);
    return result;
}

static int count_times(void *context, size_t host, struct loader *loader, void **product,
                       struct js_error *error)
{
    const struct time_counting *counting = context;
    int64_t *times = NULL;
    (void)product;
    counting->counts[host].host = host;
    int result =
        read_own_times(counting->run, host, loader, &times, &counting->counts[host].n_times, error);
    free(times);
    return result;
}

static int by_count(const void *left, const void *right)
{
    const struct host_count *a = left, *b = right;
    return a->n_times != b->n_times ? ORDER(a->n_times, b->n_times) : ORDER(a->host, b->host);
}

static int find_median_host(struct js_run *run, size_t *host, struct js_error *error)
{
    size_t n_hosts = run->info.n_hosts;
    struct time_counting counting = {run, calloc(n_hosts, sizeof *counting.counts)};
    if (!counting.counts)
        return error_no_memory(error);
    struct pool_job job = {.n_tasks = n_hosts, .context = &counting, .work = count_times};
    int result = pool_run(&job, run->archive->n_threads, error);
    array_sort(counting.counts, n_hosts, sizeof *counting.counts, by_count);
    *host = counting.counts[n_hosts / 2].host;
    free(counting.counts);
    return result;
}

int linear_times(const struct js_run_info *run, int64_t **times, size_t *count,
                 struct js_error *error)
{
    int64_t interval = run->interval;
    int64_t most = (interval ? (run->end - run->start) / interval : 0) + 3;
    if (most > MOST_TIMES)
        return error_set(error, E2BIG, "job %s would have over %d times; leave it unaligned",
                         run->job, MOST_TIMES);
    int64_t *grid = *times = calloc((size_t)most, sizeof *grid);
    if (!grid)
        return error_no_memory(error);
    grid[0] = run->start;
    *count = 1;
    if (interval && run->end - run->start >= interval) {
        int64_t margin = (interval + 1) / 2;
        int64_t first = (run->start + margin - 1) / interval + 1,
                last = (run->end - margin) / interval;
        for (int64_t multiple = first; multiple <= last; multiple++)
            grid[(*count)++] = multiple * interval;
    }
    if (run->end > run->start)
        grid[(*count)++] = run->end;
    return 0;
}

static int make_times(struct js_run *run, enum js_align align, int64_t **times, size_t *count,
                      struct js_error *error)
{
    size_t host = 0;
    if (run->archive->service)
        return run->archive->service->times(run, align, times, count, error);
    if (run->info.n_hosts > 1 && align == JS_ALIGN_LINEAR)
        return linear_times(&run->info, times, count, error);
    int result = run->info.n_hosts > 1 ? find_median_host(run, &host, error) : 0;
    struct loader loader = {0};
    if (!result)
        result = read_own_times(run, host, &loader, times, count, error);
    loader_free(&loader);
    return result;
}

int js_run_times(struct js_run *run, enum js_align align, const int64_t **times, size_t *n_times,
                 struct js_error *error)
{
    if (align != JS_ALIGN_LINEAR && align != JS_ALIGN_NEAREST)
        return error_set(error, EINVAL, "hosts share times only under linear or nearest alignment");
    if (run_require_samples(run, error) < 0)
        return -ENODATA;
    if (!run->info.n_hosts)
        return error_set(error, ENOENT, "job %s has no samples", run->info.job);
    int result = 0;
    pthread_mutex_lock(&run->times_lock);
    if (!run->times[align].items)
        result = make_times(run, align, &run->times[align].items, &run->times[align].count, error);
    *times = run->times[align].items;
    *n_times = run->times[align].count;
    pthread_mutex_unlock(&run->times_lock);
    return result;
}
