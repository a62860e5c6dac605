/* GPU traces, in every form. A form feed starts another file, unless the first is a database. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "probes/gputrace/busy.h"
#include "probes/gputrace/tables.h"
#include "probes/stacks/short_name.h"
#include "tests/fuzz/fuzz.h"

static void check(const struct gpu_trace *trace, enum gpu_kind kind)
{
    struct gpu_table table;
    if (!gpu_table_open(&table, trace, kind))
        abort();
    for (size_t row = 0; row < table.n_rows; row++) {
        const struct gpu_value *values = gpu_table_row(&table, row);
        for (size_t i = 0; i < table.fields.count; i++)
            if (values[i].kind >= VALUE_TEXT && strlen(values[i].text) > 2 * GPU_MAX_LINE)
                abort();
    }
    uint64_t calls = 0;
    for (size_t i = 0; i < trace->totals[kind].rows.count; i++)
        calls += trace->totals[kind].rows.items[i].calls;
    if (table.n_rows && calls != table.n_rows && (kind != GPU_HSA || trace->has_hsa_calls))
        abort();
    gpu_table_close(&table);
}

static void check_busy(const struct gpu_trace *trace)
{
    struct gpu_busy busy;
    if (!gpu_busy_find(trace, &busy))
        abort();
    for (size_t i = 0; i < busy.gpus.count; i++)
        if (busy.gpus.items[i].in_kernels > busy.gpus.items[i].in_either ||
            busy.gpus.items[i].in_either > busy.end - busy.begin)
            abort();
    gpu_busy_free(&busy);
    for (size_t i = 0; i < trace->texts.list.count; i++)
        if (strlen(short_name(trace->texts.list.items[i], &(struct short_name){0})) >
            SHORT_NAME_LENGTH)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct gpu_patterns *patterns; /* compiling them takes far longer than an input */
    struct gpu_trace trace = {.patterns = patterns};
    struct js_error error;
    char *text = fuzz_copy(data, size);
    int result = gpu_read_system(&trace, text, &error);
    for (char *at = text, *end; !result && at < text + size; at = end + 1) {
        if (!strcmp(text, "SQLite format 3") ||
            !(end = memchr(at, '\f', size - (size_t)(at - text))))
            end = text + size;
        const char *path = fuzz_write(*at == '{' ? "7_results.json" : "7_kernel_trace.csv", at,
                                      (size_t)(end - at));
        result = gpu_read_descriptor(&trace, open(path, O_RDONLY | O_CLOEXEC), path, &error);
    }
    if (!result && gpu_finish(&trace, &error) == 0) {
        for (enum gpu_kind kind = 0; kind < GPU_N_KINDS; kind++)
            check(&trace, kind);
        check_busy(&trace);
        for (size_t i = 0; i < trace.flows.count; i++)
            if (trace.flows.items[i].from.time > trace.flows.items[i].to.time)
                abort();
    }
    patterns = trace.patterns;
    trace.patterns = NULL;
    gpu_free(&trace);
    free(text);
    return 0;
}
