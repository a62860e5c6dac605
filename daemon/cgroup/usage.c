#include "daemon/cgroup/usage.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/cpulist.h"
#include "daemon/common/folder.h"
#include "daemon/common/scan.h"

/* Version 1 writes "no limit" as the highest multiple of the page size under 2^63. */
#define NO_LIMIT (UINT64_C(1) << 62)

const char *const usage_keys[USAGE_N_KEYS] = {
    [USAGE_USER] = "user",
    [USAGE_SYSTEM] = "system",
    [USAGE_OOM_KILLS] = "oom_kills",
    [USAGE_THROTTLED] = "throttled",
    [USAGE_THROTTLED_PERIODS] = "throttled_periods",
    [USAGE_READ_BYTES] = "read_bytes",
    [USAGE_WRITE_BYTES] = "write_bytes",
    [USAGE_READS] = "reads",
    [USAGE_WRITES] = "writes",
    [USAGE_CPU_SOME] = "cpu_some",
    [USAGE_CPU_FULL] = "cpu_full",
    [USAGE_MEMORY_SOME] = "memory_some",
    [USAGE_MEMORY_FULL] = "memory_full",
    [USAGE_IO_SOME] = "io_some",
    [USAGE_IO_FULL] = "io_full",
    [USAGE_PEAK] = "peak",
    [USAGE_LIMIT] = "limit",
    [USAGE_ANON] = "anon",
    [USAGE_SHMEM] = "shmem",
    [USAGE_CACHE] = "cache",
    [USAGE_SWAP] = "swap",
    [USAGE_USED_MAX] = "used_max",
    [USAGE_HUGETLB] = "hugetlb",
    [USAGE_NEEDED] = "needed",
    [USAGE_SUSPENDED] = "suspended",
};

struct cgroup_files {
    struct source *source;
    int folder;
    struct usage *usage;
};

static const char *text_of(const struct cgroup_files *in, const char *file)
{
    return source_read_whole_at(in->source, in->folder, file);
}

/* In a file of "NAME VALUE" lines, which may be NULL. */
static bool named(const char *text, const char *name, uint64_t *value)
{
    for (; text && *text; text = scan_next_line(text))
        if (scan_literal(&text, name) && *text == ' ')
            return scan_u64(&text, value);
    return false;
}

static void take_named(const struct cgroup_files *in, const char *text, const char *name,
                       size_t key)
{
    uint64_t value;
    if (named(text, name, &value))
        usage_set(in->usage, key, value);
}

static void take_amount(const struct cgroup_files *in, const char *file, size_t key)
{
    uint64_t value;
    const char *at = text_of(in, file);
    if (at && scan_u64(&at, &value) && value < NO_LIMIT)
        usage_set(in->usage, key, value);
}

static uint64_t less(uint64_t value, uint64_t part)
{
    return value > part ? value - part : 0;
}

/* The kernel counts shared memory as page cache too. */
static void split_cache(struct usage *usage)
{
    usage->values[USAGE_CACHE] = less(usage->values[USAGE_CACHE], usage->values[USAGE_SHMEM]);
}

/* A transparent huge page is as many pages as one page has room for entries of a page table. */
static void take_faults(const struct cgroup_files *in, const char *text, const char *name)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), faults, huge = 0;
    named(text, "thp_fault_alloc", &huge);
    if (named(text, name, &faults))
        usage_set(in->usage, USAGE_FAULTED, (faults + huge * (page / sizeof(uint64_t))) * page);
}

/* ---- Version 2 ---- */

/*   8:16 rbytes=1459200 wbytes=314773504 rios=192 wios=353 dbytes=0 dios=0 */
static void take_io(const struct cgroup_files *in)
{
    static const char *const labels[] = {" rbytes=", " wbytes=", " rios=", " wios="};
    const char *text = text_of(in, "io.stat");
    for (size_t i = 0; text && i < COUNT_OF(labels); i++) {
        uint64_t sum = 0, value;
        for (const char *at = text; (at = strstr(at, labels[i]));)
            if (scan_literal(&at, labels[i]) && scan_u64(&at, &value))
                sum += value;
        usage_set(in->usage, USAGE_READ_BYTES + i, sum);
    }
}

/*   some avg10=0.00 avg60=0.00 avg300=0.00 total=5120
 *   full avg10=0.00 avg60=0.00 avg300=0.00 total=4096 */
static void take_pressure(const struct cgroup_files *in, const char *file, size_t some)
{
    for (const char *at = text_of(in, file); at && *at; at = scan_next_line(at)) {
        uint64_t value;
        size_t key = some + scan_literal(&at, "full");
        if (!(at = strstr(at, "total=")))
            return;
        if (scan_literal(&at, "total=") && scan_u64(&at, &value))
            usage_set(in->usage, key, value);
    }
}

