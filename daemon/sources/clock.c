/* Clock rates and throttling, with no PMU. Each /sys/devices/system/cpu/cpuN may have:
 *
 *   cpufreq/scaling_cur_freq                           2793000, in kHz
 *   cpufreq/cpuinfo_max_freq                           3500000
 *   thermal_throttle/core_throttle_count               0, the same for each thread of the core
 *   thermal_throttle/package_throttle_count            12, the same for each CPU of the package
 *   thermal_throttle/package_throttle_total_time_ms    340, since Linux 5.5
 *
 * Before Linux 5.18, the first of these interrupts the CPU and may sleep for 10 ms. So it is read
 * for only a few CPUs, which take turns. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cpulist.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

#define CPUS "/sys/devices/system/cpu/cpu"
#define FIRST_PERIOD (5 * NS_PER_SECOND)
#define PERIOD (50 * NS_PER_SECOND)

enum {
    CPUS_OF_A_PACKAGE = 4,
    BUSY_PERCENT = 90,
};

enum {
    BUSY_KHZ,
    HIGHEST_KHZ,
    CORE_THROTTLES,
    PACKAGE_THROTTLES,
    THROTTLED,
    N_KEYS
};

static const char *const keys[] = {"busy_khz", "highest_khz", "core_throttles", "package_throttles",
                                   "throttled"};

struct clock_package {
    uint64_t number, highest_khz, khz_sum, core_throttles;
    size_t n_busy;
    bool counts_cores;
    struct source_file *throttles, *throttled;
};

struct clock_cpu {
    uint64_t number, busy, total; /* ticks */
    size_t package;
    bool is_busy;
    struct source_file *throttles; /* only for a core's first thread */
    uint64_t n_throttles;
};

struct clocks {
    struct rec_rows *table;
    ARRAY(struct clock_package) packages;
    ARRAY(struct clock_cpu) cpus; /* in order */
    size_t first_in_turn;
    int64_t next_reading; /* steady time; 0 while the node has no job */
};

/* NULL if the CPU has no such file. */
static struct source_file *throttle_file(struct source *source, uint64_t cpu, const char *name)
{
    if (!source_exists(source, CPUS "%d/thermal_throttle/%s", (int)cpu, name))
        return NULL;
    return source_file(source, SOURCE_FILE_WHOLE, CPUS "%d/thermal_throttle/%s", (int)cpu, name);
}

static bool add_cpu(struct source *source, struct clocks *clocks, uint64_t number)
{
    struct clock_cpu cpu = {.number = number};
    uint64_t id = 0, first_thread = number, highest = 0;
    source_read_u64(source, &id, CPUS "%d/topology/physical_package_id", (int)number);
    while (cpu.package < clocks->packages.count && clocks->packages.items[cpu.package].number != id)
        cpu.package++;
    if (cpu.package == clocks->packages.count) {
        struct clock_package fresh = {
            .number = id,
            .throttles = throttle_file(source, number, "package_throttle_count"),
            .throttled = throttle_file(source, number, "package_throttle_total_time_ms")};
        if (!ARRAY_PUSH(clocks->packages, fresh))
            return false;
    }
    struct clock_package *package = &clocks->packages.items[cpu.package];
    source_read_u64(source, &highest, CPUS "%d/cpufreq/cpuinfo_max_freq", (int)number);
    if (highest > package->highest_khz)
        package->highest_khz = highest;
    const char *threads = source_read(source, CPUS "%d/topology/thread_siblings_list", (int)number);
    if (threads)
        scan_u64(&threads, &first_thread);
    if (first_thread == number)
        cpu.throttles = throttle_file(source, number, "core_throttle_count");
    package->counts_cores |= cpu.throttles != NULL;
    return ARRAY_PUSH(clocks->cpus, cpu);
}

static int clock_source_open(struct source *source, void *state)
{
    struct clocks *clocks = state;
    struct source_paths folders = {0};
    if (source_is_one_shot(source) || source_command_pid(source))
        return source_absent(source, "only a node's daemon reads it");
    if (!source_exists(source, CPUS "0/cpufreq") &&
        !source_exists(source, CPUS "0/thermal_throttle"))
        return source_absent(source, "the CPUs have neither cpufreq nor thermal_throttle");
    if (source_glob(source, &folders, CPUS "[0-9]*/topology") < 0)
        return source_no_memory(source);
    for (size_t i = 0; i < folders.count; i++) {
        const char *at = folders.items[i] + strlen(CPUS);
        uint64_t number;
        if (scan_u64(&at, &number) && number < CPULIST_MAX && !add_cpu(source, clocks, number))
            return source_no_memory(source);
    }
    clocks->table = source_table(source, "clock", keys, N_KEYS);
    return clocks->table ? 0 : -EINVAL;
}

