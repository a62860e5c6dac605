/* What people type: lists, dates, filters and job names; and requests to the daemon. */
#include <stdlib.h>
#include <string.h>

#include "base/calendar.h"
#include "base/cpulist.h"
#include "base/hostlist.h"
#include "daemon/control/request.h"
#include "reader/runs/task_id.h"
#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

static int count_host(void *context, const char *host, struct js_error *error)
{
    (void)error;
    if (strlen(host) > HOSTLIST_MAX_NAME || strchr(host, '/'))
        abort();
    ++*(int *)context;
    return 0;
}

static void read_lists(const char *text)
{
    int expected = hostlist_count(text, NULL), count = 0;
    if (expected < 1000 && hostlist_expand(text, count_host, &count, NULL) == 0 &&
        count != expected)
        abort();
    struct cpulist cpus = {0};
    cpulist_parse(&cpus, text);
    struct index_range part;
    for (const char *range = task_id_parse(text).range; range && task_range_next(&range, &part);)
        if (part.first < 0 || part.last < part.first || part.step < 1)
            abort();
}

static void read_times(const char *text)
{
    struct moment moment;
    int64_t seconds;
    calendar_parse(text, calendar_order(text), &moment, NULL);
    calendar_parse(text, DATE_MONTH_FIRST, &moment, NULL);
    if (calendar_parse_duration(text, &seconds) && seconds < 0)
        abort();
}

static void ask(const char *text, size_t choice)
{
    static const char *const filters[] = {"where", "since", "until", "user",  "state", "host",
                                          "name",  "sort",  "limit", "array", "arrays"};
    static struct js_archive *archive;
    if (!archive) {
        ask_write_job();
        if (!(archive = ask_open(fuzz_folder(), NULL, NULL)))
            abort();
    }
    ask_about_runs(archive, (const char *[]){filters[choice % COUNT_OF(filters)], text, NULL});
    struct js_run *run;
    if (js_archive_find(archive, text, &run, NULL) == 0)
        js_run_unref(run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct request request = {0};
    struct js_error error;
    char *packet = fuzz_copy(data, size);
    request_decode(&request, packet, size, &error);
    free(packet);
    if (!size)
        return 0;
    char *text = fuzz_copy(data + 1, size - 1);
    read_lists(text);
    read_times(text);
    ask(text, data[0] & 15);
    free(text);
    return 0;
}
