/* What is left of a replay for the report. */
#include "probes/sched/replay.h"

static int by_wait(const void *left, const void *right)
{
    const struct sched_thread *a = left, *b = right;
    if (a->wait != b->wait)
        return ORDER(b->wait, a->wait);
    return a->run != b->run ? ORDER(b->run, a->run) : ORDER(a->tid, b->tid);
}

static int by_name(const void *left, const void *right)
{
    const struct sched_program *a = left, *b = right;
    return a->name != b->name ? ORDER(a->name, b->name) : ORDER(b->run, a->run);
}

static int by_delay(const void *left, const void *right)
{
    const struct sched_program *a = left, *b = right;
    if (a->delay != b->delay)
        return ORDER(b->delay, a->delay);
    return a->run != b->run ? ORDER(b->run, a->run) : ORDER(a->name, b->name);
}

static void rank_programs(struct sched_replay *replay)
{
    ARRAY_SORT(replay->programs, by_name);
    size_t count = 0;
    for (size_t i = 0; i < replay->programs.count; i++) {
        struct sched_program part = replay->programs.items[i];
        if (!replay->cores[part.cpu].serves_job)
            continue;
        if (!count || replay->programs.items[count - 1].name != part.name) {
            replay->programs.items[count++] = part;
            continue;
        }
        struct sched_program *sum = &replay->programs.items[count - 1];
        sum->run += part.run;
        sum->delay += part.delay;
        sum->preemptions += part.preemptions;
    }
    replay->programs.count = count;
    ARRAY_SORT(replay->programs, by_delay);
}

void sched_replay_rank(struct sched_replay *replay)
{
    size_t count = 0;
    for (size_t i = 0; i < replay->threads.count; i++)
        if (replay->threads.items[i].is_member)
            replay->threads.items[count++] = replay->threads.items[i];
    replay->threads.count = count;
    replay->subject = NULL;
    ARRAY_SORT(replay->threads, by_wait);
    rank_programs(replay);
}

const char *sched_replay_doubt(const struct sched_replay *replay)
{
    const struct sched_log *log = replay->log;
    const uint64_t *counts = replay->counts;
    bool has_breaks = false;
    for (size_t i = 0; i < log->cpus.count; i++) {
        if (log->cpus.items[i].lost)
            return "events were lost, so times and counts are too low, and threads may be missing";
        has_breaks |=
            replay->cores[i].serves_job && replay->cores[i].unknown > (log->end - log->begin) / 100;
    }
    if (log->n_disordered)
        return "some events are far out of order";
    if (has_breaks)
        return "some switches are missing, so times are too low";
    if (log->is_dump && !counts[EVENT_SWITCH])
        return "the dump has no switches";
    if (log->is_dump && (!counts[EVENT_WAKEUP] || !(counts[EVENT_BLOCK] + counts[EVENT_BLOCK_IO])))
        return "the dump has no WAKEUP or no BLOCK events, so sleep cannot be told from waiting";
    return NULL;
}
