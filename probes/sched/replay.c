#include "probes/sched/replay.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define STILL_BLIND UINT64_MAX

static void fail(struct sched_replay *replay, bool is_past_limit)
{
    replay->result =
        is_past_limit ? error_set(&replay->failure, E2BIG,
                                  "past the limit of %d threads, or pairs of a program and a CPU",
                                  SCHED_MAX_ITEMS)
                      : error_no_memory(&replay->failure);
}

/* A thread's place + 1; 0 for the idle task, and after a failure. */
static uint32_t find_thread(struct sched_replay *replay, int32_t tid, bool is_new)
{
    uint32_t known = is_new || !tid ? 0 : lookup_get(&replay->by_tid, (uint32_t)tid, 0);
    if (known || !tid)
        return known;
    struct sched_thread thread = {.tid = tid,
                                  .is_member = !replay->log->members.count ||
                                               lookup_get(&replay->listed, (uint32_t)tid, 0)};
    uint32_t *place = lookup_place(&replay->by_tid, (uint32_t)tid, 0);
    if (place && replay->threads.count < SCHED_MAX_ITEMS && ARRAY_PUSH(replay->threads, thread))
        return *place = (uint32_t)replay->threads.count;
    fail(replay, replay->threads.count >= SCHED_MAX_ITEMS);
    return 0;
}

static struct sched_thread *thread_at(const struct sched_replay *replay, uint32_t place)
{
    return place ? &replay->threads.items[place - 1] : NULL;
}

static struct sched_program *find_program(struct sched_replay *replay,
                                          const struct sched_thread *thread, uint32_t cpu)
{
    uint32_t *place = lookup_place(&replay->by_name, thread->name, cpu);
    if (place && !*place && replay->programs.count < SCHED_MAX_ITEMS &&
        ARRAY_PUSH(replay->programs,
                   (struct sched_program){.name = thread->name, .cpu = cpu, .tid = thread->tid}))
        *place = (uint32_t)replay->programs.count;
    if (place && *place)
        return &replay->programs.items[*place - 1];
    fail(replay, replay->programs.count >= SCHED_MAX_ITEMS);
    return NULL;
}

static uint32_t cpu_place(const struct sched_replay *replay, int32_t number, uint32_t otherwise)
{
    return number >= 0 && number < CPULIST_MAX && replay->places[number]
               ? replay->places[number] - 1U
               : otherwise;
}

static void count_contention(struct sched_core *core, uint64_t now)
{
    if (core->n_waiting)
        core->contended += now - core->contended_at;
    core->contended_at = now;
}

/* Every change of state passes here, to keep each CPU's count of waiting members. */
static void move(struct sched_replay *replay, struct sched_thread *thread, enum thread_state state,
                 uint32_t cpu)
{
    if (thread->is_member && thread->state == THREAD_WAITING) {
        count_contention(&replay->cores[thread->cpu], replay->now);
        replay->cores[thread->cpu].n_waiting--;
    }
    if (thread->is_member && state == THREAD_WAITING) {
        count_contention(&replay->cores[cpu], replay->now);
        replay->cores[cpu].n_waiting++;
    }
    thread->state = state;
    thread->cpu = cpu;
}

static void start_wait(struct sched_replay *replay, struct sched_thread *thread, uint32_t cpu)
{
    move(replay, thread, THREAD_WAITING, cpu);
    thread->since = replay->now;
    thread->is_presumed = false;
}

static void show_span(const struct sched_replay *replay, const struct sched_thread *thread,
                      enum thread_state state, uint32_t cpu, uint64_t begin)
{
    if (replay->see_span && begin < replay->now)
        replay->see_span(replay->context,
                         &(struct sched_span){thread, state, replay->log->cpus.items[cpu].number,
                                              begin, replay->now});
}

/* While events were being lost it may have run, so such a wait is left out. */
static void end_wait(struct sched_replay *replay, struct sched_thread *thread)
{
    struct sched_core *core = &replay->cores[thread->cpu];
    if (thread->state != THREAD_WAITING || thread->since < core->unknown_until)
        return;
    uint64_t wait = replay->now - thread->since;
    thread->wait += wait;
    thread->longest_wait = wait > thread->longest_wait ? wait : thread->longest_wait;
    core->serves_job |= thread->is_member;
    show_span(replay, thread, THREAD_WAITING, thread->cpu, thread->since);
}

static void restart_core(struct sched_core *core, uint64_t now)
{
    core->since = core->contended_at = now;
    core->contended = 0;
    core->has_preempted_job = false;
}

/* The CPU's first event, or its first after a loss. */
static void resume_core(struct sched_replay *replay, struct sched_core *core)
{
    if (core->unknown_until) {
        core->unknown += replay->now - (core->since ? core->since : replay->log->begin);
        core->unknown_until = replay->now;
    }
    core->has_begun = true;
    restart_core(core, replay->now);
}

