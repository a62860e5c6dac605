/* The files of _summaries/. None is ever changed: a new one takes in what old ones held, and only
 * then are they removed. So writers need no lock, which object stores lack. */
#ifndef READER_SUMMARIES_FOLDER_H
#define READER_SUMMARIES_FOLDER_H

#include "reader/core/archive.h"
#include "reader/core/problems.h"
#include "reader/summaries/maps.h"
#include "store/store.h"

#define SUMMARIES_SUFFIX ".jss"
#define KEPT_ACCOUNTING_SUFFIX ".jsa"
#define KEPT_NODES_SUFFIX ".jsn"

enum {
    DAY_LENGTH = sizeof "2024-03-01" - 1,
    MOST_FOLDER_ATTEMPTS = 8 /* after -ESTALE: a writer has replaced a file, so list them anew */
};

/* Its key, with a slash. */
const char *summaries_folder(const struct js_archive *archive);

/* Fills a zeroed listing with keys. It stays empty if the archive cannot hold summaries. */
int summaries_list(const struct js_archive *archive, struct listing *listing,
                   struct js_error *error);

/* Whether it is named as a day's file with this suffix is. */
bool is_day_file(const char *key, const char *suffix);

/* 0; -EBADMSG if the frame is damaged; -ENOTSUP for a newer format; or another -errno. */
typedef int frame_fn(void *context, const uint8_t *frame, size_t size, struct js_error *error);

/* Reads a file into `contents`, and passes on its sound frames. 1: all was well. 0: the problems
 * say what was not. */
int summaries_read(const struct js_archive *archive, const char *key, struct bytes *contents,
                   frame_fn *take, void *context, struct problems *problems,
                   struct js_error *error);

/* The first members of a file's first frame; `n_more` follow. */
void put_format(struct map_writer *out, const char *format, unsigned minor, size_t n_more);
void get_format(struct map_reader *reader, const char *format, struct js_error *error);

/* Stores DAY.HASH.SUFFIX, and then removes `replaced`, which may be NULL, as far as it may. The new
 * file is no more readable than they were. */
int summaries_put(const struct js_archive *archive, const char *day, const char *suffix,
                  const struct map_writer *contents, mode_t mode, const struct listing *replaced,
                  struct js_error *error);

/* Calls `gather` for each day that has several files with the suffix. */
int summaries_each_split_day(const struct js_archive *archive, const char *suffix,
                             int (*gather)(const struct js_archive *archive, const char *day,
                                           struct js_error *error),
                             struct js_error *error);

struct day_name {
    char text[32];
};

struct day_name day_name(int64_t time);

/* Pruning is recorded by the name of an empty file. The first gives 0 for any other name. */
int64_t pruning_cut_of(const char *key);
int pruning_record(const struct js_archive *archive, int64_t cut, struct js_error *error);

#endif
