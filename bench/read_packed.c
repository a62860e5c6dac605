/* The library's side of packed.py. It prints figures of the fastest of so many rounds.
 *   read-packed whole ARCHIVE JOB ROUNDS    decodes and corrects all samples of the job's hosts
 *   read-packed key ARCHIVE JOB ROUNDS TYPE KEY    reads one key of the job, and then all of it */
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/error.h"
#include "base/text.h"
#include "reader/series/host.h"

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Makes each host's span cover all of its file sections, other jobs' samples included. */
static void widen(struct js_run *run)
{
    for (struct span *span = run->spans; span < run->spans + run->info.n_hosts; span++) {
        span->first = span->files[0].first;
        span->last = span->files[span->n_files - 1].last;
        for (size_t i = 0; i < span->n_files; i++)
            ((struct span_file *)span->files)[i].offset = 0;
    }
}

/* From opening its files to corrected tables in their units, a type at a time as a summary does. */
static int correct_host(struct js_run *run, size_t index, struct loader *loader, size_t *n_values,
                        struct js_error *error)
{
    struct js_host *host = NULL;
    const struct js_table *table;
    int result = host_read(&(struct host_request){run, JS_ALIGN_NONE, .wanted = WANT_ALL}, index,
                           loader, &host, error);
    for (size_t i = 0; !result && js_host_type(host, i); i++) {
        result = js_host_table(host, js_host_type(host, i), &table, error);
        host_drop_table(host, js_host_type(host, i));
    }
    for (size_t i = 0; !result && n_values && i < host->timeline->samples.count; i++)
        *n_values += kept_sample_size(host->timeline->samples.items[i]);
    js_host_free(host);
    return result;
}

static int time_whole(struct js_run *run, long rounds, struct js_error *error)
{
    struct loader loader = {0};
    size_t n_values = 0;
    double best = INFINITY;
    int result = 0;
    widen(run);
    for (long round = 0; round <= rounds && !result; round++) {
        double start = cpu_seconds();
        for (size_t i = 0; i < run->info.n_hosts && !result; i++)
            result = correct_host(run, i, &loader, round ? NULL : &n_values, error);
        best = fmin(best, cpu_seconds() - start);
    }
    loader_free(&loader);
    printf("%.9f %zu\n", best, n_values);
    return result;
}

static int take_nothing(void *context, struct js_host *host, struct js_error *error)
{
    (void)context;
    return js_host_type(host, 0) ? 0 : error_set(error, ENOENT, "a host lacks the type");
}

static int time_key(struct js_run *run, long rounds, const char *type, const char *key,
                    struct js_error *error)
{
    double one = INFINITY, all = INFINITY;
    int result = 0;
    for (long round = 0; round < rounds && !result; round++) {
        double start = cpu_seconds();
        result = js_run_each_host_key(run, JS_ALIGN_LINEAR, type, key, take_nothing, NULL, error);
        double middle = cpu_seconds();
        if (!result)
            result = js_run_each_host(run, JS_ALIGN_LINEAR, NULL, take_nothing, NULL, error);
        one = fmin(one, middle - start);
        all = fmin(all, cpu_seconds() - middle);
    }
    printf("%.9f %.9f\n", one, all);
    return result;
}

int main(int argc, char **argv)
{
    bool whole = argc == 5 && text_equal(argv[1], "whole");
    if (!whole && !(argc == 7 && text_equal(argv[1], "key"))) {
        fputs("usage: read-packed whole|key ARCHIVE JOB ROUNDS [TYPE KEY]\n", stderr);
        return 2;
    }
    /* As the jobstats command does. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);

    struct js_archive *archive = NULL;
    struct js_run *run = NULL;
    struct js_error error;
    long rounds = strtol(argv[4], NULL, 10);
    int result = js_archive_open(argv[2], (const char *[]){"index", "none", "threads", "1", NULL},
                                 &archive, &error);
    double start = cpu_seconds();
    if (!result)
        result = js_archive_find(archive, argv[3], &run, &error);
    printf("%.9f ", cpu_seconds() - start);
    if (!result)
        result = whole ? time_whole(run, rounds, &error)
                       : time_key(run, rounds, argv[5], argv[6], &error);
    if (result < 0)
        fprintf(stderr, "read-packed: %s\n", error.message);
    js_run_unref(run);
    js_archive_unref(archive);
    return result < 0;
}
