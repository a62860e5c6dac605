/* The figures in one cgroup's files, of either version, as keys of the type `job`. */
#ifndef DAEMON_CGROUP_USAGE_H
#define DAEMON_CGROUP_USAGE_H

#include "daemon/source_api/source.h"

enum usage_key {
    USAGE_USER,
    USAGE_SYSTEM,
    USAGE_OOM_KILLS,
    USAGE_THROTTLED,
    USAGE_THROTTLED_PERIODS,
    USAGE_READ_BYTES,
    USAGE_WRITE_BYTES,
    USAGE_READS,
    USAGE_WRITES,
    USAGE_CPU_SOME,
    USAGE_CPU_FULL,
    USAGE_MEMORY_SOME,
    USAGE_MEMORY_FULL,
    USAGE_IO_SOME,
    USAGE_IO_FULL,
    USAGE_N_COUNTERS,
    /* What holds for the job, even when its cgroup has gone. */
    USAGE_PEAK = USAGE_N_COUNTERS,
    USAGE_LIMIT,
    USAGE_N_LASTING,
    USAGE_ANON = USAGE_N_LASTING,
    USAGE_SHMEM,
    USAGE_CACHE,
    USAGE_SWAP,
    USAGE_USED_MAX,
    USAGE_HUGETLB,
    USAGE_NEEDED,
    USAGE_SUSPENDED,
    USAGE_N_KEYS,
    /* These are not recorded. All are bytes. */
    USAGE_CHARGED = USAGE_N_KEYS, /* all that counts towards the limit and the peak */
    USAGE_HUGETLB_CHARGED,        /* present if that includes huge pages */
    USAGE_KERNEL_CACHE,           /* such as the entries of folders */
    USAGE_FAULTED,                /* the most that page faults have brought in so far */
    USAGE_N_VALUES,
};

extern const char *const usage_keys[USAGE_N_KEYS];

struct usage {
    uint64_t values[USAGE_N_VALUES];
    uint8_t present[USAGE_N_VALUES];
};

static inline void usage_set(struct usage *usage, size_t key, uint64_t value)
{
    usage->values[key] = value;
    usage->present[key] = 1;
}

/* One of version 2, and those of version 1, in the order in which they are asked for processes. */
enum controller {
    CONTROLLER_UNIFIED = 1 << 0,
    CONTROLLER_CPUACCT = 1 << 1,
    CONTROLLER_FREEZER = 1 << 2,
    CONTROLLER_MEMORY = 1 << 3,
    CONTROLLER_CPUSET = 1 << 4,
    CONTROLLER_CPU = 1 << 5,
    CONTROLLER_BLKIO = 1 << 6,
    CONTROLLER_HUGETLB = 1 << 7,
};

/* Sets what the files of these controllers hold, but for version 1's OOM kills. */
void usage_read(struct source *source, int folder, unsigned controllers, struct usage *usage);

/* Sets USAGE_USER and USAGE_SYSTEM alone. */
void usage_read_cpu_time(struct source *source, int folder, unsigned controllers,
                         struct usage *usage);

/* Sets what memory.stat holds for the cgroup at this path, and if asked version 2's OOM kills. */
void usage_read_in_use(struct source *source, const char *path, unsigned controllers,
                       bool wants_ooms, struct usage *usage);

/* Of the cgroup at this path; 0 if that is not known. */
size_t usage_count_cpus(struct source *source, const char *path, unsigned controllers);

/* Sets USAGE_HUGETLB if the cgroup at this path has the hugetlb controller. */
void usage_read_hugetlb(struct source *source, const char *path, struct usage *usage);

/* Version 1 counts a kill only in the victim's own cgroup, not in those above it. */
bool usage_read_own_oom_kills(struct source *source, int folder, uint64_t *count);

/* Its CPUs as a list, which lasts until the source next reads a file; or NULL. */
const char *usage_read_cpus(struct source *source, int folder, unsigned controllers);

/* Whether a cgroup of version 2 was given CPUs, and does not just have those of its parent. */
bool usage_has_own_cpus(struct source *source, int folder);

#endif
