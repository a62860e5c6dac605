/* The ids of arrays' tasks: Slurm's 9_3, 9[3] of PBS and LSF, and Grid Engine's 9.3. */
#ifndef READER_RUNS_TASK_ID_H
#define READER_RUNS_TASK_ID_H

#include <stdbool.h>
#include <stdint.h>

struct task_id {
    int64_t array;     /* 0 if the job is no task */
    int64_t index;     /* -1 for a range */
    const char *range; /* what follows the bracket of 30_[2-9%1], whose tasks had not started */
};

struct task_id task_id_parse(const char *job);

/* An array's id as people type it: 9, array:9 or PBS's 9[].server. 0 if it is anything else. */
int64_t array_id_parse(const char *text);

struct index_range {
    int64_t first, last, step;
};

/* Takes the next part of 1,4-20:2%3]. False at the end, or where sacct cut the list short. */
bool task_range_next(const char **range, struct index_range *part);

#endif
