/* The stored results, and which of them a name stands for. Functions that fail give -errno. */
#ifndef PROBES_COMPARE_RESULT_FOLDER_H
#define PROBES_COMPARE_RESULT_FOLDER_H

#include "probes/compare/comparison.h"

/* Set the folder and `warn`; the rest starts zeroed. */
struct shelf {
    const char *folder;
    void (*warn)(const char *format, ...);
    ARRAY(const struct result *) results; /* newest first */
    struct arena arena;
};

/* Reads them all. One that cannot be read is passed over with a warning. */
int shelf_read(struct shelf *shelf, struct js_error *error);
void shelf_close(struct shelf *shelf);

/* Gives a new result its id and path. */
int shelf_name(struct shelf *shelf, struct result *result, struct js_error *error);

/* By its id, or its file. 1: *result is set. 0: there is none. */
int shelf_find(struct shelf *shelf, const char *name, const struct result **result,
               struct js_error *error);

bool shelf_has_commit(const struct shelf *shelf, const char *commit);

/* These fill an empty side. Of a commit they take the newest of each measurement: for the later
 * side from dirty trees if the newest is, for the earlier from clean ones if there are any, and
 * from the later side's host where there is a choice. `after` is NULL for the later side itself. */
int shelf_take_result(const struct result *result, struct side *side, struct js_error *error);
int shelf_take_commit(struct shelf *shelf, const char *commit, const struct side *after,
                      struct side *side, struct js_error *error);

/* The results of the latest matrix. */
int shelf_take_latest(struct shelf *shelf, struct side *side, struct js_error *error);

/* The nearest ancestor that has a clean measurement in common with `after`; with no commit, the
 * latest earlier results. */
int shelf_take_baseline(struct shelf *shelf, const struct side *after, struct side *side,
                        struct js_error *error);

#endif
