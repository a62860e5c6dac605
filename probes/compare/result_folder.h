/* The stored results, and which of them a name stands for. Functions that fail give -errno. */
#ifndef PROBES_COMPARE_RESULT_FOLDER_H
#define PROBES_COMPARE_RESULT_FOLDER_H

#include "probes/compare/comparison.h"

/* Set `path` and `warn`; the rest starts zeroed. */
struct result_folder {
    const char *path;
    void (*warn)(const char *format, ...);
    ARRAY(const struct result *) results; /* newest first */
    struct arena arena;
};

/* Reads them all. One that cannot be read is passed over with a warning. */
int result_folder_read(struct result_folder *stored, struct js_error *error);
void result_folder_close(struct result_folder *stored);

/* Gives a new result its id and path. */
int result_folder_name(struct result_folder *stored, struct result *result, struct js_error *error);

/* By its id, or its file. 1: *result is set. 0: there is none. */
int result_folder_find(struct result_folder *stored, const char *name, const struct result **result,
                       struct js_error *error);

bool result_folder_has_commit(const struct result_folder *stored, const char *commit);

/* These fill an empty side. Of a commit they take the newest of each measurement: for the later
 * side from dirty trees if the newest is, for the earlier from clean ones if there are any, and
 * from the later side's host where there is a choice. `after` is NULL for the later side itself. */
int result_folder_take_result(const struct result *result, struct side *side,
                              struct js_error *error);
int result_folder_take_commit(struct result_folder *stored, const char *commit,
                              const struct side *after, struct side *side, struct js_error *error);

/* The results of the latest matrix. */
int result_folder_take_latest(struct result_folder *stored, struct side *side,
                              struct js_error *error);

/* The nearest ancestor that has a clean measurement in common with `after`; with no commit, the
 * latest earlier results. */
int result_folder_take_baseline(struct result_folder *stored, const struct side *after,
                                struct side *side, struct js_error *error);

#endif
