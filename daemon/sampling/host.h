/* What a file's header says of the host. */
#ifndef DAEMON_SAMPLING_HOST_H
#define DAEMON_SAMPLING_HOST_H

#include "daemon/config/config.h"

int host_describe(const struct config *config, struct arena *arena, struct rec_header *header,
                  struct js_error *error);

/* The start of a small file below the root, or "" with errno set. It does not wait for a pipe. */
char *host_read(const char *root, const char *path, char *out, size_t size);

/* Its first line. */
char *host_read_line(const char *root, const char *path, char *out, size_t size);

#endif
