/* An archive's files, in a folder or under a URL, with a live file's segments as one file.
 * Whatever goes wrong with a server is -EREMOTEIO: it must fail the question, and not shrink the
 * answer as an unreadable file does. */
#ifndef READER_INPUT_FILES_H
#define READER_INPUT_FILES_H

#include "reader/input/tar.h"
#include "store/store.h"

/* As folder_list does, for the archive's own path or one of its accounting. */
int archive_list(const struct js_archive *archive, const char *path, struct listing *listing,
                 struct js_error *error);

/* Does to a sorted listing of the archive's files what archive_list does. */
int archive_join_segments(const struct js_archive *archive, struct listing *listing,
                          struct js_error *error);

/* Whether such a path is of a folder that holds archive/. */
bool archive_holds_archive(const struct js_archive *archive, const char *path);

/* The paths of the files and folders in one folder whose names start with `start`. */
int archive_list_folder(const struct js_archive *archive, const char *folder, const char *start,
                        struct listing *listing, struct js_error *error);

/* As stored_file_examine does. Under a URL, as the file was last listed. */
struct stored_file archive_examine(const struct js_archive *archive, const char *path);

/* The whole file; or, if it has been packed since it was listed, the packed one. Holes between
 * segments go in `problems`, which may be NULL. */
int archive_read(const struct js_archive *archive, const char *path, struct bytes *out,
                 struct problems *problems, struct js_error *error);

/* Whether the file may be found under another name, once it has been packed. */
bool archive_has_group(const struct js_archive *archive, const char *path);

/* What a live file is made of now. */
struct file_parts {
    const struct stored_file *items; /* by offset */
    size_t count;
    const char *packed; /* the file that has taken its place, or NULL */
    struct remote *remote;
    struct listing listing;
};

/* With `afresh` no earlier listing is believed. Free the zeroed parts even after a failure. These
 * two leave a server's failures as they are. */
int archive_find_parts(const struct js_archive *archive, const char *path, bool afresh,
                       struct file_parts *parts, struct js_error *error);
int archive_read_parts(const struct file_parts *parts, const struct store_range *ranges,
                       size_t n_ranges, struct js_error *error);
void file_parts_free(struct file_parts *parts);

/* One version of a file that is not in segments. Threads may share it. */
struct archive_file {
    struct stored_file stored; /* borrows the path */
    struct remote *remote;
    int fd;
};

int archive_file_open(const struct js_archive *archive, const char *path, struct archive_file *file,
                      struct js_error *error);
void archive_file_close(struct archive_file *file);

/* The ranges' `file` is ignored. Over a URL a call takes one round trip, and a range is cached. */
int archive_file_read(const struct archive_file *file, const struct store_range *ranges,
                      size_t n_ranges, struct js_error *error);

/* Under a URL, tar files are known by their names. */
bool archive_is_tar(const char *path);

/* As tar_each does. `error` is set only for -EREMOTEIO. */
int archive_tar_each(const struct js_archive *archive, const char *path, struct loader *loader,
                     tar_member_fn *take, void *context, struct problems *problems,
                     struct js_error *error);

#endif
