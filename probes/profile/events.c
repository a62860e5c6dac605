#include "probes/profile/events.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "probes/profile/sample.h"

/* A period in cycles is fixed, so that all samples weigh the same; what one stands for in seconds
 * is measured. Letting the kernel seek a frequency would oversample every new thread. */
#define NOMINAL_HZ 3000000000ULL

/* Groups of events take turns at each tick of the kernel's clock, which is at most 10 ms. */
#define TRIAL_TIME (12 * NS_PER_MS)

enum {
    FORMAT_LOST = 1 << 4, /* from Linux 6.0 */
    SMALLEST_RING = 128 << 10,
    LARGEST_RING = 16 << 20,
    ALL_RINGS = 256 << 20,
    PARANOID_FOR_OWN = 2,
};

struct cpu_ring {
    struct ring ring;
    int cpu;
    uint64_t due;     /* how far it must be drained */
    int64_t earliest; /* the time of its oldest record, or INT64_MAX */
};

static int try_event(struct perf_event_attr attr, int cpu)
{
    attr.disabled = true;
    int fd = perf_open(&attr, 0, cpu);
    return fd < 0 ? fd : close(fd);
}

/* The kernel accepts an event for which it has no counter free, and then never runs it. This thread
 * must stay on a CPU to find that out. */
static bool gets_a_counter(const struct perf_event_attr *event)
{
    struct perf_event_attr attr = {.type = event->type,
                                   .config = event->config,
                                   .read_format = event->read_format,
                                   .exclude_kernel = event->exclude_kernel,
                                   .exclude_hv = true};
    struct event_totals totals = {0};
    int fd = perf_open(&attr, 0, -1);
    if (fd < 0)
        return false;
    int64_t until = clock_read(CLOCK_THREAD_CPUTIME_ID) + TRIAL_TIME;
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < until)
        continue;
    bool runs = read(fd, &totals, sizeof totals) > 0 && totals.running > totals.enabled / 10 * 9;
    close(fd);
    return runs;
}

static struct perf_event_attr clock_event(unsigned frequency, unsigned stack_size)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = NS_PER_SECOND / frequency,
        .sample_type = SAMPLE_FIELDS,
        .sample_regs_user = SAMPLED_REGISTERS,
        .sample_stack_user = stack_size & ~7U,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .wakeup_events = 1 + (frequency - 1) / 1000,
        .inherit = true,
        .exclude_hv = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

static int choose_event(struct perf_event_attr *attr, const struct profile_options *options,
                        int cpu, struct js_error *error)
{
    *attr = clock_event(options->frequency, options->stack_size);
    attr->exclude_kernel = attr->exclude_callchain_kernel = try_event(*attr, cpu) < 0;
    int result = try_event(*attr, cpu);
    if (result < 0)
        return perf_explain(result, "profile", PARANOID_FOR_OWN, error);
    attr->read_format |= FORMAT_LOST;
    if (try_event(*attr, cpu) < 0)
        attr->read_format &= ~(uint64_t)FORMAT_LOST;

    struct perf_event_attr cycles = *attr;
    cycles.type = PERF_TYPE_HARDWARE;
    cycles.config = PERF_COUNT_HW_CPU_CYCLES;
    cycles.sample_period = NOMINAL_HZ / options->frequency;
    /* With two kinds of core, the event would count on one kind only. */
    bool is_hybrid = access("/sys/bus/event_source/devices/cpu_atom", F_OK) == 0;
    if (options->event != PROFILE_CLOCK && !is_hybrid && try_event(cycles, cpu) == 0 &&
        (options->event == PROFILE_CYCLES || gets_a_counter(&cycles)))
        *attr = cycles;
    else if (options->event == PROFILE_CYCLES)
        return error_set(error, ENOENT, "this machine cannot sample cycles; use the CPU clock");
    return 0;
}

