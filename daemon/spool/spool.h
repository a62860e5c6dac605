/* This host's folder in the spool: its lock, its live file, and its limits. Nothing below the
 * spool's own path is reached through a link. */
#ifndef DAEMON_SPOOL_SPOOL_H
#define DAEMON_SPOOL_SPOOL_H

#include "base/file.h"
#include "daemon/config/config.h"

struct spool {
    int top, folder; /* the spool, and the host's folder in it; -1 if missing */
    int lock, file;
    char path[PATH_MAX]; /* of the host's folder, for messages */
    uid_t owner;
    gid_t group;
    struct spool_limits limits;

    int64_t start; /* in the live file's name; 0 if there is none yet */
    int64_t day;
    uint64_t size, total; /* of the live file, and of all records */
    int64_t checked;      /* when free space was last found to suffice */
    unsigned deleted;     /* files that were never shipped, for the cap; the caller resets it */
};

#define SPOOL_CLOSED                                    \
    {                                                   \
        .top = -1, .folder = -1, .lock = -1, .file = -1 \
    }

/* Opens the folders. Without `create`, missing ones are no failure. Close it after any result. */
int spool_open(struct spool *spool, const struct config *config, bool create,
               struct js_error *error);
void spool_close(struct spool *spool);

/* 0, -EWOULDBLOCK if another process has it, or another -errno. */
int spool_lock(struct spool *spool, struct js_error *error);
void spool_unlock(struct spool *spool);

/* Small files, such as the state. They are replaced whole or not at all. */
int spool_load(const struct spool *spool, const char *name, struct bytes *out);
int spool_save(const struct spool *spool, const char *name, const void *data, size_t size,
               struct js_error *error);

/* Goes on with an earlier live file, if it is still there. */
void spool_resume(struct spool *spool, int64_t start);

/* Whether a sample at this time would start a new file. */
bool spool_needs_new_file(const struct spool *spool, int64_t wall);

/* Makes ready for a sample. 1 if it will be the first in a file, else 0 or -errno. */
int spool_prepare(struct spool *spool, int64_t wall, bool rotate, struct js_error *error);

/* Appends all of it or nothing. */
int spool_append(struct spool *spool, const void *data, size_t size, struct js_error *error);

/* Lets the shipper know that a job has ended. */
void spool_ask_for_shipping(const struct spool *spool);

/* In bytes. */
struct spool_space {
    uint64_t free, floor;
};

int spool_space(int fd, const struct spool_limits *limits, struct spool_space *space);

#endif