static void read_unified_cpu(const struct cgroup_files *in)
{
    const char *text = text_of(in, "cpu.stat");
    take_named(in, text, "user_usec", USAGE_USER);
    take_named(in, text, "system_usec", USAGE_SYSTEM);
    take_named(in, text, "throttled_usec", USAGE_THROTTLED);
    take_named(in, text, "nr_throttled", USAGE_THROTTLED_PERIODS);
}

static void read_unified_memory_stat(const struct cgroup_files *in)
{
    const char *text = text_of(in, "memory.stat");
    take_named(in, text, "anon", USAGE_ANON);
    take_named(in, text, "shmem", USAGE_SHMEM);
    take_named(in, text, "file", USAGE_CACHE);
    split_cache(in->usage);
    take_named(in, text, "slab_reclaimable", USAGE_KERNEL_CACHE);
    take_named(in, text, "hugetlb", USAGE_HUGETLB);
    take_named(in, text, "hugetlb", USAGE_HUGETLB_CHARGED);
    take_faults(in, text, "pgfault");
}

static void read_unified_ooms(const struct cgroup_files *in)
{
    take_named(in, text_of(in, "memory.events"), "oom_kill", USAGE_OOM_KILLS);
}

static void read_unified(const struct cgroup_files *in)
{
    read_unified_cpu(in);
    read_unified_ooms(in);
    /* The peak comes first, so that a cache that grows meanwhile is not taken for a spike. */
    take_amount(in, "memory.peak", USAGE_PEAK);
    read_unified_memory_stat(in);
    take_amount(in, "memory.current", USAGE_CHARGED);
    take_amount(in, "memory.swap.current", USAGE_SWAP);
    take_amount(in, "memory.max", USAGE_LIMIT);

    take_io(in);
    take_pressure(in, "cpu.pressure", USAGE_CPU_SOME);
    take_pressure(in, "memory.pressure", USAGE_MEMORY_SOME);
    take_pressure(in, "io.pressure", USAGE_IO_SOME);
}

/* ---- Version 1 ---- */

static void read_cpuacct(const struct cgroup_files *in)
{
    uint64_t tick = 1000000 / (uint64_t)sysconf(_SC_CLK_TCK), ticks;
    const char *text = text_of(in, "cpuacct.stat");
    if (named(text, "user", &ticks))
        usage_set(in->usage, USAGE_USER, ticks * tick);
    if (named(text, "system", &ticks))
        usage_set(in->usage, USAGE_SYSTEM, ticks * tick);
}

static void read_cpu(const struct cgroup_files *in)
{
    uint64_t nanoseconds;
    const char *text = text_of(in, "cpu.stat");
    take_named(in, text, "nr_throttled", USAGE_THROTTLED_PERIODS);
    if (named(text, "throttled_time", &nanoseconds))
        usage_set(in->usage, USAGE_THROTTLED, nanoseconds / 1000);
}

/* Before Linux 4.12 shared memory has no line: it is the page cache that is on no list of files. */
static void infer_shmem(struct usage *usage, const char *text)
{
    uint64_t active, inactive, locked = 0;
    named(text, "total_unevictable", &locked);
    if (usage->present[USAGE_CACHE] && named(text, "total_active_file", &active) &&
        named(text, "total_inactive_file", &inactive))
        usage_set(usage, USAGE_SHMEM, less(usage->values[USAGE_CACHE], active + inactive + locked));
}

/* The lines without "total_" leave out the steps, where the processes are. */
static void read_memory_stat(const struct cgroup_files *in)
{
    const char *text = text_of(in, "memory.stat");
    take_named(in, text, "total_rss", USAGE_ANON);
    take_named(in, text, "total_shmem", USAGE_SHMEM);
    take_named(in, text, "total_cache", USAGE_CACHE);
    take_named(in, text, "total_swap", USAGE_SWAP);
    if (!in->usage->present[USAGE_SHMEM])
        infer_shmem(in->usage, text);
    split_cache(in->usage);
    take_faults(in, text, "total_pgfault");
}

/* Version 1 does not say how much of the kernel's memory can be reclaimed, but where there is much,
 * nearly all can. */
static void read_memory(const struct cgroup_files *in)
{
    take_amount(in, "memory.max_usage_in_bytes", USAGE_PEAK);
    read_memory_stat(in);
    take_amount(in, "memory.kmem.usage_in_bytes", USAGE_KERNEL_CACHE);
    take_amount(in, "memory.usage_in_bytes", USAGE_CHARGED);
    take_amount(in, "memory.limit_in_bytes", USAGE_LIMIT);
}

/*   8:0 Read 1459200
 *   8:0 Write 314773504
 *   Total 316232704 */
