#include "daemon/cgroup/job_memory.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "daemon/common/scan.h"

#define STAT_LAG (2500 * NS_PER_MS)
#define NOTEWORTHY_CHANGE 0x1p22

static double amount(const struct usage *usage, size_t key)
{
    return usage->present[key] ? (double)usage->values[key] : 0;
}

static double in_use(const struct usage *usage)
{
    return amount(usage, USAGE_ANON) + amount(usage, USAGE_SHMEM) + amount(usage, USAGE_HUGETLB);
}

/* Files that are written and deleted between two readings raise the mark just as a spike does. So
 * a spike counts as shown only by what it adds to the largest cache that was ever seen. */
static double shown(struct memory_reading before, struct memory_reading now, double most_cache)
{
    before.cache = now.cache = most_cache;
    return memory_between(before, now).used;
}

/* A spike under the mark that a cache has left does not move it, but must fault its pages in. */
static double possible(struct memory_reading before, struct memory_reading now, double faulted)
{
    struct memory_between between = memory_between(before, now);
    double hidden = MIN(between.most, before.used + faulted);
    return hidden > memory_noticeable(before, now) ? MAX(hidden, between.needed) : between.needed;
}

/* memory.stat may be two seconds old, while the mark is always new. If the two disagree, a cache
 * that is growing looks like a spike. So a mark is judged only once memory.stat has caught up. */
static double judged_peak(struct memory_history *history, struct memory_reading now, double charged)
{
    int64_t time = clock_steady();
    double waiting = history->waiting_peak;
    if (charged <= memory_noticeable(now, now) + now.cache ||
        now.peak <= memory_noticeable(history->last, now) + now.cache) {
        history->waiting_peak = 0;
        return now.peak;
    }
    if (waiting > 0 && time - history->waiting_since < STAT_LAG)
        return history->last.peak;
    history->waiting_peak = now.peak;
    history->waiting_since = time;
    return MAX(waiting, history->last.peak);
}

static void add(struct job_memory *memory, const struct usage *usage, bool may_wait)
{
    struct memory_history *history = &memory->history;
    /* As a rule, huge pages are not in the mark. */
    double uncharged = usage->present[USAGE_HUGETLB_CHARGED] ? 0 : amount(usage, USAGE_HUGETLB);
    struct memory_reading now = {
        .used = in_use(usage) - uncharged,
        .cache = amount(usage, USAGE_CACHE) + amount(usage, USAGE_KERNEL_CACHE),
        .peak = amount(usage, USAGE_PEAK),
        .limit = amount(usage, USAGE_LIMIT),
    };
    if (now.peak < history->last.peak)
        *history = (struct memory_history){0};
    now.peak = judged_peak(history, now, may_wait ? amount(usage, USAGE_CHARGED) : 0);
    history->most_cache = MAX(history->most_cache, now.cache);
    double faulted = amount(usage, USAGE_FAULTED);

    double used = shown(history->last, now, history->most_cache);
    double needed = possible(history->last, now, faulted - history->faulted);
    memory->used_max = MAX(memory->used_max, uncharged + used);
    memory->needed = MAX(memory->needed, uncharged + MAX(used, needed));
    memory->unsaved |= now.peak > history->last.peak ||
                       (now.peak > 0 && fabs(now.cache - history->last.cache) > NOTEWORTHY_CHANGE);
    history->last = now;
    history->faulted = faulted;
}

void job_memory_add(struct job_memory *memory, const struct usage *usage)
{
    add(memory, usage, true);
}

void job_memory_settle(struct job_memory *memory, const struct usage *usage)
{
    if (memory->history.waiting_peak > 0)
        add(memory, usage, false);
}

const char *job_memory_save(struct job_memory *memory, char out[JOB_MEMORY_TEXT_SIZE])
{
    const struct memory_history *history = &memory->history;
    if (!memory->unsaved)
        return NULL;
    memory->unsaved = false;
    snprintf(out, JOB_MEMORY_TEXT_SIZE, "%.0f %.0f %.0f %.0f", history->last.used,
             history->last.cache, history->last.peak, history->most_cache);
    return out;
}

void job_memory_resume(struct job_memory *memory, const struct usage *usage, const char *saved)
{
    uint64_t used, cache, peak, most_cache;
    if (!saved || !scan_u64(&saved, &used) || !scan_u64(&saved, &cache) ||
        !scan_u64(&saved, &peak) || !scan_u64(&saved, &most_cache)) {
        job_memory_settle(memory, usage);
        /* The mark may be that of a cache that has gone. */
        memory->used_max = in_use(usage);
        return;
    }
    struct memory_reading last = {
        .used = (double)used, .cache = (double)cache, .peak = (double)peak};
    *memory = (struct job_memory){.history = {.last = last, .most_cache = (double)most_cache}};
    add(memory, usage, false);
}
