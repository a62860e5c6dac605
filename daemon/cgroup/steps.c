#include "daemon/cgroup/steps.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define WHOLE_JOB "all"
#define NOTEWORTHY_CPU_TIME 1000000 /* microseconds */
#define LONGEST_REST NS_PER_SECOND
#define VICTIM_GOES_WITHIN (5 * NS_PER_SECOND)

enum {
    MOST_ENDED_STEPS = 32, /* that wait for a sample */
    LOOKS_PER_AGE = 8,
};

void job_steps_free(struct job_steps *steps)
{
    free(steps->parts.items);
    free(steps->members.items);
    free(steps->processes.items);
    free(steps->threads.items);
    hash_table_free(&steps->by_pid);
    hash_table_free(&steps->by_thread_id);
    *steps = (struct job_steps){0};
}

static uint64_t cpu_time_of(const struct part *part)
{
    return part->values[PART_USER] + part->values[PART_SYSTEM];
}

bool part_is_idle_extern(const struct part *step)
{
    return text_equal(step->name, "extern") && cpu_time_of(step) < NOTEWORTHY_CPU_TIME &&
           !step->values[PART_OOM_KILLS];
}

bool job_steps_have_started(const struct job_steps *steps)
{
    for (size_t i = 0; i < steps->parts.count; i++) {
        const struct part *part = &steps->parts.items[i];
        if (part->kind && !part->end && !*part->programs[0].name && !part_is_idle_extern(part))
            return false;
    }
    return steps->n_parts;
}

/* ---- Making room ---- */

/* A step takes its ranks along. */
void job_steps_drop(struct job_steps *steps, int place)
{
    for (int i = 0; i < (int)steps->parts.count; i++) {
        struct part *part = &steps->parts.items[i];
        if (part->kind && (i == place || part->step == place)) {
            steps->past_cpu_time += part->kind == PART_STEP ? cpu_time_of(part) : 0;
            part->kind = PART_UNUSED;
            steps->n_parts--;
        }
    }
    for (size_t i = 0; i < steps->processes.count; i++) {
        struct part_place *of = &steps->processes.items[i].place;
        if (of->step == place)
            *of = NO_PLACE;
        else if (of->rank == place)
            of->rank = NO_PART;
    }
}

void job_steps_fold(struct job_steps *steps, int step)
{
    struct part *part = job_steps_part(steps, step), *other = &steps->other;
    part_set(part, PART_STEPS, 1);
    for (size_t key = 0; key < PART_N_COUNTERS; key++)
        if (part->present[key])
            part_set(other, key, other->values[key] + part->values[key]);
    if (part->present[PART_USED_MAX])
        part_raise(other, PART_USED_MAX, part->values[PART_USED_MAX]);
    steps->has_folded = true;
    job_steps_drop(steps, step);
}

/* Of the steps that came and went since the last sample, folds the least if there are too many. */
static bool fold_least(struct job_steps *steps, size_t most)
{
    const struct part *least = NULL;
    size_t count = 0;
    for (size_t i = 0; i < steps->parts.count; i++) {
        const struct part *part = &steps->parts.items[i];
        if (part->kind != PART_STEP || !part->is_gone || part->is_recorded)
            continue;
        count++;
        if (!part->values[PART_OOM_KILLS] && (!least || cpu_time_of(part) < cpu_time_of(least)))
            least = part;
    }
    if (!least || count <= most)
        return false;
    job_steps_fold(steps, least->step);
    return true;
}

/* A step matters more than a rank, and a rank that runs more than one whose step has gone. */
static bool make_room(struct job_steps *steps)
{
    for (int i = 0; i < (int)steps->parts.count && steps->n_parts >= steps->room_for_parts; i++) {
        const struct part *part = &steps->parts.items[i];
        if (part->kind > PART_STEP && !part->is_recorded &&
            job_steps_part(steps, part->step)->is_gone) {
            job_steps_drop(steps, i);
            steps->lacks_parts = true;
        }
    }
    while (steps->n_parts >= steps->room_for_parts)
        if (!fold_least(steps, 0))
            return false;
    return true;
}

int job_steps_add(struct job_steps *steps, enum part_kind kind, int step, const char *name)
{
    if (!make_room(steps)) {
        steps->lacks_parts = true;
        return NO_PART;
    }
    size_t place = 0;
    while (place < steps->parts.count && steps->parts.items[place].kind)
        place++;
    if (place == steps->parts.count && !ARRAY_PUSH(steps->parts, (struct part){0})) {
        steps->out_of_memory = true;
        return NO_PART;
    }
    struct part *part = &steps->parts.items[place];
    *part = (struct part){
        .kind = kind, .step = kind == PART_STEP ? (int)place : step, .start = steps->walked};
    snprintf(part->name, sizeof part->name, "%s", name);
    steps->n_parts++;
    return (int)place;
}

