/* Lists of hosts as Slurm writes them: "n[01-04,7],rack[1-2]n[1-8] login". */
#ifndef BASE_HOSTLIST_H
#define BASE_HOSTLIST_H

#include "base/error.h"

enum {
    HOSTLIST_MAX_HOSTS = 262144,
    HOSTLIST_MAX_NAME = 255
};

/* Returns 0 to go on, or -errno to stop. */
typedef int hostlist_fn(void *context, const char *host, struct js_error *error);

/* How many names the list has, repeats too, without expanding it. -EINVAL if it is no list,
 * -E2BIG if it is past a limit. */
int hostlist_count(const char *list, struct js_error *error);

/* Calls `take` for each name in turn, or for none if hostlist_count fails. */
int hostlist_expand(const char *list, hostlist_fn *take, void *context, struct js_error *error);

#endif
