/* The scheduler's tracepoints. Their layouts change between kernels, so they are read from tracefs.
 */
#ifndef PROBES_SCHED_TRACEPOINTS_H
#define PROBES_SCHED_TRACEPOINTS_H

#include "probes/sched/events.h"

enum {
    N_TRACEPOINTS = 7,
    TASK_NAME_SIZE = 16
};

enum tracepoint_field {
    FIELD_CURRENT,
    FIELD_PID,
    FIELD_ARG0,
    FIELD_ARG1,
    FIELD_NAME,
    FIELD_NEXT_NAME,
    N_FIELDS
};

struct tracepoint {
    enum sched_kind kind;
    uint64_t id;
    struct tracepoint_place {
        size_t offset, size; /* a size of 0 if this tracepoint has no such field */
        bool is_indirect;    /* it holds the length and offset of a string */
    } fields[N_FIELDS];
};

struct tracepoint_hit {
    enum sched_kind kind;
    int32_t numbers[FIELD_NAME]; /* a switch's arg1 is the state of the thread that leaves */
    char name[TASK_NAME_SIZE], next_name[TASK_NAME_SIZE];
};

/* If tracefs is not mounted, it uses a mount that is attached nowhere. */
int tracepoints_read(struct tracepoint tracepoints[N_TRACEPOINTS], struct js_error *error);

/* The text of the format file of the tracepoint in that place. */
int tracepoint_parse(struct tracepoint *tracepoint, size_t place, const char *format,
                     struct js_error *error);

/* False if the data is of none of them, or too short. */
bool tracepoints_decode(const struct tracepoint tracepoints[N_TRACEPOINTS], const char *data,
                        size_t size, struct tracepoint_hit *hit);

#endif
