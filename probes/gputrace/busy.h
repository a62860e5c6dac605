/* For how much of a trace each GPU had work, and where it had none for longest. */
#ifndef PROBES_GPUTRACE_BUSY_H
#define PROBES_GPUTRACE_BUSY_H

#include "probes/gputrace/trace.h"

enum {
    GPU_GAPS = 5 /* of each GPU */
};

/* A time in which no kernel ran. The texts are numbers for gpu_text, and 0 if there is none. */
struct gpu_gap {
    uint64_t begin, end;
    uint32_t before, after; /* the kernels */
    uint32_t pid;           /* of the next kernel, or else of the last */
    uint32_t meanwhile;     /* the copy, call or range that fills most of it */
};

struct gpu_device {
    uint32_t device;
    uint64_t kernels, copies, copied_bytes;
    uint64_t in_kernels, in_either; /* nanoseconds, in which those that overlap count once */
    struct gpu_gap gaps[GPU_GAPS];  /* the longest first; the rest are empty */
};

struct gpu_busy {
    uint64_t begin, end; /* of all kernels, copies and calls */
    ARRAY(struct gpu_device) gpus;
};

/* False without memory. Free it after any result. */
bool gpu_busy_find(const struct gpu_trace *trace, struct gpu_busy *busy);
void gpu_busy_free(struct gpu_busy *busy);

#endif
