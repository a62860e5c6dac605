/* The summaries in the index. Each is kept with a fingerprint of all that went into it, so that
 * nothing has to remember to throw it away. Failures only mean that it is worked out again. */
#ifndef READER_INDEX_SHELF_H
#define READER_INDEX_SHELF_H

#include "base/file.h"
#include "jobstats.h"

struct shelf;

/* To be called before the site's schemas are read. NULL if memory ran out. */
struct shelf *shelf_new(const char *config_dir);
void shelf_free(struct shelf *shelf);

/* A fingerprint of the version and all schemas, which is the same on every machine; 0 if unknown.
 */
uint64_t shelf_rules(struct shelf *shelf);

/* 0 if the run's summary is not to be kept. */
uint64_t shelf_fingerprint(const struct js_run *run);

bool shelf_get(const struct js_run *run, uint64_t fingerprint, struct bytes *blob);
void shelf_put(const struct js_run *run, uint64_t fingerprint, const struct bytes *blob);

#endif
