/* The destination, and one host's files in it. */
#ifndef SHIP_ARCHIVE_H
#define SHIP_ARCHIVE_H

#include "ship/spool/host.h"
#include "store/store.h"

struct archive {
    struct store *store;
    bool unreachable; /* or it refuses us: the rest of this pass is best spared */
    size_t n_files, n_segments;
    uint64_t bytes_sent;
};

struct object {
    char name[NAME_MAX + 64];
};

struct object archive_file(const struct host *host, uint64_t name, bool packed);
struct object archive_segment(const struct host *host, uint64_t name, uint64_t offset);

/* 1 with its size, 0 if it is not there, or -errno. */
int archive_examine(struct archive *archive, struct object object, uint64_t *size,
                    struct js_error *error);

/* Reads the object, and compares: 1 if it is just these bytes, 0 if not, or -errno. */
int archive_holds(struct archive *archive, struct object object, const void *data, size_t size,
                  struct js_error *error);

/* Succeeds only once the object has been read back and found the same. */
int archive_send(struct archive *archive, struct object object, const void *data, size_t size,
                 mode_t mode, struct js_error *error);

/* For when the archive has a file that we did not send. -EINVAL if a link, a mount or a server
 * makes the host's folder there the very one in the spool. */
int archive_check_apart(struct archive *archive, const struct host *host, struct js_error *error);

/* 1 if it is gone; 0 if the archive lets us remove nothing, which is noted in the state. */
int archive_remove(struct archive *archive, struct host *host, struct object object,
                   struct js_error *error);

/* What tells a file from another of the same name: a twin's, or a reinstalled node's. */
struct identity {
    int64_t wall, monotonic; /* of its first sample */
    uint64_t size;           /* of the live file that it is, or was packed from */
    bool known;
};

enum {
    IDENTITY_WITHIN = 1 << 20 /* bytes at the start of a live file */
};

/* Of a live file, `data` need hold no more than that. 0 or -ENOMEM. */
int identity_of(const void *data, size_t size, bool packed, struct identity *identity);

/* 1 if the object is missing, or is all or the start of the file with this identity; else 0. */
int archive_has_no_other(struct archive *archive, struct object object, struct identity ours,
                         struct js_error *error);

/* Gives the file a START under which the archive has nothing of another's: from `first` on. */
int archive_find_name(struct archive *archive, const struct host *host, struct progress *progress,
                      uint64_t first, struct identity ours, struct js_error *error);

#endif
