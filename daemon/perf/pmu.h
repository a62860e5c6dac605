/* Events as the kernel describes them under /sys/bus/event_source. */
#ifndef DAEMON_PERF_PMU_H
#define DAEMON_PERF_PMU_H

#include "daemon/perf/group.h"
#include "daemon/source_api/source.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* `terms` is as in perf's pmu/terms/: "cas_count_read" or "event=0x0a,rdwrmask=1".
 * 0, -ENOENT if the PMU has no such event or field, or another -errno; described. */
int pmu_encode(struct source *source, const char *pmu, const char *terms, struct perf_code *code);

/* Whether a job asked for the counters, with the fact counters=off, and goes on after this sample.
 */
bool pmu_wanted_by(const struct source_job *job);

#endif
