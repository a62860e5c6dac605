/* Usage: helper-dump ARCHIVE JOB. Prints every series, aligned to the nearest sample, as CSV. */
#include <inttypes.h>
#include <stdio.h>

#include "jobstats.h"

static void print_series(const char *host, const struct js_table *table, size_t device, size_t key)
{
    const struct js_table_info *info = js_table_get_info(table);
    const struct js_series *series = js_table_series(table, device, key);
    printf("%s,%s,%s,%s", host, info->type, js_table_device(table, device),
           js_table_key(table, key)->name);
    for (size_t row = 0; row < info->n_times; row++)
        if (series->states[row] == JS_ABSENT)
            putchar(',');
        else
            printf(",%" PRIu64, series->values[row]);
    putchar('\n');
}

static int print_host(void *context, struct js_host *host, struct js_error *error)
{
    (void)context;
    for (size_t i = 0; js_host_type(host, i); i++) {
        const struct js_table *table;
        int result = js_host_table(host, js_host_type(host, i), &table, error);
        if (result < 0)
            return result;
        for (size_t device = 0; js_table_device(table, device); device++)
            for (size_t key = 0; js_table_key(table, key); key++)
                print_series(js_host_get_info(host)->name, table, device, key);
    }
    return 0;
}

int main(int argc, char **argv)
{
    struct js_archive *archive = NULL;
    struct js_run *run = NULL;
    struct js_error error = {.message = "usage: helper-dump ARCHIVE JOB"};
    bool good = argc == 3 && js_archive_open(argv[1], NULL, &archive, &error) == 0 &&
                js_archive_find(archive, argv[2], &run, &error) == 0 &&
                js_run_each_host(run, JS_ALIGN_NEAREST, NULL, print_host, NULL, &error) == 0;
    if (!good)
        fprintf(stderr, "%s\n", error.message);
    js_run_unref(run);
    js_archive_unref(archive);
    return !good;
}
