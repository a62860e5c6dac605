#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "render/format/table.h"

enum sum_over {
    SUM_NOTHING,
    SUM_DEVICES,
    SUM_HOSTS
};

struct request {
    const char *type, *key, *device;
    bool rate;
    enum js_align align;
    enum sum_over sum_over;

    struct table table;
    struct js_sum *sum;
    size_t n_series, n_bounded[JS_ESTIMATE + 1], n_hosts_without, n_partial_sums;
    uint32_t corrections;
    bool shared;
    struct js_error lack; /* why the first host without the series has none */
};

static void add_row(struct request *request, int64_t time, const char *host, const char *device,
                    struct cell value)
{
    table_add(&request->table,
              (struct cell[]){cell_time(time), cell_text(host), cell_text(device), value});
}

static int print_series(struct request *request, const char *host, const struct js_table *table,
                        size_t device, size_t key, struct js_error *error)
{
    const struct js_table_info *info = js_table_get_info(table);
    const struct js_series *series = js_table_series(table, device, key);
    const char *name = js_table_device(table, device);
    if (!request->rate) {
        for (size_t row = 0; row < info->n_times; row++)
            add_row(request, info->times[row], host, name,
                    series->states[row] == JS_ABSENT ? cell_text(NULL)
                                                     : cell_count(series->values[row]));
        return 0;
    }
    double *rates = calloc(info->n_times, sizeof *rates);
    int result = rates ? js_table_rates(table, device, key, rates, error) : error_no_memory(error);
    for (size_t row = 0; !result && row + 1 < info->n_times; row++)
        add_row(request, info->times[row], host, name, cell_number(rates[row]));
    free(rates);
    return result;
}

static void print_sum(struct request *request, const char *host)
{
    const struct js_sum_info *sum = js_sum_get_info(request->sum);
    for (size_t row = 0; row + request->rate < sum->n_times; row++) {
        struct cell value = request->rate         ? cell_number(sum->rates[row])
                            : sum->n_present[row] ? cell_count(sum->values[row])
                                                  : cell_text(NULL);
        request->n_partial_sums += sum->n_present[row] && sum->n_present[row] < sum->n_series;
        add_row(request, sum->times[row], host, "sum", value);
    }
    js_sum_free(request->sum);
    request->sum = NULL;
}

static int take_series(struct request *request, const char *host, const struct js_table *table,
                       size_t device, size_t key, struct js_error *error)
{
    const struct js_series *series = js_table_series(table, device, key);
    js_table_release_pages(table);
    request->n_series++;
    request->n_bounded[series->bound]++;
    request->corrections |= series->corrections;
    request->shared |= js_table_get_info(table)->shared;
    if (!request->sum_over)
        return print_series(request, host, table, device, key, error);
    int result = request->sum ? 0 : js_sum_new(&request->sum, error);
    return result < 0 || !series->has_values ? result
                                             : js_sum_add(request->sum, table, device, key, error);
}

/* Gives the key's index, and the range of devices. */
static int locate(const struct request *request, struct js_host *host,
                  const struct js_table **table, size_t *first, size_t *end, struct js_error *error)
{
    int result = js_host_table(host, request->type, table, error);
    if (result < 0)
        return result;
    int key = js_table_find_key(*table, request->key, error);
    const char *why = key < 0 ? js_host_why_missing(host, request->type, request->key) : NULL;
    if (why)
        error_format(error, ENOENT, "%s (%s)", error->message, why);
    int device =
        key >= 0 && request->device ? js_table_find_device(*table, request->device, error) : 0;
    *first = (size_t)device;
    *end = request->device ? *first + 1 : js_table_get_info(*table)->n_devices;
    return device < 0 ? device : key;
}

static int take_host(void *context, struct js_host *host, struct js_error *error)
{
    struct request *request = context;
    const char *name = js_host_get_info(host)->name;
    for (size_t i = 0; js_host_problem(host, i); i++)
        cli_warn_problem(js_host_problem(host, i));
    const struct js_table *table;
    size_t device, end;
    int key = locate(request, host, &table, &device, &end, error);
    if (key == -ENOENT && !request->n_hosts_without++)
        request->lack = *error;
    if (key < 0)
        return key == -ENOENT ? 0 : key;
    if (request->rate && js_table_key(table, (size_t)key)->kind != JS_COUNTER)
        return error_set(error, EDOM, "%s %s is a gauge, and has no rate", request->type,
                         request->key);
    int result = 0;
    for (; device < end && !result; device++)
        result = take_series(request, name, table, device, (size_t)key, error);
    if (!result && request->sum && request->sum_over == SUM_DEVICES)
        print_sum(request, name);
    return result;
}

static int take_one_host(struct request *request, struct js_run *run, size_t index,
                         struct js_error *error)
{
    struct js_host *host = NULL;
    int result =
        js_host_read_paged(run, index, request->align, request->type, request->key, &host, error);
    if (!result)
        result = take_host(request, host, error);
    js_host_free(host);
    return result;
}