/* ---- The walk ---- */

void job_steps_begin_walk(struct job_steps *steps)
{
    steps->walked_before = steps->walked;
    steps->walked = clock_steady();
    steps->members.count = 0;
    for (size_t i = 0; i < steps->parts.count; i++) {
        struct part *part = &steps->parts.items[i];
        part->is_found = part->has_processes = false;
        part->sums[PART_OOM_KILLS] = 0;
    }
}

static int find_or_add(struct job_steps *steps, enum part_kind kind, int step, const char *name)
{
    int place = 0;
    for (; place < (int)steps->parts.count; place++) {
        const struct part *part = &steps->parts.items[place];
        if (part->kind == kind && (kind == PART_STEP || part->step == step) &&
            text_equal(part->name, name))
            break;
    }
    if (place == (int)steps->parts.count)
        place = job_steps_add(steps, kind, step, name);
    struct part *part = job_steps_part(steps, place);
    if (part) {
        part->is_found = true;
        part->is_gone = false;
    }
    return place;
}

struct part_place job_steps_top(struct job_steps *steps, const struct job_folder *job)
{
    if (strstr(job->path, "slurm"))
        return NO_PLACE;
    return (struct part_place){find_or_add(steps, PART_STEP, NO_PART, WHOLE_JOB), NO_PART};
}

static bool is_number(const char *name)
{
    uint64_t number;
    return strlen(name) < PART_NAME_SIZE && text_to_u64(name, &number);
}

struct part_place job_steps_enter(struct job_steps *steps, struct part_place outer,
                                  const char *name)
{
    if (outer.step == NO_PART && text_starts(name, "step_")) {
        name += strlen("step_");
        if (is_number(name) || text_equal(name, "batch") || text_equal(name, "extern") ||
            text_equal(name, "interactive"))
            outer.step = find_or_add(steps, PART_STEP, NO_PART, name);
    } else if (outer.step != NO_PART && outer.rank == NO_PART &&
               is_number(steps->parts.items[outer.step].name) && text_starts(name, "task_") &&
               is_number(name + strlen("task_"))) {
        outer.rank = find_or_add(steps, PART_TASK, outer.step, name + strlen("task_"));
    }
    return outer;
}

void job_steps_read_folder(struct source *source, struct job_steps *steps, struct part_place place,
                           int folder, unsigned controllers)
{
    struct part *part = job_steps_part(steps, place.rank != NO_PART ? place.rank : place.step);
    struct usage usage = {0};
    if (!part || part->is_closed)
        return;
    usage_read_cpu_time(source, folder, controllers, &usage);
    if (!usage.present[USAGE_USER] || !usage.present[USAGE_SYSTEM])
        return;
    part->has_own_cpu_time = true;
    part_set(part, PART_USER, usage.values[USAGE_USER]);
    part_set(part, PART_SYSTEM, usage.values[USAGE_SYSTEM]);
}

void job_steps_add_pid(struct job_steps *steps, struct part_place place, pid_t pid)
{
    struct part *step = job_steps_part(steps, place.step);
    if (!step)
        return;
    step->has_processes = true;
    if (place.rank != NO_PART)
        job_steps_part(steps, place.rank)->has_processes = true;
    if (!part_is_idle_extern(step))
        steps->out_of_memory |= !ARRAY_PUSH(steps->members, (struct step_member){pid, place});
}

static void count_oom_kills(struct job_steps *steps, struct part *step, uint64_t count)
{
    if (count > step->values[PART_OOM_KILLS])
        memcpy(steps->noticed.step, step->name, sizeof step->name);
    part_raise(step, PART_OOM_KILLS, count);
}

void job_steps_add_oom_kills(struct job_steps *steps, struct part_place place, uint64_t count)
{
    struct part *step = job_steps_part(steps, place.step);
    if (step)
        count_oom_kills(steps, step, step->sums[PART_OOM_KILLS] += count);
}

/* ---- After the walk ---- */

