/* The files that hold a day's summaries. */
#ifndef READER_SUMMARIES_DAYS_H
#define READER_SUMMARIES_DAYS_H

#include "reader/summaries/entry.h"
#include "reader/summaries/folder.h"

/* The entry and its text last until the call returns, and its frame as long as `contents`. */
typedef int entry_fn(void *context, const struct summary_entry *entry, struct js_error *error);

/* As summaries_read. */
int day_read(const struct js_archive *archive, const char *key, struct bytes *contents,
             entry_fn *take, void *context, struct problems *problems, struct js_error *error);

/* Adds a file to the day. If `gathers`, it also takes the place of the day's other files. */
int day_keep(const struct js_archive *archive, const char *day, const struct entries *entries,
             mode_t mode, bool gathers, struct js_error *error);

/* Gathers every day that has several files. */
int days_gather(const struct js_archive *archive, struct js_error *error);

/* Where there are several of one run, keeps the fullest, and of those the latest. False if memory
 * ran out. */
bool entries_drop_superseded(struct entries *entries);

/* A run that follows another at once touches it, so touching is not enough. */
bool runs_share_time(const struct js_run_info *a, const struct js_run_info *b);

bool spans_share_host(const struct span *a, size_t n_a, const struct span *b, size_t n_b);

#endif
