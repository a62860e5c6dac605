#include "tests/fuzz/ask.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

enum {
    RUNS_READ = 2,
    MOST_TIMES = 2000 /* a longer job is only slower */
};

struct js_archive *ask_open(const char *path, const char *name, const char *value)
{
    const char *const options[] = {"threads", "1", "index", "none", name, value, NULL};
    struct js_archive *archive;
    return js_archive_open(path, options, &archive, NULL) < 0 ? NULL : archive;
}

static void check_counter(const struct js_table *table, size_t device, size_t key)
{
    const struct js_series *series = js_table_series(table, device, key);
    size_t n_times = js_table_get_info(table)->n_times;
    uint64_t highest = 0;
    for (size_t i = 0; i < n_times; i++) {
        if (series->states[i] == JS_ABSENT)
            continue;
        if (series->states[i] > JS_PRESENT_AFTER_UNKNOWN || series->values[i] < highest)
            abort();
        highest = series->values[i];
    }
    double *rates = calloc(n_times + 1, sizeof *rates);
    if (rates && js_table_rates(table, device, key, rates, NULL) == 0)
        for (size_t i = 0; i + 1 < n_times; i++)
            if (rates[i] < 0)
                abort();
    free(rates);
}

static int check_host(void *context, struct js_host *host, struct js_error *error)
{
    (void)context;
    const struct js_table *table;
    for (size_t i = 0; js_host_type(host, i); i++) {
        if (js_host_table(host, js_host_type(host, i), &table, error) < 0)
            continue;
        for (size_t key = 0; js_table_key(table, key); key++)
            for (size_t device = 0; js_table_device(table, device); device++)
                if (js_table_key(table, key)->kind == JS_COUNTER)
                    check_counter(table, device, key);
    }
    return 0;
}

/* No file changes under these tests, so the library must never say that one did. */
static void check_result(int result)
{
    if (result == -ESTALE)
        abort();
}

static void read_run(struct js_archive *archive, struct js_run *run)
{
    const struct js_run_info *info = js_run_get_info(run);
    bool is_long = info->interval && (info->end - info->start) / info->interval > MOST_TIMES;
    for (enum js_align align = is_long; align <= JS_ALIGN_NONE; align++)
        check_result(js_run_each_host(run, align, NULL, check_host, NULL, NULL));

    struct js_run *found = NULL;
    struct js_summary *summary = NULL;
    if (js_archive_find(archive, info->job, &found, NULL) == 0)
        check_result(js_run_summarize(found, &summary, NULL));
    js_summary_free(summary);
    js_run_unref(found);
}

void ask_about_runs(struct js_archive *archive, const char *const *filter)
{
    struct js_list *list;
    if (js_archive_list(archive, filter, &list, NULL) < 0)
        return;
    struct js_run *run;
    for (int n = 0; js_list_next(list, &run, NULL) == 1; n++) {
        if (n < RUNS_READ)
            read_run(archive, run);
        js_run_unref(run);
    }
    js_list_free(list);
}

void ask_write_job(void)
{
    static const char text[] =
        "$tacc_stats 1.0.5\n$hostname n1\n"
        "!cpu user,E,U=cs nice,E,U=cs system,E,U=cs idle,E,U=cs\n"
        "!mem MemTotal,U=KB MemUsed,U=KB FilePages,U=KB Slab,U=KB\n"
        "!pmc CTL0,C CTR0,E,W=48\n"
        "\n1700000400 1\n%begin 1\ncpu 0 0 0 0 0\nmem 0 900 100 1 1\npmc 0 4424144 5\n"
        "\n1700001000 1\ncpu 0 50000 0 0 10000\nmem 0 900 500 1 1\npmc 0 4424144 70\n"
        "\n1700001600 1\n%end 1\ncpu 0 50100 0 0 69900\nmem 0 900 800 1 1\npmc 0 4424144 2\n";
    fuzz_write("archive/n1/1700000400", text, strlen(text));
}
