/* The processes of a job's steps: their programs, memory and system calls, and mpirun's ranks. */
#include "daemon/cgroup/steps.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "daemon/common/scan.h"

/* A launcher starts these to reach other nodes. */
#define RELAYS "srun ssh rsh"

enum {
    MOST_ANCESTORS = 32
};

static struct step_process *find(const struct job_steps *steps, pid_t pid)
{
    uint64_t hash = hash_mix(0, (uint64_t)pid);
    for (size_t step = 0, number; (number = hash_table_next(&steps->by_pid, hash, &step));)
        if (steps->processes.items[number - 1].pid == pid)
            return &steps->processes.items[number - 1];
    return NULL;
}

static bool fits_any(const char *patterns, const char *name)
{
    char pattern[64];
    while (scan_word(&patterns, ' ', pattern, sizeof pattern))
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

/*   rchar: 6986
 *   wchar: 10
 *   syscr: 12
 *   syscw: 1 */
static void read_io(const struct job_reading *reading, struct step_process *process)
{
    /* The file takes a lock that older kernels hold for all of an exec, even from a dead server. */
    if (process->stat.state == 'D' && reading->tree->exec_blocks_readers)
        return;
    uint64_t counts[PART_USER];
    const char *at = source_read_whole(reading->source, "/proc/%d/io", (int)process->pid);
    for (size_t key = 0; key < COUNT_OF(counts); key++)
        if (!at || !(at = strchr(at, ' ')) || !scan_u64(&at, &counts[key]))
            return;
    memcpy(process->counts, counts, sizeof counts);
    process->has_io = true;
}

/* Of two that did the same, the later comes first: it is the one being waited for. */
static void add_to_program(struct part *part, const struct process_stat *stat, uint64_t used)
{
    struct part_program *all = part->programs;
    size_t at = 0;
    while (at < PART_PROGRAMS - 1 && *all[at].name && !text_equal(all[at].name, stat->name))
        at++;
    struct part_program program = all[at];
    if (text_equal(program.name, stat->name)) {
        if (!used)
            return;
        program.cpu_time += used;
    } else if (program.cpu_time <= stat->user + stat->system) {
        program.cpu_time = used;
        memcpy(program.name, stat->name, sizeof program.name);
    } else {
        return;
    }
    for (; at && all[at - 1].cpu_time <= program.cpu_time; at--)
        all[at] = all[at - 1];
    all[at] = program;
}

static int launched_rank(struct job_steps *steps, const struct step_process *process, int task)
{
    const struct part *known = job_steps_part(steps, process->place.rank);
    if (known && known->kind == PART_LAUNCHED)
        return process->place.rank;
    const struct step_process *parent = find(steps, process->stat.parent);
    if (!parent || parent->place.step != process->place.step)
        return task;
    known = job_steps_part(steps, parent->place.rank);
    if (known && known->kind == PART_LAUNCHED)
        return parent->place.rank;
    if (!parent->is_launcher || process->is_launcher || process->stat.is_forked ||
        fits_any(RELAYS, process->stat.name))
        return task;
    char name[PART_NAME_SIZE];
    snprintf(name, sizeof name, "pid%d", (int)process->pid);
    int place = job_steps_add(steps, PART_LAUNCHED, process->place.step, name);
    if (place != NO_PART)
        job_steps_part(steps, place)->pid = process->pid;
    return place;
}

static void add_to_part(const struct job_reading *reading, struct part *part,
                        const struct step_process *process, uint64_t used)
{
    if (!part)
        return;
    if (source_is_live(reading->source) && !part->is_recorded)
        part->start = MIN(part->start, process->stat.start);
    part->has_launcher |= process->is_launcher;
    part->sums[PART_PROCESSES]++;
    part->sums[PART_THREADS] += process->stat.threads;
    part->sums[PART_RESIDENT] += process->stat.resident;
    for (size_t key = 0; key < PART_N_INHERITED; key++) {
        part->sums[key] += process->counts[key];
        part->present[key] |= key >= PART_USER || process->has_io;
    }
    add_to_program(part, &process->stat, used);
}

static struct step_process *add(struct job_steps *steps, pid_t pid)
{
    if (!ARRAY_PUSH(steps->processes, (struct step_process){.pid = pid, .place = NO_PLACE}) ||
        !hash_table_add(&steps->by_pid, hash_mix(0, (uint64_t)pid), steps->processes.count)) {
        steps->out_of_memory = true;
        return NULL;
    }
    return &steps->processes.items[steps->processes.count - 1];
}

static void read_member(struct job_steps *steps, const struct job_reading *reading,
                        struct step_member member)
{
    struct process_stat stat;
    if (!process_read_stat(reading->source, member.pid, 0, &stat) ||
        text_equal(stat.name, "slurmstepd"))
        return;
    struct step_process *process = find(steps, member.pid);
    /* One whose id was used again, or that has moved, must first be counted as ended. */
    if (process && (process->is_found || process->stat.start != stat.start ||
                    process->place.step != member.place.step))
        return;
    /* One that there was no room for may have been counted earlier. */
    bool may_be_back = !process && steps->was_cut;
    if (!process && !(process = add(steps, member.pid)))
        return;
    process->has_unread_threads |= may_be_back;
    uint64_t now = stat.user + stat.system,
             before = may_be_back ? now : process->stat.user + process->stat.system;
    if (!text_equal(stat.name, process->stat.name))
        process->is_launcher = fits_any(reading->tree->launchers, stat.name);
    process->stat = stat;
    process->is_found = true;
    process->most_resident = MAX(process->most_resident, stat.resident);
    process->counts[PART_USER] = stat.user + stat.childrens_user;
    process->counts[PART_SYSTEM] = stat.system + stat.childrens_system;
    read_io(reading, process);
    process->place.step = member.place.step;
    process->place.rank = launched_rank(steps, process, member.place.rank);
    uint64_t used = now > before ? now - before : 0;
    add_to_part(reading, job_steps_part(steps, process->place.step), process, used);
    add_to_part(reading, job_steps_part(steps, process->place.rank), process, used);
}

/* The counts of a process that has ended live on in its nearest living ancestor. */
static void keep_counts(struct job_steps *steps, const struct step_process *process)
{
    const struct step_process *heir = process;
    for (int i = 0; heir && !heir->is_found; i++)
        heir = i < MOST_ANCESTORS ? find(steps, heir->stat.parent) : NULL;
    struct part_place own = process->place, heirs = heir ? heir->place : NO_PLACE;
    struct part *parts[] = {job_steps_part(steps, own.step == heirs.step ? NO_PART : own.step),
                            job_steps_part(steps, own.rank == heirs.rank ? NO_PART : own.rank)};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (size_t key = 0; parts[i] && key < PART_N_INHERITED; key++)
            parts[i]->of_ended[key] += process->counts[key];
}

/* A kill may be counted only at the walk after the one that misses its victim. */
static void consider_as_victim(struct job_steps *steps, const struct step_process *process)
{
    struct oom_kill *largest = &steps->largest_ended;
    const struct part *step = job_steps_part(steps, process->place.step);
    const struct part *rank = job_steps_part(steps, process->place.rank);
    int64_t since = steps->noticed.before ? steps->noticed.after : steps->walked;
    if (!step || (largest->before >= since && largest->resident >= process->most_resident))
        return;
    *largest = (struct oom_kill){.resident = process->most_resident, .before = steps->walked};
    memcpy(largest->step, step->name, sizeof step->name);
    if (rank)
        memcpy(largest->rank, rank->name, sizeof rank->name);
    memcpy(largest->program, process->stat.name, sizeof largest->program);
}

static void drop_ended(struct job_steps *steps, const struct job_reading *reading)
{
    struct step_process *all = steps->processes.items;
    size_t kept = 0;
    for (size_t i = 0; i < steps->processes.count && !reading->is_cut; i++) {
        if (!all[i].is_found) {
            keep_counts(steps, &all[i]);
            consider_as_victim(steps, &all[i]);
        }
    }
    for (size_t i = 0; i < steps->processes.count; i++)
        if (all[i].is_found)
            all[kept++] = all[i];
    if (kept == steps->processes.count)
        return;
    steps->processes.count = kept;
    hash_table_clear(&steps->by_pid);
    for (size_t i = 0; i < kept; i++)
        steps->out_of_memory |=
            !hash_table_add(&steps->by_pid, hash_mix(0, (uint64_t)all[i].pid), i + 1);
}

/* A child that has ended but was not waited for yet is in no sum, so a counter keeps its highest.
 */
static void take_sums(struct job_steps *steps, struct part *part)
{
    if (!part->sums[PART_PROCESSES])
        return;
    part->looked = steps->walked;
    for (size_t key = 0; key < (part->has_own_cpu_time ? PART_USER : PART_N_INHERITED); key++)
        if (part->present[key])
            part_raise(part, key, part->sums[key] + part->of_ended[key]);
    for (size_t key = PART_PROCESSES; key <= PART_RESIDENT; key++)
        part_raise(part, key, part->sums[key]);
}

void step_processes_look(struct job_steps *steps, const struct job_reading *reading)
{
    for (size_t i = 0; i < steps->parts.count; i++)
        memset(steps->parts.items[i].sums, 0, sizeof steps->parts.items[i].sums);
    for (size_t i = 0; i < steps->processes.count; i++)
        steps->processes.items[i].is_found = false;
    for (size_t i = 0; i < steps->members.count; i++)
        read_member(steps, reading, steps->members.items[i]);
    drop_ended(steps, reading);
    for (size_t i = 0; i < steps->parts.count; i++)
        take_sums(steps, &steps->parts.items[i]);
}