/*   cpu0 44490 19 21045 1087069 220 1 3410 0 0 0 */
static void find_busy_cpus(struct source *source, struct clocks *clocks)
{
    const char *at = source_proc_stat(source);
    ARRAY_EACH (cpu, clocks->cpus) {
        char label[32];
        snprintf(label, sizeof label, "\ncpu%d ", (int)cpu->number);
        const char *line = at ? strstr(at, label) : NULL;
        uint64_t busy = 0, total = 0, ticks;
        if (line)
            at = line + strlen(label);
        for (int column = 0; line && column < 8 && scan_u64(&at, &ticks); column++) {
            busy += column < 3 ? ticks : 0;
            total += ticks;
        }
        cpu->is_busy = clocks->next_reading && total > cpu->total && busy > cpu->busy &&
                       (busy - cpu->busy) * 100 >= (total - cpu->total) * BUSY_PERCENT;
        cpu->busy = busy;
        cpu->total = total;
    }
}

static void read_cpus(struct source *source, struct clocks *clocks)
{
    find_busy_cpus(source, clocks);
    for (size_t i = 0; i < clocks->packages.count; i++) {
        struct clock_package *package = &clocks->packages.items[i];
        package->n_busy = package->khz_sum = package->core_throttles = 0;
    }
    for (size_t i = 0; i < clocks->cpus.count; i++) {
        struct clock_cpu *cpu =
            &clocks->cpus.items[(clocks->first_in_turn + i) % clocks->cpus.count];
        struct clock_package *package = &clocks->packages.items[cpu->package];
        uint64_t khz;
        /* A CPU that has gone offline keeps its count. */
        if (cpu->throttles)
            source_file_u64(cpu->throttles, &cpu->n_throttles);
        package->core_throttles += cpu->n_throttles;
        if (cpu->is_busy && package->n_busy < CPUS_OF_A_PACKAGE &&
            source_read_u64(source, &khz, CPUS "%d/cpufreq/scaling_cur_freq", (int)cpu->number)) {
            package->khz_sum += khz;
            package->n_busy++;
        }
    }
    clocks->first_in_turn += CPUS_OF_A_PACKAGE;
    clocks->next_reading = clock_steady() + (clocks->next_reading ? PERIOD : FIRST_PERIOD);
}

static int clock_source_read(struct source *source, void *state)
{
    struct clocks *clocks = state;
    if (!source_jobs(source).count) {
        clocks->next_reading = 0;
        return 0;
    }
    if (clock_steady() >= clocks->next_reading)
        read_cpus(source, clocks);
    for (size_t i = 0; i < clocks->packages.count; i++) {
        const struct clock_package *package = &clocks->packages.items[i];
        char device[24];
        struct rec_row row;
        uint64_t value;
        snprintf(device, sizeof device, "%u", (unsigned)package->number);
        if (!source_row(source, clocks->table, device, &row))
            continue;
        if (package->n_busy)
            rec_row_set(row, BUSY_KHZ, package->khz_sum / package->n_busy);
        if (package->highest_khz)
            rec_row_set(row, HIGHEST_KHZ, package->highest_khz);
        if (package->counts_cores)
            rec_row_set(row, CORE_THROTTLES, package->core_throttles);
        if (package->throttles && source_file_u64(package->throttles, &value))
            rec_row_set(row, PACKAGE_THROTTLES, value);
        if (package->throttled && source_file_u64(package->throttled, &value))
            rec_row_set(row, THROTTLED, value);
    }
    return 0;
}

static void clock_source_close(struct source *source, void *state)
{
    struct clocks *clocks = state;
    (void)source;
    free(clocks->packages.items);
    free(clocks->cpus.items);
}

const struct source_class clock_source = {
    .name = "clock",
    .about = "clock rate and throttling of each CPU package",
    .state_size = sizeof(struct clocks),
    .may_block = true,
    .needs = {CPUS "0/cpufreq", CPUS "0/thermal_throttle"},
    .open = clock_source_open,
    .read = clock_source_read,
    .close = clock_source_close,
};
