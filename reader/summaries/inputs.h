/* What went into a summary, in terms that packing, shipping and copying the files do not change. */
#ifndef READER_SUMMARIES_INPUTS_H
#define READER_SUMMARIES_INPUTS_H

#include "base/names.h"
#include "reader/runs/run.h"

/* How much of the host's time in the run the inventory's files cover; -1 if they have no sample. */
int64_t span_covered(const struct inventory *inventory, const struct js_host_info *host);

uint64_t run_samples_fingerprint(const struct js_run *run);
size_t run_count_losses(const struct js_run *run);

/* For a run that has a stored summary. */
bool summary_has_other_rules(const struct js_run *run);
bool summary_has_other_accounting(const struct js_run *run);

/* Whether the run has a stored summary that is what its samples would give now. */
bool run_has_current_summary(const struct js_run *run);

/* The files that summaries name, in a form that outlasts packing. False without memory. */
bool stems_add(struct names *stems, const struct summary_entry *entry);
bool stems_have(const struct names *stems, const struct js_archive *archive, const char *path);
bool summary_names_file(const struct summary_entry *entry, const struct js_archive *archive,
                        const char *path);

/* If not, as after a tar file has been packed, a reader of a server would miss some samples. */
bool summary_names_all_files(const struct js_run *run);

#endif