/* Its event counts nothing and is our own, so the ring outlives any thread of the target. */
static int open_ring(struct events *events, int cpu, size_t size, struct js_error *error)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = true,
        .exclude_hv = true,
        .watermark = true,
        .wakeup_watermark = (uint32_t)size / 4,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    if (!ARRAY_PUSH(events->rings, (struct cpu_ring){.cpu = cpu}))
        return error_no_memory(error);
    int fd = perf_open(&attr, 0, cpu);
    if (fd < 0)
        return perf_explain(fd, "profile", PARANOID_FOR_OWN, error);
    int result = ring_open(&events->rings.items[events->rings.count - 1].ring, fd, size, error);
    if (!result &&
        epoll_ctl(events->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_from_errno(error, "cannot wait for samples");
    return result;
}

static void close_rings(struct events *events)
{
    while (events->rings.count)
        ring_close(&events->rings.items[--events->rings.count].ring);
}

/* Each holds half a second of samples, if the limit on locked memory allows. */
static int open_rings(struct events *events, const struct cpulist *cpus, size_t bytes_a_second,
                      struct js_error *error)
{
    size_t size = 4 * SMALLEST_RING;
    while (size < bytes_a_second / 2 && size < LARGEST_RING &&
           2 * size * cpulist_count(cpus) <= ALL_RINGS)
        size *= 2;
    for (;; size /= 2) {
        int result = 0;
        for (int cpu = 0; !result && cpu < CPULIST_MAX; cpu++)
            if (cpulist_has(cpus, (size_t)cpu))
                result = open_ring(events, cpu, size, error);
        events->fill_time = (int64_t)(size * NS_PER_SECOND / bytes_a_second);
        if ((result != -EPERM && result != -ENOMEM) || size == SMALLEST_RING)
            return result;
        close_rings(events);
    }
}

int events_open(struct events *events, const struct profile_options *options, bool from_exec,
                struct js_error *error)
{
    struct cpulist cpus;
    int first = 0;
    *events = (struct events){.ready = epoll_create1(EPOLL_CLOEXEC)};
    if (events->ready < 0 || getrlimit(RLIMIT_NOFILE, &events->old_files) < 0)
        return error_from_errno(error, "cannot wait for samples");
    rlim_t most = events->old_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    if (!SAMPLED_REGISTERS)
        return error_set(error, ENOTSUP, "profiling needs x86-64, AArch64 or POWER");
    int result = perf_online_cpus(&cpus, error);
    while (!result && !cpulist_has(&cpus, (size_t)first))
        first++;
    if (result < 0 || (result = choose_event(&events->attr, options, first, error)) < 0)
        return result;
    events->attr.disabled = events->attr.enable_on_exec = from_exec;
    return open_rings(events, &cpus, (size_t)options->frequency * options->stack_size, error);
}

static void close_event(struct events *events, int fd)
{
    struct event_totals totals = {0};
    if (read(fd, &totals, sizeof totals) > 0) {
        events->closed.count += totals.count;
        events->closed.enabled += totals.enabled;
        events->closed.running += totals.running;
        events->closed.lost += totals.lost;
    }
    close(fd);
}

int events_attach(struct events *events, pid_t tid, struct js_error *error)
{
    if (!ARRAY_RESERVE(events->open, events->open.count + events->rings.count))
        return error_no_memory(error);
    for (size_t i = 0; i < events->rings.count; i++) {
        const struct cpu_ring *ring = &events->rings.items[i];
        int fd = perf_open(&events->attr, tid, ring->cpu);
        if (fd == -ENODEV) /* the CPU has gone offline */
            continue;
        if (fd >= 0)
            events->open.items[events->open.count++] = (struct pollfd){.fd = fd};
        int result = fd < 0 ? fd : ring_attach(&ring->ring, fd);
        if (result < 0)
            return perf_explain(result == -EPERM ? -EACCES : result, "profile", PARANOID_FOR_OWN,
                                error);
    }
    return 0;
}

void events_sweep(struct events *events)
{
    size_t kept = 0;
    if (poll(events->open.items, events->open.count, 0) <= 0)
        return;
    for (size_t i = 0; i < events->open.count; i++) {
        if (events->open.items[i].revents & POLLHUP)
            close_event(events, events->open.items[i].fd);
        else
            events->open.items[kept++] = events->open.items[i];
    }
    events->open.count = kept;
}

void events_stop(struct events *events)
{
    while (events->open.count)
        close_event(events, events->open.items[--events->open.count].fd);
}

static void look_ahead(struct cpu_ring *ring)
{
    const struct perf_event_header *record = ring_peek(&ring->ring);
    ring->earliest = record ? record_stamp(record)->time : INT64_MAX;
}

/* The ring with the oldest record, or NULL once none has any that are due. */
static struct cpu_ring *next_ring(struct events *events)
{
    struct cpu_ring *next = events->rings.items;
    bool is_due = false;
    for (struct cpu_ring *ring = next; ring < events->rings.items + events->rings.count; ring++) {
        is_due |= ring->ring.tail < ring->due;
        next = ring->earliest < next->earliest ? ring : next;
    }
    return is_due ? next : NULL;
}

/* A sample needs the mapping that was made before it, perhaps on another CPU. Whatever came before
 * a record that a first look at the rings sees, a second look sees too. */
int events_drain(struct events *events, events_fn *take, void *context)
{
    for (size_t i = 0; i < events->rings.count; i++) {
        ring_refresh(&events->rings.items[i].ring);
        events->rings.items[i].due = events->rings.items[i].ring.head;
    }
    for (size_t i = 0; i < events->rings.count; i++) {
        ring_refresh(&events->rings.items[i].ring);
        look_ahead(&events->rings.items[i]);
    }
    int result = 0;
    for (struct cpu_ring *ring; !result && (ring = next_ring(events));) {
        result = take(context, (uint32_t)ring->cpu, ring_peek(&ring->ring));
        ring_pop(&ring->ring);
        look_ahead(ring);
    }
    return result;
}

/* A thread's event is enabled wherever the thread runs, and running only on its own CPU. */
void events_describe(const struct events *events, struct profile *profile)
{
    const struct event_totals *totals = &events->closed;
    double period = (double)events->attr.sample_period, running = (double)totals->running / 1e9;
    for (size_t i = 0; i < events->rings.count; i++) {
        profile->lost += events->rings.items[i].ring.lost;
        profile->throttled += events->rings.items[i].ring.throttled;
    }
    /* A ring tells of a loss only with its next record. */
    profile->lost = totals->lost > profile->lost ? totals->lost : profile->lost;
    profile->has_kernel = !events->attr.exclude_kernel;
    profile->event = events->attr.type == PERF_TYPE_HARDWARE ? PROFILE_CYCLES : PROFILE_CLOCK;
    profile->cpu_seconds = running;
    profile->seconds_per_sample = period / 1e9;
    profile->counted_share = 1;
    if (profile->event == PROFILE_CLOCK)
        return;
    double enabled = (double)totals->enabled / 1e9 / (double)events->rings.count;
    if (enabled > running) {
        profile->cpu_seconds = enabled;
        profile->counted_share = running / enabled;
    }
    profile->seconds_per_sample =
        totals->count ? period * profile->cpu_seconds / (double)totals->count : period / NOMINAL_HZ;
}

void events_close(struct events *events)
{
    events_stop(events);
    close_rings(events);
    free(events->rings.items);
    free(events->open.items);
    if (events->ready >= 0)
        close(events->ready);
    if (events->old_files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &events->old_files);
}