static bool take_blkio(const struct cgroup_files *in, const char *file, size_t read_key)
{
    uint64_t read = 0, written = 0, value;
    const char *at = text_of(in, file);
    if (!at)
        return false;
    for (; *at; at = scan_next_line(at)) {
        at += strcspn(at, " \n");
        if (scan_literal(&at, " Read") && scan_u64(&at, &value))
            read += value;
        else if (scan_literal(&at, " Write") && scan_u64(&at, &value))
            written += value;
    }
    usage_set(in->usage, read_key, read);
    usage_set(in->usage, read_key + 1, written);
    return true;
}

static void read_blkio(const struct cgroup_files *in)
{
    if (!take_blkio(in, "blkio.throttle.io_service_bytes_recursive", USAGE_READ_BYTES))
        take_blkio(in, "blkio.throttle.io_service_bytes", USAGE_READ_BYTES);
    if (!take_blkio(in, "blkio.throttle.io_serviced_recursive", USAGE_READS))
        take_blkio(in, "blkio.throttle.io_serviced", USAGE_READS);
}

void usage_read(struct source *source, int folder, unsigned controllers, struct usage *usage)
{
    const struct cgroup_files in = {source, folder, usage};
    if (controllers & CONTROLLER_UNIFIED)
        read_unified(&in);
    if (controllers & CONTROLLER_CPUACCT)
        read_cpuacct(&in);
    if (controllers & CONTROLLER_CPU)
        read_cpu(&in);
    if (controllers & CONTROLLER_MEMORY)
        read_memory(&in);
    if (controllers & CONTROLLER_BLKIO)
        read_blkio(&in);
}

void usage_read_cpu_time(struct source *source, int folder, unsigned controllers,
                         struct usage *usage)
{
    const struct cgroup_files in = {source, folder, usage};
    if (controllers & CONTROLLER_UNIFIED)
        read_unified_cpu(&in);
    if (controllers & CONTROLLER_CPUACCT)
        read_cpuacct(&in);
}

void usage_read_in_use(struct source *source, const char *path, unsigned controllers,
                       bool wants_ooms, struct usage *usage)
{
    struct folder folder;
    if (!folder_open(&folder, path))
        return;
    const struct cgroup_files in = {source, folder.fd, usage};
    if (controllers & CONTROLLER_UNIFIED)
        read_unified_memory_stat(&in);
    if (controllers & CONTROLLER_UNIFIED && wants_ooms)
        read_unified_ooms(&in);
    if (controllers & CONTROLLER_MEMORY)
        read_memory_stat(&in);
    folder_close(&folder);
}

size_t usage_count_cpus(struct source *source, const char *path, unsigned controllers)
{
    struct folder folder;
    struct cpulist cpus = {0};
    if (!folder_open(&folder, path))
        return 0;
    const char *list = usage_read_cpus(source, folder.fd, controllers);
    folder_close(&folder);
    return list && cpulist_parse(&cpus, list) ? cpulist_count(&cpus) : 0;
}

/* Each size has a file, such as hugetlb.2MB.current or hugetlb.1GB.usage_in_bytes. */
void usage_read_hugetlb(struct source *source, const char *path, struct usage *usage)
{
    struct folder folder;
    if (!folder_open(&folder, path))
        return;
    uint64_t sum = 0, bytes;
    for (const char *name; (name = folder_next_file(&folder));) {
        if (fnmatch("hugetlb.*B.current", name, 0) != 0 &&
            fnmatch("hugetlb.*B.usage_in_bytes", name, 0) != 0)
            continue;
        const char *at = source_read_whole_at(source, folder.fd, name);
        if (at && scan_u64(&at, &bytes))
            usage_set(usage, USAGE_HUGETLB, sum += bytes);
    }
    folder_close(&folder);
}

bool usage_read_own_oom_kills(struct source *source, int folder, uint64_t *count)
{
    return named(source_read_whole_at(source, folder, "memory.oom_control"), "oom_kill", count);
}

const char *usage_read_cpus(struct source *source, int folder, unsigned controllers)
{
    if (!(controllers & (CONTROLLER_UNIFIED | CONTROLLER_CPUSET)))
        return NULL;
    const char *const files[] = {controllers & CONTROLLER_UNIFIED ? "cpuset.cpus.effective"
                                                                  : "cpuset.effective_cpus",
                                 "cpuset.cpus"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct cpulist cpus = {0};
        char *text = source_read_whole_at(source, folder, files[i]);
        if (text)
            text[strcspn(text, "\r\n")] = '\0';
        if (text && *text && cpulist_parse(&cpus, text))
            return text;
    }
    return NULL;
}

bool usage_has_own_cpus(struct source *source, int folder)
{
    const char *at = source_read_whole_at(source, folder, "cpuset.cpus");
    uint64_t first;
    return at && scan_u64(&at, &first);
}