/* Under version 2, `inner` is where Slurm sets a step's limits. */
static const char *step_path(const struct job_reading *reading, const struct part *step,
                             size_t hierarchy, const char *inner, char out[PATH_MAX])
{
    bool is_job = text_equal(step->name, WHOLE_JOB);
    const struct hierarchy *kind = &reading->tree->hierarchies[hierarchy];
    return source_path(reading->source, out, "%s%s%s%s%s%s", reading->tree->mount, kind->folder,
                       reading->folder->path, is_job ? "" : "/step_", is_job ? "" : step->name,
                       !is_job && kind->controllers & CONTROLLER_UNIFIED ? inner : "");
}

static bool step_exists(const struct job_reading *reading, const struct part *step)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < reading->tree->n_hierarchies; i++)
        if (reading->folder->hierarchies >> i & 1 &&
            access(step_path(reading, step, i, "", path), F_OK) == 0)
            return true;
    return false;
}

/* The job's memory, which has been read already, is then the step's. */
static bool is_only_step(const struct job_steps *steps, const struct part *step)
{
    for (size_t i = 0; i < steps->parts.count; i++) {
        const struct part *part = &steps->parts.items[i];
        if (part->kind == PART_STEP && part != step && !part_is_idle_extern(part))
            return false;
    }
    return steps->n_recorded_steps <= step->is_recorded && !steps->has_folded;
}

static void take_memory(struct part *step, const struct usage *usage)
{
    if (!usage->present[USAGE_ANON] || !usage->present[USAGE_SHMEM])
        return;
    part_raise(step, PART_USED_MAX, usage->values[USAGE_ANON] + usage->values[USAGE_SHMEM]);
    part_raise(step, PART_SHMEM, usage->values[USAGE_SHMEM]);
}

static void read_step(struct job_steps *steps, const struct job_reading *reading, struct part *step)
{
    char path[PATH_MAX];
    bool is_alone = !reading->oom_kills && is_only_step(steps, step);
    if (is_alone)
        take_memory(step, reading->usage);
    for (size_t i = 0; i < reading->tree->n_hierarchies; i++) {
        unsigned controllers = reading->tree->hierarchies[i].controllers;
        if (!(reading->folder->hierarchies >> i & 1))
            continue;
        struct usage usage = {0};
        if (controllers & (CONTROLLER_UNIFIED | CONTROLLER_MEMORY) && !is_alone)
            usage_read_in_use(reading->source, step_path(reading, step, i, "", path), controllers,
                              reading->oom_kills, &usage);
        take_memory(step, &usage);
        if (usage.present[USAGE_OOM_KILLS])
            count_oom_kills(steps, step, usage.values[USAGE_OOM_KILLS]);
        /* Slurm has set them by the time that a program runs, and leaves them. */
        if (controllers & (CONTROLLER_UNIFIED | CONTROLLER_CPUSET) && *step->programs[0].name &&
            !step->present[PART_CPUS]) {
            size_t count = usage_count_cpus(
                reading->source, step_path(reading, step, i, "/user", path), controllers);
            if (count)
                part_set(step, PART_CPUS, count);
        }
    }
}

static void follow_part(struct job_steps *steps, const struct job_reading *reading,
                        struct part *part)
{
    const struct part *step = &steps->parts.items[part->step];
    if (reading->is_cut && !part->has_processes && !part->is_gone && step_exists(reading, step))
        return;
    part->is_gone = !part->is_found;
    part->has_run |= part->has_processes || cpu_time_of(part);
    if (part->has_processes || (part->is_found && text_equal(part->name, WHOLE_JOB))) {
        part->end = 0;
        part->is_closed = false;
    } else if (part->has_run && !part->end) {
        part->end = steps->walked;
    }
}

/* The end of a launched rank is told by its process, as that of a task is. */
static void follow_launched(struct job_steps *steps, const struct job_reading *reading,
                            struct part *rank)
{
    rank->is_found = false;
    for (size_t i = 0; i < steps->members.count && !rank->is_found && !rank->end; i++)
        rank->is_found = steps->members.items[i].pid == rank->pid;
    rank->has_processes = rank->is_found;
    follow_part(steps, reading, rank);
    if (rank->is_found && reading->watches && source_is_live(reading->source))
        watch_process(&reading->tree->watcher, reading->watches, rank->pid);
}

/* Ranks that end one after another must not each cause a look at all the others. */
static bool is_look_due(const struct job_steps *steps)
{
    int64_t rest = LONGEST_REST;
    for (size_t i = 0; i < steps->parts.count; i++) {
        const struct part *part = &steps->parts.items[i];
        if (part->kind == PART_STEP && !part->end)
            rest = MIN(rest, (steps->walked - part->start) / LOOKS_PER_AGE);
    }
    return steps->is_for_sample || steps->noticed.before || steps->walked - steps->looked >= rest;
}

