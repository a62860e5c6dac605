#include "daemon/calibrate/workers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cpulist.h"
#include "base/text.h"
#include "daemon/sampling/host.h"

enum {
    N_WINDOWS = 9,
    N_SETTLING_WINDOWS = 1,
    BATCH_ROUNDS = 1024, /* far less than a window's worth */
    BATCH_BYTES = BATCH_ROUNDS * LOOP_STEP,
    TIMES_THE_CACHES = 16,
    BYTES_FOR_UNKNOWN_CACHES = 64 << 20
};

struct worker {
    _Alignas(256) atomic_uint_fast64_t batches; /* in a cache line of its own */
    struct workers *all;
    size_t cpu;
    pthread_t thread;
    char *memory;
    size_t size, passed; /* bytes */
};

static size_t count_listed(const char *root, const char *path)
{
    char text[HOST_CPUS_SIZE];
    struct cpulist cpus = {0};
    cpulist_parse(&cpus, host_read_line(root, path, text, sizeof text));
    return MAX(cpulist_count(&cpus), 1);
}

/* So much that the CPU's share of the caches holds next to none of it. */
static size_t memory_wanted(const char *root, size_t cpu)
{
    size_t share = 0;
    for (int index = 0;; index++) {
        char path[96], text[32];
        uint64_t size;
        int length = snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/cache/index%d/",
                              cpu, index);
        snprintf(path + length, sizeof path - (size_t)length, "size");
        if (!text_to_size(host_read_line(root, path, text, sizeof text), &size))
            return share ? TIMES_THE_CACHES * share : BYTES_FOR_UNKNOWN_CACHES;
        snprintf(path + length, sizeof path - (size_t)length, "shared_cpu_list");
        share += size / count_listed(root, path);
    }
}

static int add_worker(struct workers *workers, const char *root, size_t cpu, size_t most_memory,
                      struct js_error *error)
{
    char path[96];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
             cpu);
    workers->n_cores += 1 / (double)count_listed(root, path);
    size_t wanted = memory_wanted(root, cpu);
    size_t size = (MIN(wanted, most_memory) / BATCH_BYTES + 1) * BATCH_BYTES;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_no_memory(error);
    workers->items[workers->count++] =
        (struct worker){.all = workers, .cpu = cpu, .memory = memory, .size = size};
    return 0;
}

int workers_new(struct workers *workers, const char *root, struct js_error *error)
{
    char text[HOST_CPUS_SIZE];
    struct cpulist online = {0};
    cpulist_parse(&online, host_read_line(root, HOST_ONLINE_CPUS, text, sizeof text));
    size_t count = cpulist_count(&online);
    if (!count)
        return error_set(error, EBADMSG, "the kernel's list of online CPUs is unreadable");
    workers->items = aligned_alloc(_Alignof(struct worker), count * sizeof *workers->items);
    size_t most_memory = (size_t)sysconf(_SC_PHYS_PAGES) / 4 / count * (size_t)getpagesize();
    int result = workers->items ? 0 : error_no_memory(error);
    for (size_t cpu = 0; !result && cpu < CPULIST_MAX; cpu++)
        if (cpulist_has(&online, cpu))
            result = add_worker(workers, root, cpu, most_memory, error);
    return result;
}

void workers_free(struct workers *workers)
{
    for (size_t i = 0; i < workers->count; i++)
        munmap(workers->items[i].memory, workers->items[i].size);
    free(workers->items);
}

bool workers_have_memory(const struct workers *workers)
{
    for (size_t i = 0; i < workers->count; i++)
        if (workers->items[i].passed < workers->items[i].size)
            return false;
    return true;
}

static void *work(void *context)
{
    struct worker *worker = context;
    const struct loop *loop = worker->all->loop;
    uint64_t batches = 0;
    do {
        loop->run(worker->memory + worker->passed % worker->size, BATCH_ROUNDS);
        worker->passed += loop->kind == LOOP_MEMORY ? BATCH_BYTES : 0;
        atomic_store_explicit(&worker->batches, ++batches, memory_order_relaxed);
    } while (!atomic_load_explicit(&worker->all->stopping, memory_order_relaxed));
    return NULL;
}

static int start_worker(struct worker *worker, struct js_error *error)
{
    cpu_set_t cpus[CPULIST_MAX / CPU_SETSIZE] = {0};
    pthread_attr_t attributes;
    CPU_SET_S(worker->cpu, sizeof cpus, cpus);
    worker->batches = 0;
    pthread_attr_init(&attributes);
    int code = pthread_attr_setaffinity_np(&attributes, sizeof cpus, cpus);
    if (!code)
        code = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    return code ? error_set(error, code, "cannot run on CPU %zu: %s", worker->cpu,
                            code == EINVAL ? "it is outside this process's cpuset" : strerror(code))
                : 0;
}

static double work_so_far(const struct workers *workers)
{
    uint64_t batches = 0;
    for (size_t i = 0; i < workers->count; i++)
        batches += workers->items[i].batches;
    return (double)batches * BATCH_ROUNDS * workers->loop->work;
}

static int by_rate(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

/* The median window's. A short disturbance does not lower it, and a short burst, which no job could
 * keep up, does not raise it. */
static double find_rate(const struct workers *workers, int64_t duration)
{
    struct timespec window = clock_timespec(duration / (N_WINDOWS + N_SETTLING_WINDOWS));
    double rates[N_WINDOWS];
    /* At first the clock rate is higher, and the caches take up what is written. */
    for (size_t i = 0; i < N_SETTLING_WINDOWS; i++)
        nanosleep(&window, NULL);
    for (size_t i = 0; i < N_WINDOWS; i++) {
        int64_t start = clock_steady();
        double before = work_so_far(workers);
        nanosleep(&window, NULL);
        double amount = work_so_far(workers) - before;
        rates[i] = amount * NS_PER_SECOND / (double)(clock_steady() - start + 1);
    }
    qsort(rates, N_WINDOWS, sizeof *rates, by_rate);
    return rates[N_WINDOWS / 2];
}

int workers_run(struct workers *workers, const struct loop *loop, int64_t duration,
                struct work_done *done, struct js_error *error)
{
    size_t started = 0;
    int result = 0;
    workers->loop = loop;
    workers->stopping = false;
    int64_t start = clock_steady(), cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    while (started < workers->count && !(result = start_worker(&workers->items[started], error)))
        started++;
    done->rate = result ? 0 : find_rate(workers, duration);
    workers->stopping = true;
    while (started)
        pthread_join(workers->items[--started].thread, NULL);
    done->amount = result ? 0 : work_so_far(workers);
    int64_t elapsed = clock_steady() - start + 1;
    done->cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_time;
    workers->cpu_time += done->cpu_time;
    workers->elapsed += elapsed;
    /* On a very busy machine, most windows may have seen no batch end. */
    if (done->rate <= 0)
        done->rate = done->amount * NS_PER_SECOND / (double)elapsed;
    return result;
}
