/* Prints the mean rate of one counter on each host of a job, added up over the host's devices.
 *
 *     cc mean_rate.c -o mean_rate $(pkg-config --cflags --libs jobstats)
 *     ./mean_rate ARCHIVE JOB cpu user
 */
#include <stdio.h>

#include <jobstats.h>

struct counter {
    const char *type, *key;
};

static int print_host(void *context, struct js_host *host, struct js_error *error)
{
    const struct counter *counter = context;
    const struct js_table *table;
    int result = js_host_table(host, counter->type, &table, error);
    int key = result < 0 ? result : js_table_find_key(table, counter->key, error);
    if (key < 0)
        return key;

    double rate = 0;
    bool known = false, exact = true;
    const struct js_series *series;
    for (size_t device = 0; (series = js_table_series(table, device, (size_t)key)); device++) {
        if (series->seconds <= 0)
            continue;
        rate += (double)series->total / series->seconds;
        known = true;
        exact = exact && series->bound == JS_EXACT;
    }
    const struct js_key *about = js_table_key(table, (size_t)key);
    const char *name = js_host_get_info(host)->name;
    if (known && about->kind == JS_COUNTER)
        printf("%s %g %s/s%s\n", name, rate, about->unit, exact ? "" : " (not exact)");
    else
        printf("%s unknown\n", name);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: mean_rate ARCHIVE JOB TYPE KEY\n", stderr);
        return 2;
    }
    struct counter counter = {argv[3], argv[4]};
    struct js_archive *archive = NULL;
    struct js_run *run = NULL;
    struct js_error error;
    bool failed =
        js_archive_open(argv[1], NULL, &archive, &error) < 0 ||
        js_archive_find(archive, argv[2], &run, &error) < 0 ||
        js_run_each_host(run, JS_ALIGN_NONE, counter.type, print_host, &counter, &error) < 0;
    if (failed)
        fprintf(stderr, "mean_rate: %s\n", error.message);
    js_run_unref(run);
    js_archive_unref(archive);
    return failed;
}
