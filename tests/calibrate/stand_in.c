/* Linked into jobstatsd in place of the kernel's counters and of the loops. The counters count as
 * Intel's FP_ARITH events and memory controllers do, and each runs for half of the time. With
 * STAND_IN_BUSY they never run. With STAND_IN_COMMAND, the first FMA runs that command. The loops
 * count as having had the CPUs to themselves, or half of them with STAND_IN_DISTURBED. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "daemon/calibrate/loops.h"
#include "daemon/calibrate/workers.h"
#include "daemon/perf/group.h"
#include "daemon/source_api/source.h"

/* The linker's --wrap sends calls of the name here. */
#define REPLACEMENT(name) __typeof__(name) stand_in_##name __asm__("__wrap_" #name)
REPLACEMENT(loops_list);
REPLACEMENT(workers_run);
__typeof__(workers_run) real_workers_run __asm__("__real_workers_run");
REPLACEMENT(source_is_live);
REPLACEMENT(perf_group_try);
REPLACEMENT(perf_group_open);
REPLACEMENT(perf_group_read);

enum {
    MOST_FDS = 4096,
    FP_ARITH = 0xc7,
    SCALAR_DOUBLE = 0x1,
    SINGLE_128 = 0x8,
    DOUBLE_256 = 0x10,
    CAS_READ = 0x304,
    CAS_WRITE = 0xc04,
    LINES_A_ROUND = LOOP_STEP / 64
};

static atomic_uint_fast64_t scalars, singles, doubles, reads, writes;
static struct perf_code codes_of[MOST_FDS][PERF_GROUP_MAX];

static void scalar_double(void *data, uint64_t rounds)
{
    (void)data;
    scalars += rounds;
}

static void sse_single(void *data, uint64_t rounds)
{
    (void)data;
    singles += rounds;
}

static void avx_double_fma(void *data, uint64_t rounds)
{
    static atomic_flag has_run = ATOMIC_FLAG_INIT;
    const char *command = getenv("STAND_IN_COMMAND");
    (void)data;
    if (command && !atomic_flag_test_and_set(&has_run) && system(command) != 0)
        abort();
    doubles += 2 * rounds;
}

static void memory_read(void *data, uint64_t rounds)
{
    (void)data;
    reads += LINES_A_ROUND * rounds;
}

static void memory_update(void *data, uint64_t rounds)
{
    memory_read(data, rounds);
    writes += LINES_A_ROUND * rounds;
}

size_t stand_in_loops_list(struct loop loops[MOST_LOOPS])
{
    static const struct loop all[] = {
        {"scalar_double", scalar_double, LOOP_SCALAR, true, 1},
        {"sse_single", sse_single, LOOP_VECTOR, false, 4},
        {"avx_double_fma", avx_double_fma, LOOP_VECTOR, true, 8},
        {"memory_read", memory_read, LOOP_MEMORY, false, LOOP_STEP},
        {"memory_update", memory_update, LOOP_MEMORY, false, 2 * LOOP_STEP}};
    memcpy(loops, all, sizeof all);
    return COUNT_OF(all);
}

bool stand_in_source_is_live(const struct source *source)
{
    (void)source;
    return true;
}

/* Four to a group, so that there are several. */
int stand_in_perf_group_try(const struct perf_code *codes, size_t count, struct perf_target target)
{
    (void)codes;
    (void)target;
    return count <= 4 ? 0 : -EBUSY;
}

int stand_in_perf_group_open(struct perf_group *group, const struct perf_code *codes, size_t count,
                             struct perf_target target)
{
    (void)target;
    for (group->count = 0; group->count < count; group->count++)
        group->fds[group->count] = eventfd(0, EFD_CLOEXEC);
    if (!count || group->fds[0] < 0 || group->fds[0] >= MOST_FDS)
        abort();
    memcpy(codes_of[group->fds[0]], codes, count * sizeof *codes);
    return 0;
}

static uint64_t count_of(uint64_t code)
{
    uint64_t mask = code >> 8;
    if ((code & 0xff) != FP_ARITH)
        return code == CAS_READ ? reads : code == CAS_WRITE ? writes : 0;
    return (mask & SCALAR_DOUBLE ? scalars : 0) + (mask & SINGLE_128 ? singles : 0) +
           (mask & DOUBLE_256 ? doubles : 0);
}

/* Each of the two CPUs of the tests' node, and each of its two sockets, has half of the work. */
int stand_in_perf_group_read(const struct perf_group *group, struct perf_counts *counts)
{
    uint64_t now = (uint64_t)clock_monotonic();
    *counts = (struct perf_counts){group->count, now, .running = now / 2};
    if (getenv("STAND_IN_BUSY"))
        counts->running = 0;
    for (size_t i = 0; counts->running && i < group->count; i++)
        counts->values[i] = count_of(codes_of[group->fds[0]][i].config[0]) / 4;
    return 0;
}

int stand_in_workers_run(struct workers *workers, const struct loop *loop, int64_t duration,
                         struct work_done *done, struct js_error *error)
{
    int result = real_workers_run(workers, loop, duration, done, error);
    workers->cpu_time =
        workers->elapsed * (int64_t)workers->count / (getenv("STAND_IN_DISTURBED") ? 2 : 1);
    return result;
}
