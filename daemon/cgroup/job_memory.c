#include "daemon/cgroup/job_memory.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "daemon/common/scan.h"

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
 * a spike counts as shown only by what it adds to the most that was ever seen besides. */
static double shown(struct memory_reading before, struct memory_reading now, double most_besides)
{
    before.cache = now.cache = most_besides;
    return memory_between(before, now).used;
}

/* A spike under the mark that a cache has left does not move it, but must fault its pages in. */
static double possible(struct memory_reading before, struct memory_reading now, double faulted)
{
    struct memory_between between = memory_between(before, now);
    double hidden = MIN(between.most, before.used + faulted);
    return hidden > memory_noticeable(before, now) ? MAX(hidden, between.needed) : between.needed;
}

void job_memory_add(struct job_memory *memory, const struct usage *usage)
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
    double besides = MAX(now.cache, amount(usage, USAGE_CHARGED) - now.used);
    double most_besides = MAX(history->most_besides, besides);
    double faulted = amount(usage, USAGE_FAULTED);

    double used = shown(history->last, now, most_besides);
    double needed = possible(history->last, now, faulted - history->faulted);
    memory->used_max = MAX(memory->used_max, uncharged + used);
    memory->needed = MAX(memory->needed, uncharged + MAX(used, needed));
    bool cache_moved = fabs(now.cache - history->last.cache) > NOTEWORTHY_CHANGE ||
                       besides > history->most_besides;
    memory->unsaved |= now.peak > history->last.peak || (now.peak > 0 && cache_moved);
    *history = (struct memory_history){now, most_besides, faulted};
}

const char *job_memory_save(struct job_memory *memory, char out[JOB_MEMORY_TEXT_SIZE])
{
    const struct memory_history *history = &memory->history;
    if (!memory->unsaved)
        return NULL;
    memory->unsaved = false;
    snprintf(out, JOB_MEMORY_TEXT_SIZE, "%.0f %.0f %.0f %.0f", history->last.used,
             history->last.cache, history->last.peak, history->most_besides);
    return out;
}

void job_memory_resume(struct job_memory *memory, const struct usage *usage, const char *saved)
{
    uint64_t used, cache, peak, besides;
    if (!saved || !scan_u64(&saved, &used) || !scan_u64(&saved, &cache) ||
        !scan_u64(&saved, &peak) || !scan_u64(&saved, &besides)) {
        /* The mark may be that of a cache that has gone. */
        memory->used_max = in_use(usage);
        return;
    }
    struct memory_reading last = {
        .used = (double)used, .cache = (double)cache, .peak = (double)peak};
    *memory = (struct job_memory){.history = {.last = last, .most_besides = (double)besides}};
    job_memory_add(memory, usage);
}
