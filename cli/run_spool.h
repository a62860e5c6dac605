/* The temporary spool of `jobstats run`. Each run has its own, so that runs can share an output
 * folder with each other or with a daemon. */
#ifndef CLI_RUN_SPOOL_H
#define CLI_RUN_SPOOL_H

#include <limits.h>
#include <stdbool.h>

/* In `output`, or in $TMPDIR if that is NULL. 0, or an exit status after a message. */
int run_spool_make(const char *output, char spool[PATH_MAX]);

/* Moves its files into the archive `output`. False after a warning. */
bool run_spool_keep(const char *spool, const char *output);

#endif