void job_steps_settle_kill(struct job_steps *steps, bool is_named)
{
    struct oom_kill kill = is_named ? steps->largest_ended : steps->noticed;
    kill.after = steps->noticed.after;
    kill.before = steps->noticed.before;
    bool is_new = steps->n_kills < COUNT_OF(steps->kills);
    for (const struct oom_kill *old = steps->kills; old < steps->kills + steps->n_kills; old++)
        is_new &= !text_equal(old->step, kill.step) || !text_equal(old->rank, kill.rank) ||
                  !text_equal(old->program, kill.program);
    if (is_new)
        steps->kills[steps->n_kills++] = kill;
    steps->noticed = steps->largest_ended = (struct oom_kill){0};
}

/* Only the kernel's log names the victim, and the daemon may not read that. But the kernel picks
 * the largest process. One that was far smaller than its share of the peak is not named: the
 * victim is then more likely to be one that came and went unseen. */
static void name_victim(struct job_steps *steps, const struct job_reading *reading)
{
    const struct oom_kill *ended = &steps->largest_ended, *noticed = &steps->noticed;
    uint64_t n_ranks = 0;
    for (size_t i = 0; i < steps->parts.count; i++)
        n_ranks += steps->parts.items[i].kind > PART_STEP;
    uint64_t peak = MAX(reading->usage->values[USAGE_PEAK], 16 << 20);
    bool is_named = ended->before >= noticed->after &&
                    ended->resident >= peak / 8 / MAX(n_ranks, 1) &&
                    (!*noticed->step || text_equal(noticed->step, ended->step));
    if (is_named || steps->walked - noticed->before > VICTIM_GOES_WITHIN)
        job_steps_settle_kill(steps, is_named);
}

static void look(struct job_steps *steps, const struct job_reading *reading)
{
    step_processes_look(steps, reading);
    step_threads_look(steps, reading);
    for (size_t i = 0; i < steps->parts.count; i++) {
        struct part *part = &steps->parts.items[i];
        if (part->kind != PART_STEP || part->is_gone || part->is_closed ||
            part_is_idle_extern(part))
            continue;
        read_step(steps, reading, part);
        if (!reading->oom_kills && reading->usage->present[USAGE_OOM_KILLS])
            part_raise(part, PART_OOM_KILLS, 0);
    }
    if (steps->noticed.before)
        name_victim(steps, reading);
    else
        steps->noticed.step[0] = '\0';
    steps->looked = steps->walked;
    steps->was_cut = reading->is_cut;
    steps->is_for_sample = false;
}

/* A step that came and went unseen has left its CPU time in the job's. */
static void look_for_missed_steps(struct job_steps *steps, const struct job_reading *reading)
{
    uint64_t known = steps->past_cpu_time;
    bool is_comparable = steps->walked_before && (steps->n_parts || steps->n_recorded_steps);
    for (size_t i = 0; i < steps->parts.count; i++) {
        const struct part *part = &steps->parts.items[i];
        if (part->kind == PART_STEP) {
            known += cpu_time_of(part);
            is_comparable &= part->has_own_cpu_time;
        }
    }
    uint64_t missed = reading->cpu_time > known ? reading->cpu_time - known : 0;
    if (is_comparable)
        steps->lacks_parts |= missed > MAX(NOTEWORTHY_CPU_TIME, reading->cpu_time / 20);
    else
        steps->past_cpu_time += missed;
}

void job_steps_end_walk(struct job_steps *steps, const struct job_reading *reading)
{
    if (reading->oom_kills > steps->oom_kills && steps->walked_before && !steps->noticed.before) {
        steps->noticed.after = steps->walked_before;
        steps->noticed.before = steps->walked;
    }
    steps->oom_kills = reading->oom_kills;
    for (size_t i = 0; i < steps->parts.count; i++)
        if (steps->parts.items[i].kind == PART_STEP || steps->parts.items[i].kind == PART_TASK)
            follow_part(steps, reading, &steps->parts.items[i]);
    look_for_missed_steps(steps, reading);
    if (is_look_due(steps))
        look(steps, reading);
    for (int i = 0; i < (int)steps->parts.count; i++) {
        struct part *part = &steps->parts.items[i];
        if (part->kind == PART_LAUNCHED)
            follow_launched(steps, reading, part);
        if (part->kind && part->is_gone &&
            (part->is_closed || !part->has_run || part_is_idle_extern(part)))
            job_steps_drop(steps, i);
    }
    while (fold_least(steps, MOST_ENDED_STEPS))
        continue;
}
