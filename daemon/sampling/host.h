/* What a file's header says of the host. */
#ifndef DAEMON_SAMPLING_HOST_H
#define DAEMON_SAMPLING_HOST_H

#include "daemon/config/config.h"

#define HOST_ONLINE_CPUS "/sys/devices/system/cpu/online"

enum {
    HOST_CPUS_SIZE = 4096 /* with one thread of each core online, the list names them one by one */
};

int host_describe(const struct config *config, struct arena *arena, struct rec_header *header,
                  struct js_error *error);

/* The start of a small file below the root, or "" with errno set. It does not wait for a pipe. */
char *host_read(const char *root, const char *path, char *out, size_t size);

/* Its first line. */
char *host_read_line(const char *root, const char *path, char *out, size_t size);

#endif
