/* Where a mount is missing, a folder on the node's own disk would pass for the archive. */
#ifndef SHIP_MOUNT_H
#define SHIP_MOUNT_H

#include "ship/spool/host.h"

/* -ENOMEDIUM if the folder `to` is missing or has no hosts, though the spool's files were sent
 * there. `destination` is its name for host_open. Else 0, or -ENOMEM. */
int mount_check(const struct folder *spool, const char *to, const char *destination,
                struct js_error *error);

/* Remembers `to` if the host has sent anything there. That outlasts the files themselves. */
void mount_note_use(struct host *host, const char *to);

#endif
