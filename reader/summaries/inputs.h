/* What went into a summary, in terms that packing, shipping and copying the files do not change. */
#ifndef READER_SUMMARIES_INPUTS_H
#define READER_SUMMARIES_INPUTS_H

#include "reader/jobs/run.h"

/* How much of the host's time in the run the inventory's files cover; -1 if they have no sample. */
int64_t span_covered(const struct inventory *inventory, const struct js_host_info *host);

uint64_t run_samples_fingerprint(const struct js_run *run);
size_t run_count_losses(const struct js_run *run);

/* For a run that has a stored summary. */
bool summary_has_other_rules(const struct js_run *run);
bool summary_has_other_accounting(const struct js_run *run);

/* Whether the run has a stored summary that is what its samples would give now. */
bool run_has_current_summary(const struct js_run *run);

#endif
