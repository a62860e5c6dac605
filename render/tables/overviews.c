#include "render/tables/overviews.h"

#include "base/error.h"

int overview_each_run(struct overview *overview, struct js_list *list,
                      __typeof__(js_run_summarize) *summarize, overview_take_fn *take,
                      void *context, struct js_error *error)
{
    struct js_run *run;
    int result;
    for (size_t count = 1; (result = js_list_next(list, &run, error)) > 0; count++) {
        struct js_summary *summary = NULL;
        result = summarize(run, &summary, error);
        /* A server that is down would fail every other run too. */
        if (result < 0 && result != -EREMOTEIO) {
            messages_warn(overview->messages, "job %s could not be read: %s",
                          js_run_get_info(run)->job, error->message);
            overview->n_unread++;
        }
        if (result != -EREMOTEIO)
            result = take(context, &run, &summary) ? 0 : error_no_memory(error);
        js_summary_free(summary);
        js_run_unref(run);
        if (result < 0)
            break;
        messages_progress(overview->messages, "%zu jobs read", count);
    }
    messages_end_progress(overview->messages);
    return result;
}
