/* Groups of perf events: the kernel runs a group's events together, and one read gives them all. */
#ifndef DAEMON_PERF_GROUP_H
#define DAEMON_PERF_GROUP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    PERF_GROUP_MAX = 16
};

/* What to count. */
struct perf_code {
    uint32_t type;
    uint64_t config[3];
    bool exclude_user, exclude_kernel;
};

/* Where: all that runs on a CPU, or else (cpu = -1) a process and those that it goes on to start.
 */
struct perf_target {
    int cpu;
    pid_t pid;
    bool user_only;
};

/* A zeroed one is closed. */
struct perf_group {
    size_t count;
    int fds[PERF_GROUP_MAX];
};

/* As the kernel lays it out. A count times enabled / running estimates the true count. */
struct perf_counts {
    uint64_t count, enabled, running;
    uint64_t values[PERF_GROUP_MAX];
};

/* Opens the group and starts it from 0. 0 or -errno. */
int perf_group_open(struct perf_group *group, const struct perf_code *codes, size_t count,
                    struct perf_target target);
void perf_group_close(struct perf_group *group);

/* 0, -ENODEV if the group is lost for good because its CPU went offline, or another -errno. */
int perf_group_read(const struct perf_group *group, struct perf_counts *counts);

/* Tries a group out. 0 if it runs, -EBUSY if it opens but cannot have the counters that it needs,
 * or another -errno. The kernel accepts groups that could run only if nothing else were counting.
 */
int perf_group_try(const struct perf_code *codes, size_t count, struct perf_target target);

/* Why perf_event_open failed, for people. */
const char *perf_explain(int code);

/* The whole text as a decimal number, or a hexadecimal one after 0x. */
bool perf_parse_number(const char *text, uint64_t *out);

#endif
