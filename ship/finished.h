/* Ships finished files whole, and lets them leave the node. */
#ifndef SHIP_FINISHED_H
#define SHIP_FINISHED_H

#include "ship/archive.h"

/* Sees to it that the archive has the file and none of its segments. If it has been there for
 * `keep` seconds, it is compared once more and deleted. 1 if so, else 0 or -errno. */
int finished_send(struct archive *archive, struct host *host, struct record *record, int64_t keep,
                  struct js_error *error);

/* Whether finished_send has anything to do. */
bool finished_needs_work(const struct host *host, const struct record *record, int64_t keep);

/* If the archive has lost the latest confirmed file, nothing in it is taken for granted. */
int finished_spot_check(struct archive *archive, struct host *host, struct js_error *error);

#endif
