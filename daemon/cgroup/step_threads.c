/* The threads of a job's steps: their waits and their CPUs. A thread's schedstat has the
 * nanoseconds that it ran and that it waited for a CPU, and how often it got one:
 *
 *   1205170000 62016 17
 *
 * For the rest of the time it slept. The kernel times sleeps for I/O only with delay accounting,
 * which is off by default and leaves out file servers. So the time asleep, which is exact, is put
 * down to whatever the thread is next found waiting for. */
#include "daemon/cgroup/steps.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/common/folder.h"
#include "daemon/common/scan.h"

/* In less time than this, a shell that starts a program looks as busy as the program. */
#define SHORTEST_BUSY_TIME (100 * NS_PER_MS)
#define BUSY_ONE_IN 4

/* Lustre and FUSE wait for their servers in these, in the same state as sleep(3). */
static const char *const file_waits[] = {"ptlrpc_set_wait", "ldlm_completion_ast",
                                         "cl_sync_io_wait", "request_wait_answer"};

struct thread_waits {
    double cpu, io, busy; /* nanoseconds, and a number of threads */
    size_t count;
};

static struct step_thread *find_or_add(struct job_steps *steps, pid_t id, bool *is_new)
{
    uint64_t hash = hash_mix(0, (uint64_t)id);
    for (size_t step = 0, number; (number = hash_table_next(&steps->by_thread_id, hash, &step));)
        if (steps->threads.items[number - 1].id == id)
            return &steps->threads.items[number - 1];
    *is_new = true;
    if (!ARRAY_PUSH(steps->threads, (struct step_thread){.id = id}) ||
        !hash_table_add(&steps->by_thread_id, hash, steps->threads.count)) {
        steps->out_of_memory = true;
        return NULL;
    }
    return &steps->threads.items[steps->threads.count - 1];
}

static bool sleeps_for_files(const struct job_reading *reading, pid_t pid, pid_t id, char state)
{
    /* Version 1's freezer leaves threads in the state of a wait for a disk. */
    if (reading->is_suspended || state != 'S')
        return !reading->is_suspended && (state == 'D' || state == 'I');
    const char *place =
        source_read_whole(reading->source, "/proc/%d/task/%d/wchan", (int)pid, (int)id);
    for (size_t i = 0; place && i < COUNT_OF(file_waits); i++)
        if (text_starts(place, file_waits[i]))
            return true;
    return false;
}

static bool read_times(struct source *source, const struct step_process *process, pid_t id,
                       uint64_t *ran, uint64_t *waited)
{
    uint64_t turns;
    const char *at = id == process->pid ? source_read_whole(source, "/proc/%d/schedstat", (int)id)
                                        : source_read_whole(source, "/proc/%d/task/%d/schedstat",
                                                            process->pid, (int)id);
    /* A kernel that does not keep these gives zeros. */
    return at && scan_u64(&at, ran) && scan_u64(&at, waited) && scan_u64(&at, &turns) && turns &&
           (*ran | *waited) < UINT64_C(1) << 61;
}

static void read_thread(struct job_steps *steps, const struct job_reading *reading,
                        const struct step_process *process, pid_t id, struct thread_waits *waits)
{
    bool is_new = false;
    struct step_thread *thread = find_or_add(steps, id, &is_new);
    uint64_t ran, waited;
    if (!thread)
        return;
    thread->is_found = true;
    thread->is_first = id == process->pid;
    thread->place = process->place;
    if (!read_times(reading->source, process, id, &ran, &waited))
        return;
    if (ran < thread->ran || waited < thread->waited) /* its id was used again */
        thread->ran = thread->waited = 0;
    int64_t elapsed = steps->looked ? steps->walked - steps->looked : 0;
    int64_t runnable = (int64_t)(ran - thread->ran + waited - thread->waited);

    /* One that has not run sleeps as it did, and one that has not slept is of no interest. */
    struct process_stat stat = process->stat;
    bool may_have_changed = is_new || runnable || thread->was_running;
    bool has_state =
        may_have_changed &&
        (thread->is_first || ((is_new || thread->slept + elapsed - runnable > elapsed / 100) &&
                              process_read_stat(reading->source, process->pid, id, &stat)));
    int64_t life = has_state && is_new && source_is_live(reading->source)
                       ? steps->walked - stat.start
                       : elapsed;
    if (has_state && stat.state != 'R')
        thread->last_sleep =
            sleeps_for_files(reading, process->pid, id, stat.state) ? SLEEP_FOR_FILES : SLEEP_OTHER;
    thread->was_running = has_state ? stat.state == 'R' : may_have_changed;
    /* Nothing is known of the sleeps of one that is older than the last look. */
    thread->slept += life <= elapsed + SHORTEST_BUSY_TIME ? life - runnable : 0;
    if (thread->last_sleep && thread->slept > 0) {
        waits->io += thread->last_sleep == SLEEP_FOR_FILES ? (double)thread->slept : 0;
        thread->slept = 0;
    }
    thread->is_busy = life >= SHORTEST_BUSY_TIME && runnable >= life / BUSY_ONE_IN;
    /* Others may have stood for it until now, so its past has been counted. */
    if (!is_new || !process->has_unread_threads) {
        waits->busy += thread->is_busy;
        waits->cpu += (double)(waited - thread->waited);
        waits->count++;
    }
    thread->ran = ran;
    thread->waited = waited;
}

