#include "reader/metrics/calibration.h"

#include <math.h>

static const char *const peaks[] = {"core_peak_flops", "peak_bandwidth"};

static const struct {
    const char *counted, *error;
} checks[] = {{"flops", "flops_error"},
              {"vector_flops", "vector_flops_error"},
              {"memory_traffic", "memory_traffic_error"}};

void calibration_apply(struct host_figures *figures, const struct host_totals *totals)
{
    /* They are facts about the node, however much of the job was seen and whoever else ran. */
    for (size_t i = 0; i < COUNT_OF(peaks); i++) {
        struct signal_reading *peak = figures_reading(figures, totals, peaks[i]);
        if (peak->known)
            *peak = (struct signal_reading){true, .is_gauge = true, .whole = peak->whole,
                                            .latest = peak->latest, .intervals = peak->intervals};
    }
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        const struct signal_reading *error = figures_reading(figures, totals, checks[i].error);
        struct signal_reading *counted = figures_reading(figures, totals, checks[i].counted);
        if (!counted->known || !error->known || !(error->whole.peak >= 1))
            continue;
        /* A count that is too low is a lower bound: an error has the bits of a bound. */
        counted->bound |= (enum js_bound)fmin(error->whole.peak, JS_ESTIMATE);
        counted->note = "the node's counters failed calibration";
        counted->has_other_doubts = true;
    }
}
