/* A sampling profiler. profile_target does it all; a caller that does its own waiting uses
 * profiler_open, _attach, _drain and _finish. Functions that fail give -errno. */
#ifndef PROBES_PROFILE_PROFILE_H
#define PROBES_PROFILE_PROFILE_H

#include "probes/stacks/stacks.h"
#include "probes/target/target.h"

/* The frame below the program's name in a stack whose outer frames could not be found. */
#define PROFILE_TRUNCATED "[truncated]"

/* The one that stands for all callers, once PROFILE_MAX_NODES is reached. */
#define PROFILE_TOO_MANY_STACKS "[too many stacks]"

enum {
    PROFILE_DEFAULT_FREQUENCY = 99,
    PROFILE_MAX_FREQUENCY = 10000,
    PROFILE_DEFAULT_STACK = 32768,
    PROFILE_MIN_STACK = 256,
    PROFILE_MAX_STACK = 63488, /* a record has 65,535 bytes at most */
    PROFILE_MAX_NODES = 1000000,
};

enum profile_event {
    PROFILE_ANY_EVENT,
    PROFILE_CYCLES,
    PROFILE_CLOCK
};

/* What is told apart by one more frame, outside the program's name. */
enum profile_split {
    PROFILE_WHOLE,
    PROFILE_BY_THREAD,
    PROFILE_BY_PROCESS,
    PROFILE_BY_RANK
};

/* A zero is the default. */
struct profile_options {
    enum profile_event event;
    unsigned frequency;       /* samples for each second of CPU time */
    unsigned stack_size;      /* bytes that are copied with each sample */
    const char *debug_folder; /* looked in before /usr/lib/debug */
    enum profile_split split;
    bool lines;     /* and inlined functions */
    bool no_python; /* show the interpreter's frames, and not Python's own */
};

/* Samples whose innermost frame in user code is at one source line, or in one unnamed function. */
struct profile_place {
    const char *place, *function;
    uint64_t samples;
};

/* What came of the samples that were in Python code. */
struct python_outcome {
    uint64_t read, missed, refused;
    char unknown[80]; /* a Python whose layout we do not have, or "" */
};

/* Release it with profile_free, even after a failure. */
struct profile {
    struct stacks stacks;      /* in samples; the outermost frame is the program's name */
    ARRAY(const char *) files; /* for each of stacks.frames, the file that it is in, or NULL */
    struct names unreadable;   /* files that hold sampled code, and could not be read */
    ARRAY(struct profile_place) places; /* the most sampled first */
    struct arena memory;
    enum profile_split split;
    bool wanted_lines, has_lines;
    struct python_outcome python;

    enum profile_event event;
    bool has_kernel; /* else time in the kernel is left out */
    double seconds_per_sample;
    double cpu_seconds;   /* of all that was watched, sampled or not */
    double counted_share; /* of that time, when the event had a counter to itself */
    uint64_t lost, throttled, truncated, without_callers;
    uint64_t threads;           /* that were sampled */
    uint64_t refused_processes; /* that we may not watch */
};

void profile_free(struct profile *profile);

/* Waits for the target's window, and samples through it. */
int profile_target(struct target *target, const struct profile_options *options,
                   struct profile *profile, struct js_error *error);

struct profiler;

/* With `from_exec`, sampling starts when a thread that was attached next executes a program. */
int profiler_open(struct profiler **out, const struct profile_options *options, bool from_exec,
                  struct js_error *error);

/* Samples these threads, and every thread and process that they start from now on. It passes over
 * those that are sampled already, and returns how many were not. */
int profiler_attach(struct profiler *profiler, const struct target_thread *threads, size_t count,
                    struct js_error *error);

/* Drain when this descriptor is readable, or after so many milliseconds. Ask before each wait: the
 * descriptor is -1 while there is no hurry. */
int profiler_fd(const struct profiler *profiler, int *milliseconds);
int profiler_drain(struct profiler *profiler, struct js_error *error);

/* Stops sampling and fills *profile. It forks, and waits for that child only. */
int profiler_finish(struct profiler *profiler, struct profile *profile, struct js_error *error);

void profiler_close(struct profiler *profiler);

#endif