static void end_run(struct sched_replay *replay, uint32_t cpu)
{
    struct sched_core *core = &replay->cores[cpu];
    struct sched_thread *thread = thread_at(replay, core->current);
    if (thread) {
        uint64_t run = replay->now - core->since;
        struct sched_program *program =
            thread->is_member ? NULL : find_program(replay, thread, cpu);
        count_contention(core, replay->now);
        thread->run += run;
        thread->runs++;
        core->serves_job |= thread->is_member;
        *(thread->is_member ? &core->job_run : &core->other_run) += run;
        if (program) {
            program->run += run;
            program->delay += core->contended;
            program->preemptions += core->has_preempted_job;
        }
        show_span(replay, thread, THREAD_RUNNING, cpu, core->since);
    }
    restart_core(core, replay->now);
}

static void set_runner(struct sched_replay *replay, uint32_t cpu, uint32_t place)
{
    replay->cores[cpu].current = place;
    replay->cores[cpu].knows_current = true;
    if (place)
        move(replay, thread_at(replay, place), THREAD_RUNNING, cpu);
}

static void forget_runner(struct sched_replay *replay, uint32_t cpu)
{
    struct sched_core *core = &replay->cores[cpu];
    struct sched_thread *thread = thread_at(replay, core->current);
    if (thread && thread->state == THREAD_RUNNING && thread->cpu == cpu)
        move(replay, thread, THREAD_ASLEEP, cpu);
    core->current = 0;
    core->knows_current = false;
}

static void take_switch(struct sched_replay *replay, uint32_t cpu, uint32_t leaving,
                        uint32_t coming)
{
    struct sched_core *core = &replay->cores[cpu];
    /* The kernel drops an event now and then without counting it. */
    if (core->knows_current && core->current != leaving) {
        core->unknown += replay->now - core->since;
        forget_runner(replay, cpu);
        restart_core(core, replay->now);
    }
    if (!core->knows_current)
        set_runner(replay, cpu, leaving);
    end_run(replay, cpu);
    struct sched_thread *last = thread_at(replay, leaving), *next = thread_at(replay, coming);
    /* A dump's clocks differ a little, so it may seem to run elsewhere already. */
    if (last && last->state == THREAD_RUNNING && last->cpu == cpu) {
        if (last->is_blocking || last->is_exiting) {
            move(replay, last, THREAD_ASLEEP, cpu);
        } else {
            start_wait(replay, last, cpu);
            last->preemptions++;
            core->has_preempted_job = last->is_member;
        }
    }
    if (next) {
        end_wait(replay, next);
        next->is_blocking = false;
    }
    set_runner(replay, cpu, coming);
}

static void take_wakeup(struct sched_replay *replay, const struct sched_event *event,
                        struct sched_thread *thread)
{
    thread->is_blocking = false;
    if (thread->state != THREAD_RUNNING)
        start_wait(replay, thread,
                   replay->log->is_dump ? event->cpu : cpu_place(replay, event->arg0, event->cpu));
}

static void take_migration(struct sched_replay *replay, const struct sched_event *event,
                           struct sched_thread *thread)
{
    thread->migrations += event->arg0 != event->arg1;
    if (thread->state != THREAD_WAITING)
        return;
    if (thread->since < replay->cores[thread->cpu].unknown_until)
        thread->since = replay->now;
    replay->cores[thread->cpu].serves_job |= thread->is_member;
    move(replay, thread, THREAD_WAITING, cpu_place(replay, event->arg1, thread->cpu));
}

/* The id of a thread that has ended may be given out again. */
static uint32_t take_fork(struct sched_replay *replay, const struct sched_event *event)
{
    const struct sched_thread *known =
        thread_at(replay, lookup_get(&replay->by_tid, (uint32_t)event->pid, 0));
    bool is_reused = known && (known->runs || known->is_exiting);
    uint32_t parent = find_thread(replay, event->arg0, false),
             child = find_thread(replay, event->pid, is_reused);
    struct sched_thread *thread = thread_at(replay, child);
    if (thread && parent) {
        move(replay, thread, THREAD_ASLEEP, event->cpu);
        thread->is_member |= thread_at(replay, parent)->is_member;
        thread->name = thread_at(replay, parent)->name;
        thread->has_inherited_name = true;
    }
    return child;
}

static void set_name(struct sched_thread *thread, uint32_t name)
{
    if (thread && name) {
        thread->name = name;
        thread->has_inherited_name = false;
    }
}

static void take_exec(struct sched_replay *replay, const struct sched_event *event,
                      struct sched_thread *thread)
{
    uint32_t text[3] = {htole32((uint32_t)event->arg0), htole32((uint32_t)event->arg1), 0};
    ssize_t name = event->name ? event->name
                               : sched_log_name(replay->log, (const char *)text, &replay->failure);
    if (name < 0)
        replay->result = (int)name;
    else
        set_name(thread, (uint32_t)name);
}

