/* The other programs of jobstats. */
#ifndef CLI_SIBLING_H
#define CLI_SIBLING_H

#include <limits.h>

/* The one beside this program, so that an install can be moved; else the one installed. */
char *sibling_path(const char *name, char out[PATH_MAX]);

#endif
