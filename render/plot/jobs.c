/* The jobs of a host:NAME, as bars in lanes under its plot. */
#include <math.h>

#include "base/text.h"
#include "render/job/host.h"
#include "render/plot/plot.h"

bool plot_add_jobs(struct plot *plot, const struct js_run *run)
{
    const struct columns *columns = &plot->columns;
    int64_t start = columns->edges[0], end = columns->edges[columns->count];
    int64_t free_from[PLOT_MOST_LANES] = {0};
    size_t n_left_out = 0;
    const struct js_host_job *job;
    for (size_t i = 0; (job = js_run_host_job(run, i)) && job->start < end; i++) {
        int64_t until = host_job_end(run, job);
        size_t lane = 0;
        while (lane < PLOT_MOST_LANES && free_from[lane] > job->start)
            lane++;
        n_left_out += until > start && lane == PLOT_MOST_LANES;
        if (until <= start || lane == PLOT_MOST_LANES)
            continue;
        free_from[lane] = until;
        plot->n_lanes = lane < plot->n_lanes ? plot->n_lanes : lane + 1;
        struct plot_job bar = {job->job, lane,
                               fmax(0, (double)(job->start - start) / (double)(end - start)),
                               fmin(1, (double)(until - start) / (double)(end - start))};
        if (!ARRAY_PUSH(plot->jobs, bar))
            return false;
    }
    if (!plot->n_lanes)
        return plot_note(plot, "It had no job in this time.");
    return !n_left_out || plot_note(plot, "%zu more job%s ran beside those that are drawn.",
                                    n_left_out, plural(n_left_out));
}
