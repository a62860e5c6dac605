/* Who uses the machine, and how well. */
#include <math.h>

#include "render/tables/overviews.h"

void usage_write(const struct overview *overview, const struct js_usage *usage, const char *fact)
{
    const char *const columns[] = {fact,
                                   "jobs",
                                   "core_hours",
                                   "share",
                                   "gpu_hours",
                                   "cpu_usage",
                                   "measured_core_hours",
                                   "flagged_jobs",
                                   "wasted_core_hours",
                                   NULL};
    struct table table = table_start(overview->out, overview->format, columns);
    const struct js_usage_row *row;
    size_t n_uncounted = 0;
    double total = 0;
    for (size_t i = 0; (row = js_usage_row(usage, i)); i++) {
        total += row->core_hours;
        n_uncounted += row->n_uncounted;
    }
    for (size_t i = 0; (row = js_usage_row(usage, i)); i++) {
        double core_hours = row->n_uncounted && row->core_hours == 0 ? NAN : row->core_hours,
               measured = row->measured_core_hours;
        table_add(
            &table,
            (struct cell[]){
                cell_text(row->name || overview->format != FORMAT_TEXT ? row->name : "(unknown)"),
                cell_count(row->n_runs), cell_quantity(core_hours, ""),
                cell_quantity(total > 0 ? core_hours / total : NAN, "ratio"),
                cell_quantity(row->gpu_hours, ""),
                cell_quantity(measured > 0 ? row->used_core_hours / measured : NAN, "ratio"),
                cell_quantity(measured, ""), cell_count(row->n_flagged),
                cell_quantity(row->wasted_core_hours, "")});
    }
    table_finish(&table);
    if (n_uncounted)
        messages_warn(overview->messages,
                      "jobs whose number of cores or time is not known add no core-hours: %zu",
                      n_uncounted);
}