static int take_hosts(struct request *request, struct js_run *run, const char *host,
                      struct js_error *error)
{
    int index = host ? js_run_find_host(run, host, error) : 0;
    if (index < 0)
        return index;
    int result = host ? take_one_host(request, run, (size_t)index, error)
                      : js_run_each_host_paged(run, request->align, request->type, request->key,
                                               take_host, request, error);
    if (result < 0 || request->n_series || !request->n_hosts_without)
        return result;
    /* Only a host read with all its types and keys can name the nearest ones. */
    struct js_host *whole = NULL;
    const struct js_table *table;
    size_t first, end;
    *error = request->lack;
    if (js_host_read_paged(run, (size_t)index, JS_ALIGN_NONE, NULL, NULL, &whole, NULL) == 0)
        locate(request, whole, &table, &first, &end, error);
    js_host_free(whole);
    return -ENOENT;
}

static void warn_of_quality(const struct request *request)
{
    static const char *const bounds[] = {[JS_LOWER_BOUND] = "a lower bound",
                                         [JS_UPPER_BOUND] = "an upper bound",
                                         [JS_ESTIMATE] = "an estimate"};
    char corrections[512] = "";
    for (enum js_correction kind = 0; js_correction_name(kind); kind++) {
        size_t used = strlen(corrections);
        if (request->corrections >> kind & 1)
            snprintf(corrections + used, sizeof corrections - used, "%s%s", used ? ", " : "",
                     js_correction_name(kind));
    }
    if (request->corrections & ~(1U << JS_WRAP))
        cli_warn("corrections were made: %s", corrections);
    for (enum js_bound bound = JS_LOWER_BOUND; bound <= JS_ESTIMATE; bound++)
        if (request->n_bounded[bound])
            cli_warn("the total is %s in %zu of %zu series", bounds[bound],
                     request->n_bounded[bound], request->n_series);
    if (request->n_hosts_without)
        cli_warn("hosts left out: %zu; %s", request->n_hosts_without, request->lack.message);
    if (request->n_partial_sums)
        cli_warn("%zu sums lack some of their parts", request->n_partial_sums);
    if (request->shared)
        cli_warn("%s is of the whole node, which was shared with other jobs", request->type);
}

static int print_request(const struct invocation *invocation, struct request *request,
                         struct js_run *run)
{
    static const char *const columns[] = {"time", "host", "device", "value", NULL};
    struct js_error error;
    for (size_t i = 0; js_run_problem(run, i); i++)
        cli_warn_problem(js_run_problem(run, i));
    if (!js_run_get_info(run)->n_hosts)
        return cli_fail("job %s is in accounting, but has no samples", js_run_get_info(run)->job);
    request->table = table_start(stdout, invocation->format, columns);
    int result = take_hosts(request, run, cli_option(invocation, "host"), &error);
    if (!result && request->sum)
        print_sum(request, "sum");
    js_sum_free(request->sum);
    if (result < 0) {
        table_abandon(&request->table);
        return result == -EDOM ? cli_fail_usage(invocation, "%s", error.message)
                               : cli_fail("%s", error.message);
    }
    table_finish(&request->table);
    warn_of_quality(request);
    return EXIT_SUCCESS;
}

static int series(const struct invocation *invocation)
{
    int align =
        cli_choice(invocation, "align", (const char *const[]){"linear", "nearest", "none", NULL});
    int sum_over =
        cli_choice(invocation, "sum", (const char *const[]){"none", "devices", "hosts", NULL});
    if (align < 0 || sum_over < 0)
        return EXIT_USAGE;
    if (sum_over == SUM_HOSTS && align == JS_ALIGN_NONE)
        return cli_fail_usage(invocation, "hosts can only be summed if they are aligned");
    struct request request = {.type = invocation->arguments[1],
                              .key = invocation->arguments[2],
                              .device = cli_option(invocation, "device"),
                              .rate = cli_option(invocation, "rate"),
                              .align = (enum js_align)align,
                              .sum_over = (enum sum_over)sum_over};
    struct js_run *run = NULL;
    int status = cli_open_run(invocation, invocation->arguments[0], &run);
    if (!status)
        status = print_request(invocation, &request, run);
    js_run_unref(run);
    return status;
}

static const struct option_spec options[] = {
    {"host", 0, "HOST", "only this host"},
    {"device", 0, "DEVICE", "only this device"},
    {"rate", 0, NULL, "per second, over the interval that starts at each time"},
    {"align", 0, "linear|nearest|none", "how hosts get their times (default: linear)"},
    {"sum", 0, "devices|hosts", "add up each host's devices, or all devices of all hosts"},
    {0},
};

const struct command series_command = {
    .name = "series",
    .arguments = "JOB TYPE KEY",
    .summary = "Print one key of a job over time, corrected and aligned",
    .example = "jobstats series 1835740 cpu user --rate --sum devices",
    .page = "correction.md",
    .options = options,
    .fewest_arguments = 3,
    .most_arguments = 3,
    .run = series,
};
