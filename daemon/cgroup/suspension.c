#include "daemon/cgroup/suspension.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "daemon/common/folder.h"
#include "daemon/common/scan.h"

/* Slurm's step daemons run on in the cgroup of a suspended job, but use less of a CPU than this. */
#define QUIET_RATE 0.01

enum {
    DEEPEST = 2, /* version 2 has step_0/user */
    MOST_FOLDERS = 256,
};

static double rate_between(struct suspension_reading before, struct suspension_reading now)
{
    return now.cpu_time > before.cpu_time
               ? (double)(now.cpu_time - before.cpu_time) / MAX(1, (double)(now.time - before.time))
               : 0;
}

bool suspension_is_likely(const struct suspension *suspension, struct suspension_reading now)
{
    return suspension->last.is_suspended ||
           rate_between(suspension->last, now) < MAX(QUIET_RATE, 0.9 * suspension->running_rate);
}

/* Nothing tells of the moment of a change, so the CPU time says how long the job ran. */
void suspension_add(struct suspension *suspension, struct suspension_reading now)
{
    struct suspension_reading before = suspension->last;
    suspension->last = now;
    if (!before.time || now.time <= before.time)
        return;
    double rate = rate_between(before, now);
    /* If only some of its steps are frozen, it runs on. */
    if (before.is_suspended == now.is_suspended && (!now.is_suspended || rate >= QUIET_RATE)) {
        suspension->running_rate = rate;
        return;
    }
    double ran = rate < QUIET_RATE ? 0 : rate / MAX(rate, suspension->running_rate);
    suspension->total += (uint64_t)((1 - ran) * (double)(now.time - before.time));
}

struct freezer_search {
    struct source *source;
    const char *file;
    char *path;
    size_t n_folders;
};

/* Version 1 says THAWED, FREEZING or FROZEN, and version 2 says 0 or 1. */
static bool finds_frozen(struct freezer_search *search, size_t length, int depth)
{
    struct folder folder;
    if (!length || ++search->n_folders > MOST_FOLDERS || !folder_open(&folder, search->path))
        return false;
    const char *state = source_read_whole_at(search->source, folder.fd, search->file);
    bool found = state && (*state == 'F' || *state == '1');
    if (depth)
        folder_check_leaf(&folder);
    for (const char *name; !found && depth < DEEPEST && (name = folder_next(&folder));)
        found = finds_frozen(search, folder_join(search->path, length, name), depth + 1);
    folder_close(&folder);
    return found;
}

bool suspension_is_frozen(struct source *source, unsigned controllers, char path[PATH_MAX],
                          size_t length)
{
    bool is_unified = controllers & CONTROLLER_UNIFIED;
    struct freezer_search search = {source, is_unified ? "cgroup.freeze" : "freezer.state", path,
                                    0};
    path[length] = '\0';
    return (is_unified || controllers & CONTROLLER_FREEZER) && finds_frozen(&search, length, 0);
}

/*   4711 (a) b c) T 4700 ... */
bool suspension_is_stopped(struct source *source, const pid_t *pids, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        const char *text = source_read_whole(source, "/proc/%d/stat", (int)pids[i]);
        const char *state = text ? strrchr(text, ')') : NULL;
        if (!state || text_starts(state, ") Z") || strstr(text, " (slurmstepd) "))
            continue;
        if (!text_starts(state, ") T"))
            return false;
        any = true;
    }
    return any;
}

const char *suspension_save(const struct suspension *suspension, char out[SUSPENSION_TEXT_SIZE])
{
    if (suspension->last.is_suspended)
        snprintf(out, SUSPENSION_TEXT_SIZE, "%" PRIu64 " %" PRIu64 " %" PRIu64, suspension->total,
                 suspension->last.time, suspension->last.cpu_time);
    else if (suspension->total)
        snprintf(out, SUSPENSION_TEXT_SIZE, "%" PRIu64, suspension->total);
    else
        return NULL;
    return out;
}

void suspension_restore(struct suspension *suspension, const char *saved)
{
    struct suspension_reading now = suspension->last, before = {.is_suspended = true};
    if (!saved || !scan_u64(&saved, &suspension->total) || !scan_u64(&saved, &before.time) ||
        !scan_u64(&saved, &before.cpu_time))
        return;
    suspension->last = before;
    suspension_add(suspension, now);
}
