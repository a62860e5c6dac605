/* A sample, as the kernel writes it. */
#ifndef PROBES_PROFILE_SAMPLE_H
#define PROBES_PROFILE_SAMPLE_H

#include <linux/perf_event.h>

#include "probes/profile/rules.h"

#define SAMPLE_FIELDS                                                              \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN | \
     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* A sample starts with this, and every other record ends with it. */
struct stamp {
    pid_t pid, tid;
    int64_t time;
    uint64_t event; /* an inherited event gives the id of the one that we opened */
};

/* Addresses that the kernel found, innermost first. In user code it follows frame pointers. */
struct chain {
    const uint64_t *addresses;
    size_t count;
};

struct sample {
    struct chain kernel, user;
    bool has_registers; /* those of 64-bit user code; a thread that is ending has none */
    struct registers registers;
    struct stack_copy stack;
};

const struct stamp *record_stamp(const struct perf_event_header *record);

/* It points into the record. False if that is cut short. */
bool sample_parse(const struct perf_event_header *record, struct sample *sample);

#endif
