#include "render/tables/series.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "render/job/array.h"
#include "render/job/steps.h"

struct series_writer {
    struct series_request asked;
    const struct messages *messages;

    struct table table;
    struct js_sum *sum;
    size_t n_series, n_bounded[JS_ESTIMATE + 1], n_hosts_without, n_partial_sums;
    uint32_t corrections;
    bool shared, is_of_step;
    struct js_error lack; /* why the first host without the series has none */
};

static void add_row(struct series_writer *writer, int64_t time, const char *host,
                    const char *device, struct cell value)
{
    table_add(&writer->table,
              (struct cell[]){cell_time(time), cell_text(host), cell_text(device), value});
}

static int add_series(struct series_writer *writer, const char *host, const struct js_table *table,
                      size_t device, size_t key, struct js_error *error)
{
    const struct js_table_info *info = js_table_get_info(table);
    const struct js_series *series = js_table_series(table, device, key);
    const char *name = js_table_device(table, device);
    if (!writer->asked.rate) {
        for (size_t row = 0; row < info->n_times; row++)
            add_row(writer, info->times[row], host, name,
                    series->states[row] == JS_ABSENT ? cell_text(NULL)
                                                     : cell_count(series->values[row]));
        return 0;
    }
    double *rates = calloc(info->n_times, sizeof *rates);
    int result = rates ? js_table_rates(table, device, key, rates, error) : error_no_memory(error);
    for (size_t row = 0; !result && row + 1 < info->n_times; row++)
        add_row(writer, info->times[row], host, name, cell_number(rates[row]));
    free(rates);
    return result;
}

static void add_sum(struct series_writer *writer, const char *host)
{
    const struct js_sum_info *sum = js_sum_get_info(writer->sum);
    for (size_t row = 0; row + writer->asked.rate < sum->n_times; row++) {
        struct cell value = writer->asked.rate    ? cell_number(sum->rates[row])
                            : sum->n_present[row] ? cell_count(sum->values[row])
                                                  : cell_text(NULL);
        writer->n_partial_sums += sum->n_present[row] && sum->n_present[row] < sum->n_series;
        add_row(writer, sum->times[row], host, "sum", value);
    }
    js_sum_free(writer->sum);
    writer->sum = NULL;
}

static int take_series(struct series_writer *writer, const char *host, const struct js_table *table,
                       size_t device, size_t key, struct js_error *error)
{
    const struct js_series *series = js_table_series(table, device, key);
    js_table_release_pages(table);
    writer->n_series++;
    writer->n_bounded[series->bound]++;
    writer->corrections |= series->corrections;
    writer->shared |= js_table_get_info(table)->shared;
    if (!writer->asked.sum_over)
        return add_series(writer, host, table, device, key, error);
    int result = writer->sum ? 0 : js_sum_new(&writer->sum, error);
    return result < 0 || !series->has_values ? result
                                             : js_sum_add(writer->sum, table, device, key, error);
}

/* Gives the key's index, and the range of devices. */
static int locate(const struct series_writer *writer, struct js_host *host,
                  const struct js_table **table, size_t *first, size_t *end, struct js_error *error)
{
    int result = js_host_table(host, writer->asked.type, table, error);
    if (result < 0)
        return result;
    int key = js_table_find_key(*table, writer->asked.key, error);
    const char *why =
        key < 0 ? js_host_why_missing(host, writer->asked.type, writer->asked.key) : NULL;
    if (why)
        error_format(error, ENOENT, "%s (%s)", error->message, why);
    int device = key >= 0 && writer->asked.device
                     ? js_table_find_device(*table, writer->asked.device, error)
                     : 0;
    *first = (size_t)device;
    *end = writer->asked.device ? *first + 1 : js_table_get_info(*table)->n_devices;
    return device < 0 ? device : key;
}

static int take_host(void *context, struct js_host *host, struct js_error *error)
{
    struct series_writer *writer = context;
    const char *name = js_host_get_info(host)->name;
    for (size_t i = 0; js_host_problem(host, i); i++)
        messages_problem(writer->messages, js_host_problem(host, i));
    const struct js_table *table;
    size_t device, end;
    int key = locate(writer, host, &table, &device, &end, error);
    if (key == -ENOENT && !writer->n_hosts_without++)
        writer->lack = *error;
    if (key < 0)
        return key == -ENOENT ? 0 : key;
    if (writer->asked.rate && js_table_key(table, (size_t)key)->kind != JS_COUNTER)
        return error_set(error, EDOM, "%s %s is a gauge, and has no rate", writer->asked.type,
                         writer->asked.key);
    int result = 0;
    for (; device < end && !result; device++)
        result = take_series(writer, name, table, device, (size_t)key, error);
    if (!result && writer->sum && writer->asked.sum_over == SUM_DEVICES)
        add_sum(writer, name);
    return result;
}

