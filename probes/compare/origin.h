/* Where a result comes from: the git repository and the machine. Functions that fail give -errno,
 * and texts lie in the arena. */
#ifndef PROBES_COMPARE_ORIGIN_H
#define PROBES_COMPARE_ORIGIN_H

#include "probes/compare/result.h"

/* The top of the work tree that holds the current folder: NULL if there is none. It fails if there
 * is one that git cannot read, and still sets *top. */
int git_find_top(struct arena *arena, const char **top, struct js_error *error);

/* Sets the result's folder, commit and dirtiness. Files in `results` do not make a tree dirty. */
int git_describe(const char *top, const char *results, struct arena *arena, struct result *result,
                 struct js_error *error);

/* The full id of a commit, or NULL if there is no such commit. */
int git_resolve(const char *name, struct arena *arena, const char **commit, struct js_error *error);

/* The ids of a commit and its ancestors, a line each: newest first, and none before its children.
 */
int git_ancestors(const char *commit, struct arena *arena, char **lines, struct js_error *error);

/* Sets the result's machine and load. False without memory. */
bool machine_describe(struct arena *arena, struct result *result);

#endif
