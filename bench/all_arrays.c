/* The C side of python_cost.py: opens an archive, and takes every array of a job. Prints the CPU
 * seconds of the fastest round, and how many arrays there were.
 *   all-arrays ARCHIVE JOB ROUNDS */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "jobstats.h"

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int take_arrays(struct js_host *host, size_t *n_arrays, struct js_error *error)
{
    const struct js_table *table;
    for (size_t i = 0; js_host_type(host, i); i++) {
        if (js_host_table(host, js_host_type(host, i), &table, error) < 0)
            return -error->code;
        for (size_t device = 0; js_table_series(table, device, 0); device++)
            ++*n_arrays;
    }
    return 0;
}

static int read_job(const char *path, const char *job, size_t *n_arrays, struct js_error *error)
{
    struct js_archive *archive = NULL;
    struct js_run *run = NULL;
    int result = js_archive_open(path, NULL, &archive, error);
    if (!result)
        result = js_archive_find(archive, job, &run, error);
    for (size_t i = 0; !result && js_run_host(run, i); i++) {
        struct js_host *host = NULL;
        result = js_host_read(run, i, JS_ALIGN_LINEAR, NULL, &host, error);
        if (!result)
            result = take_arrays(host, n_arrays, error);
        js_host_free(host);
    }
    js_run_unref(run);
    js_archive_unref(archive);
    return result;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: all-arrays ARCHIVE JOB ROUNDS\n", stderr);
        return 2;
    }
    double best = INFINITY;
    size_t n_arrays = 0;
    for (long round = strtol(argv[3], NULL, 10); round > 0; round--) {
        struct js_error error;
        double start = cpu_seconds();
        n_arrays = 0;
        if (read_job(argv[1], argv[2], &n_arrays, &error) < 0) {
            fprintf(stderr, "all-arrays: %s\n", error.message);
            return 1;
        }
        double spent = cpu_seconds() - start;
        best = spent < best ? spent : best;
    }
    printf("%.9f %zu\n", best, n_arrays);
    return 0;
}