static int take_one_host(struct series_writer *writer, struct js_run *run, size_t index,
                         struct js_error *error)
{
    struct js_host *host = NULL;
    int result = js_host_read_paged(run, index, writer->asked.align, writer->asked.type,
                                    writer->asked.key, &host, error);
    if (!result)
        result = take_host(writer, host, error);
    js_host_free(host);
    return result;
}

static int take_hosts(struct series_writer *writer, struct js_run *run, struct js_error *error)
{
    const char *host = writer->asked.host;
    int index = host ? js_run_find_host(run, host, error) : 0;
    if (index < 0)
        return index;
    int result = host ? take_one_host(writer, run, (size_t)index, error)
                      : js_run_each_host_paged(run, writer->asked.align, writer->asked.type,
                                               writer->asked.key, take_host, writer, error);
    if (result < 0 || writer->n_series || !writer->n_hosts_without)
        return result;
    /* Only a host read with all its types and keys can name the nearest ones. */
    struct js_host *whole = NULL;
    const struct js_table *table;
    size_t first, end;
    *error = writer->lack;
    if (js_host_read_paged(run, (size_t)index, JS_ALIGN_NONE, NULL, NULL, &whole, NULL) == 0)
        locate(writer, whole, &table, &first, &end, error);
    js_host_free(whole);
    return -ENOENT;
}

static void warn_of_quality(const struct series_writer *writer)
{
    static const char *const bounds[] = {[JS_LOWER_BOUND] = "a lower bound",
                                         [JS_UPPER_BOUND] = "an upper bound",
                                         [JS_ESTIMATE] = "an estimate"};
    char corrections[512] = "";
    for (enum js_correction kind = 0; js_correction_name(kind); kind++) {
        size_t used = strlen(corrections);
        if (writer->corrections >> kind & 1)
            snprintf(corrections + used, sizeof corrections - used, "%s%s", used ? ", " : "",
                     js_correction_name(kind));
    }
    if (writer->corrections & ~(1U << JS_WRAP))
        messages_warn(writer->messages, "corrections were made: %s", corrections);
    for (enum js_bound bound = JS_LOWER_BOUND; bound <= JS_ESTIMATE; bound++)
        if (writer->n_bounded[bound])
            messages_warn(writer->messages, "the total is %s in %zu of %zu series", bounds[bound],
                          writer->n_bounded[bound], writer->n_series);
    if (writer->n_hosts_without)
        messages_warn(writer->messages, "hosts left out: %zu; %s", writer->n_hosts_without,
                      writer->lack.message);
    if (writer->n_partial_sums)
        messages_warn(writer->messages, "%zu sums lack some of their parts",
                      writer->n_partial_sums);
    if (writer->shared)
        messages_warn(writer->messages,
                      writer->is_of_step
                          ? "%s is not the step's alone: it includes all that ran meanwhile"
                          : "%s is of the whole node, which was shared with other jobs",
                      writer->asked.type);
}

int series_write(FILE *out, enum format format, struct js_run *run,
                 const struct series_request *request, const struct messages *messages,
                 struct js_error *error)
{
    static const char *const columns[] = {"time", "host", "device", "value", NULL};
    for (size_t i = 0; js_run_problem(run, i); i++)
        messages_problem(messages, js_run_problem(run, i));
    if (array_refuse_samples(run, error) < 0 || step_refuse_samples(run, error) < 0)
        return -ENODATA;
    if (!js_run_get_info(run)->n_hosts)
        return error_set(error, ENODATA, "job %s is in accounting, but has no samples",
                         js_run_get_info(run)->job);
    struct series_writer writer = {*request, messages, .table = table_start(out, format, columns),
                                   .is_of_step = js_run_fact(run, "step")};
    int result = take_hosts(&writer, run, error);
    if (!result && writer.sum)
        add_sum(&writer, "sum");
    js_sum_free(writer.sum);
    if (result < 0) {
        table_abandon(&writer.table);
        return result;
    }
    table_finish(&writer.table);
    warn_of_quality(&writer);
    return 0;
}
