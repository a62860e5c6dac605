/* What the kernel counted for a command and all that it started, as `time -v` gives it. */
#ifndef RENDER_JOB_COMMAND_COST_H
#define RENDER_JOB_COMMAND_COST_H

#include "render/format/json.h"

/* Seconds, bytes or counts. NaN is unknown. */
struct command_cost {
    double elapsed, user_time, system_time;
    double largest_process;
    double minor_faults, major_faults;
    double voluntary_switches, involuntary_switches;
    double read_bytes, written_bytes, read_calls, write_calls;
    double storage_read_bytes, storage_written_bytes;
};

void command_cost_write_text(FILE *out, const struct command_cost *cost);
void command_cost_write_json(struct json *json, const struct command_cost *cost);

#endif
