/* On a crowded node, the sample for a job's begin, end or mark is partial: it leaves out the other
 * jobs, and their CPUs. */
#ifndef DAEMON_JOBS_PARTIAL_H
#define DAEMON_JOBS_PARTIAL_H

#include "daemon/jobs/jobs.h"

/* Whether the jobs allow the next sample to be partial. */
bool partial_suits(const struct jobs *jobs);

/* Fills a zeroed set with the CPUs that such a sample leaves out. */
void partial_find_others_cpus(const struct jobs *jobs, struct cpulist *others);

#endif