static void add_waits(const struct job_steps *steps, struct part *part, struct thread_waits waits,
                      double scale)
{
    if (!part || !waits.count)
        return;
    part_set(part, PART_CPU_WAIT,
             part->values[PART_CPU_WAIT] + (uint64_t)MIN(scale * waits.cpu / 1000, 0x1p60));
    if (steps->looked)
        part_set(part, PART_IO_WAIT,
                 part->values[PART_IO_WAIT] + (uint64_t)MIN(scale * waits.io / 1000, 0x1p60));
    part->sums[PART_BUSY_THREADS] += (uint64_t)MIN(scale * waits.busy + 0.5, 0x1p32);
}

/* With room for only `most` threads, those that are read stand for the others. */
static void read_threads(struct job_steps *steps, const struct job_reading *reading,
                         struct step_process *process, size_t most)
{
    struct thread_waits first = {0}, others = {0};
    char path[PATH_MAX];
    struct folder folder;
    uint64_t id;
    size_t count = 1;
    read_thread(steps, reading, process, process->pid, &first);
    if (process->stat.threads > 1 && most > 1 &&
        folder_open(&folder, source_path(reading->source, path, "/proc/%d/task", process->pid))) {
        for (const char *name; count < most && (name = folder_next(&folder));) {
            if (text_to_u64(name, &id) && id != (uint64_t)process->pid) {
                read_thread(steps, reading, process, (pid_t)id, &others);
                count++;
            }
        }
        folder_close(&folder);
    }
    bool is_cut = count == most && count > 1 && process->stat.threads > count;
    double scale = (is_cut || process->has_unread_threads) && others.count
                       ? (double)(MAX(process->stat.threads, count) - 1) / (double)others.count
                       : 1;
    process->has_unread_threads = is_cut;
    const int places[] = {process->place.step, process->place.rank};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        add_waits(steps, job_steps_part(steps, places[i]), first, 1);
        add_waits(steps, job_steps_part(steps, places[i]), others, scale);
    }
}

static void drop_ended(struct job_steps *steps)
{
    struct step_thread *all = steps->threads.items;
    size_t kept = 0;
    for (size_t i = 0; i < steps->threads.count; i++)
        if (all[i].is_found)
            all[kept++] = all[i];
    if (kept == steps->threads.count)
        return;
    steps->threads.count = kept;
    hash_table_clear(&steps->by_thread_id);
    for (size_t i = 0; i < kept; i++)
        steps->out_of_memory |=
            !hash_table_add(&steps->by_thread_id, hash_mix(0, (uint64_t)all[i].id), i + 1);
}

/* The CPUs are those of the look with most busy threads. A shell or one of MPI's helper threads
 * that may run anywhere would hide that the working threads may not. */
static void take_cpus(struct job_steps *steps, const struct job_reading *reading, int place)
{
    struct part *part = job_steps_part(steps, place);
    uint64_t busy = part->sums[PART_BUSY_THREADS];
    if (!part->kind || !part->sums[PART_PROCESSES] ||
        (part->present[PART_BUSY_THREADS] && busy < part->values[PART_BUSY_THREADS]))
        return;
    if (part->present[PART_CPU_WAIT])
        part_set(part, PART_BUSY_THREADS, busy);
    struct cpulist cpus = {0};
    for (size_t i = 0; i < steps->threads.count; i++) {
        const struct step_thread *thread = &steps->threads.items[i];
        if ((thread->place.step == place || thread->place.rank == place) &&
            (busy ? thread->is_busy : thread->is_first))
            process_add_cpus(reading->source, thread->id, &cpus);
    }
    size_t count = cpulist_count(&cpus), first = 0;
    if (!count)
        return;
    while (!cpulist_has(&cpus, first))
        first++;
    part_set(part, PART_THREAD_CPUS, count);
    part_set(part, PART_FIRST_CPU, first);
}

void step_threads_look(struct job_steps *steps, const struct job_reading *reading)
{
    uint64_t total = 0;
    for (size_t i = 0; i < steps->processes.count; i++)
        total += MIN(steps->processes.items[i].stat.threads, UINT32_MAX);
    for (size_t i = 0; i < steps->threads.count; i++)
        steps->threads.items[i].is_found = steps->threads.items[i].is_busy = false;
    bool is_cut = total > steps->room_for_threads;
    steps->lacks_threads |= is_cut;
    for (size_t i = 0; i < steps->processes.count; i++) {
        struct step_process *process = &steps->processes.items[i];
        uint64_t share = MIN(process->stat.threads, UINT32_MAX);
        if (is_cut)
            share = MAX(2, share * steps->room_for_threads / total);
        read_threads(steps, reading, process, share);
    }
    drop_ended(steps);
    for (int i = 0; i < (int)steps->parts.count; i++)
        take_cpus(steps, reading, i);
}
