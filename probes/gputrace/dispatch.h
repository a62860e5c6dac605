/* Gathers a dispatch with its counters, and joins it to the same dispatch of other passes. */
#ifndef PROBES_GPUTRACE_DISPATCH_H
#define PROBES_GPUTRACE_DISPATCH_H

#include "probes/gputrace/build.h"

struct gpu_record {
    bool is_open;
    struct gpu_dispatch row;
    uint64_t pass; /* a hash of the names of its counters */
};

/* Closes the record before, if one is open. */
void gpu_record_open(struct gpu_trace *trace, struct gpu_record *record, uint64_t index,
                     const char *kernel);
void gpu_record_close(struct gpu_trace *trace, struct gpu_record *record);

/* -E2BIG if the name is too long, or there are too many. */
int gpu_record_set(struct gpu_trace *trace, struct gpu_record *record, const char *key,
                   const char *value, bool is_counter);

#endif
