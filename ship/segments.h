/* Ships a growing file as segments, reading and sending little more than what is new. */
#ifndef SHIP_SEGMENTS_H
#define SHIP_SEGMENTS_H

#include "ship/archive.h"

int segments_send(struct archive *archive, struct host *host, struct record *record,
                  struct js_error *error);

/* Removes the segments that the confirmed file `ours` covers. 1 if that is done, 0 if the archive
 * refuses, or -errno. */
int segments_remove(struct archive *archive, struct host *host, struct progress *progress,
                    struct identity ours, struct js_error *error);

/* The length of the data up to the end of its last sound sample. What follows may yet be taken
 * back by a daemon whose write fails. */
size_t segments_whole_samples(const uint8_t *data, size_t size);

/* Which of the segments to send again, joined with the new bytes up to `end`: the index of the
 * first, or their count for none. */
size_t segments_first_to_join(const struct progress *progress, uint64_t end);

#endif
