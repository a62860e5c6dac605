#include "reader/metrics/running.h"

#include "base/error.h"

int summarize_runs(struct js_run *const *runs, size_t n_runs, summary_fn *take, void *context,
                   struct js_error *error)
{
    int result = 0;
    for (size_t i = 0; result >= 0 && i < n_runs; i++) {
        struct js_summary *summary = NULL;
        struct js_error failure;
        result = js_run_summarize(runs[i], &summary, &failure);
        if (result == -ENOMEM || result == -EREMOTEIO)
            return error_set(error, -result, "%s", failure.message);
        result = take(context, i, summary, result < 0 ? &failure : NULL, error);
        js_summary_free(summary);
    }
    return result;
}

int summarize_running(struct js_run *const *runs, size_t n_runs, const struct state_store *store,
                      summary_fn *take, void *context, struct js_error *error)
{
    (void)store;
    return summarize_runs(runs, n_runs, take, context, error);
}