static void take_thread_event(struct sched_replay *replay, enum sched_kind kind,
                              const struct sched_event *event, struct sched_thread *thread)
{
    if (kind == EVENT_WAKEUP || kind == EVENT_WAKEUP_NEW)
        take_wakeup(replay, event, thread);
    else if (kind == EVENT_MIGRATE)
        take_migration(replay, event, thread);
    else if (kind == EVENT_EXEC)
        take_exec(replay, event, thread);
    thread->is_blocking |= kind == EVENT_BLOCK || kind == EVENT_BLOCK_IO;
    thread->is_exiting |= kind == EVENT_EXIT;
}

static void lose_sight(struct sched_replay *replay, uint32_t cpu)
{
    end_run(replay, cpu);
    forget_runner(replay, cpu);
    replay->cores[cpu].has_begun = false;
    replay->cores[cpu].unknown_until = STILL_BLIND;
}

static int outcome(const struct sched_replay *replay, struct js_error *error)
{
    if (replay->result)
        *error = replay->failure;
    return replay->result;
}

int sched_replay_event(struct sched_replay *replay, const struct sched_event *event,
                       struct js_error *error)
{
    enum sched_kind kind = replay->log->kinds[event->number];
    struct sched_core *core = &replay->cores[event->cpu];
    replay->now = event->time > replay->now ? event->time : replay->now;
    replay->counts[kind]++;
    if (!core->has_begun)
        resume_core(replay, core);
    uint32_t coming = kind == EVENT_SWITCH ? find_thread(replay, event->arg0, false) : 0;
    uint32_t place =
        kind == EVENT_FORK ? take_fork(replay, event) : find_thread(replay, event->pid, false);
    set_name(thread_at(replay, place), event->name);
    set_name(thread_at(replay, coming), event->next_name);
    if (kind == EVENT_SWITCH) {
        take_switch(replay, event->cpu, place, coming);
    } else if (kind == EVENT_LOST) {
        lose_sight(replay, event->cpu);
    } else if (kind == EVENT_TICK && !core->knows_current) {
        set_runner(replay, event->cpu, place);
    } else if (place) {
        take_thread_event(replay, kind, event, thread_at(replay, place));
    }
    if (event->is_last_sound)
        lose_sight(replay, event->cpu);
    replay->subject = thread_at(replay, place);
    return outcome(replay, error);
}

/* One that was not asleep counts as waiting, until an event shows that it was the one running. */
static void add_member(struct sched_replay *replay, const struct sched_member *member)
{
    uint32_t *listed = lookup_place(&replay->listed, (uint32_t)member->tid, 0);
    if (!listed) {
        fail(replay, false);
        return;
    }
    *listed = 1;
    struct sched_thread *thread =
        replay->log->is_dump ? NULL : thread_at(replay, find_thread(replay, member->tid, false));
    set_name(thread, member->name);
    uint32_t cpu = cpu_place(replay, member->runnable_on, CPULIST_MAX);
    if (thread && cpu != CPULIST_MAX) {
        start_wait(replay, thread, cpu);
        thread->is_presumed = true;
    }
}

int sched_replay_start(struct sched_replay *replay, struct js_error *error)
{
    const struct sched_log *log = replay->log;
    if (!(replay->cores = calloc(log->cpus.count, sizeof *replay->cores)))
        return error_no_memory(error);
    replay->now = log->begin;
    for (size_t i = 0; i < log->cpus.count; i++) {
        replay->places[log->cpus.items[i].number] = (uint16_t)(i + 1);
        replay->cores[i].has_begun = !log->is_dump;
        replay->cores[i].unknown_until = log->is_dump && log->cpus.items[i].lost ? STILL_BLIND : 0;
        restart_core(&replay->cores[i], log->begin);
    }
    for (size_t i = 0; i < log->members.count; i++)
        add_member(replay, &log->members.items[i]);
    return outcome(replay, error);
}

int sched_replay_finish(struct sched_replay *replay, struct js_error *error)
{
    replay->now = replay->log->end > replay->now ? replay->log->end : replay->now;
    for (uint32_t cpu = 0; cpu < replay->log->cpus.count; cpu++) {
        if (replay->log->cpus.items[cpu].is_damaged) /* it may have had no sound event */
            replay->cores[cpu].unknown_until = STILL_BLIND;
        if (replay->cores[cpu].unknown_until == STILL_BLIND)
            resume_core(replay, &replay->cores[cpu]);
        end_run(replay, cpu);
    }
    for (size_t i = 0; i < replay->threads.count; i++) {
        struct sched_thread *thread = &replay->threads.items[i];
        thread->is_unseen = thread->state == THREAD_WAITING && thread->is_presumed &&
                            !replay->cores[thread->cpu].knows_current;
        if (!thread->is_unseen)
            end_wait(replay, thread);
    }
    sched_replay_rank(replay);
    return outcome(replay, error);
}

void sched_replay_free(struct sched_replay *replay)
{
    free(replay->threads.items);
    free(replay->programs.items);
    free(replay->cores);
    lookup_free(&replay->by_tid);
    lookup_free(&replay->by_name);
    lookup_free(&replay->listed);
}
