/* An array as one run, put together from what the index has of its tasks. */
#ifndef READER_INDEX_ARRAYS_H
#define READER_INDEX_ARRAYS_H

#include "reader/index/query.h"
#include "reader/metrics/tasks.h"

/* The runs of the tasks of all arrays with one id that a handle sees. A zeroed one is empty. */
struct array_tasks {
    ARRAY(struct task) list; /* as tasks_group leaves them */
    size_t n_arrays;
    struct problems problems;
    struct arena memory;
};

/* It first works out the summaries that the index lacks. */
void array_tasks_read(struct index *index, struct js_archive *archive, int64_t id,
                      struct array_tasks *tasks);
void array_tasks_free(struct array_tasks *tasks);

/* One of those arrays, from 0, with its summary. NULL after a failure. */
struct js_run *array_open(struct index *index, struct js_archive *archive,
                          const struct array_tasks *tasks, size_t instance);

/* Gives the first pick of each array's tasks that array, and drops the others. */
void picks_join_arrays(struct index *index, struct js_archive *archive, struct picks *picks);

#endif
