/* Which GPUs are a job's: those that the scheduler granted it, used or not, and those on which one
 * of its processes has been seen. */
#include <stdio.h>

#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/gpu/gpu.h"

#define NO_GPU "none"
#define RENDER_NODE "/dev/dri/renderD"

/* The open jobs keep what was learnt of the order, so that a restart does not lose it. */
#define LEARNT_ORDER ".gpu_order"

static const char *const order_names[GPU_N_ORDERS] = {"minor", "nvml"};

struct gpu_set {
    bool has[GPU_MAX];
};

static unsigned place_in(enum gpu_order order, const struct gpu *gpu)
{
    return order == GPU_BY_MINOR ? gpu->minor : gpu->index;
}

/* Schedulers count from 0, with a GPU's slices in its place. On a node with both makes, the AMD GPU
 * is taken to be the one for the display; NVIDIA's come first in the list. */
static bool has_number(const struct gpus *gpus, size_t which, enum gpu_order order, uint64_t number)
{
    const struct gpu *all = gpus->list.items, *gpu = &all[which];
    if (gpu->major != all[0].major)
        return false;
    if (gpus->has_gaps)
        return !gpu->is_slice && place_in(order, gpu) == number;
    uint64_t before = 0;
    for (size_t i = 0; i < gpus->list.count; i++)
        before += all[i].major == gpu->major && !all[i].is_sliced &&
                  (place_in(order, &all[i]) < place_in(order, gpu) ||
                   (place_in(order, &all[i]) == place_in(order, gpu) && i < which));
    return before == number;
}

/*     3, GPU-8f6a..., MIG-c4d2..., /dev/nvidia3, /dev/dri/renderD129, 0000:c1:00.0 */
static bool is_called(const struct gpus *gpus, size_t which, enum gpu_order order, const char *word)
{
    const struct gpu *gpu = &gpus->list.items[which];
    const char *file = gpu->major == NVIDIA_MAJOR ? "/dev/nvidia" : RENDER_NODE;
    uint64_t number;
    if (text_to_u64(word, &number))
        return !gpu->is_sliced && has_number(gpus, which, order, number);
    if (scan_literal(&word, file))
        return !gpu->is_slice && !gpu->is_sliced && text_to_u64(word, &number) &&
               number == gpu->minor;
    return text_equal(gpu->name, word) ||
           (gpu->major == DRM_MAJOR && text_equal(gpu->name + strlen("AMD-"), word));
}

/* False if a word names no GPU. */
static bool add_named(const struct gpus *gpus, enum gpu_order order, const char *list,
                      struct gpu_set *set)
{
    bool all_known = true;
    for (char word[GPU_NAME_SIZE]; list && scan_word(&list, ',', word, sizeof word);) {
        bool known = text_equal(word, NO_GPU);
        for (size_t i = 0; i < gpus->list.count; i++)
            if (is_called(gpus, i, order, word))
                known = set->has[i] = true;
        all_known &= known;
        list += strspn(list, ", ");
    }
    return all_known;
}

static void add_used(const struct gpus *gpus, const struct source_job *job, struct gpu_set *set)
{
    ARRAY_EACH (use, gpus->uses)
        for (size_t i = 0; i < job->n_pids && !set->has[use->gpu]; i++)
            set->has[use->gpu] = job->pids[i] == use->pid;
}

static bool explains(const struct gpus *gpus, enum gpu_order order, const char *granted,
                     const struct gpu_set *used)
{
    struct gpu_set set = {0};
    add_named(gpus, order, granted, &set);
    for (size_t i = 0; i < gpus->list.count; i++)
        if (used->has[i] && !set.has[i])
            return false;
    return true;
}

/* Where a job runs shows in which order the scheduler counts. */
static void learn_order(struct gpus *gpus, struct source *source, const char *granted,
                        const struct gpu_set *used)
{
    enum gpu_order other = gpus->order == GPU_BY_MINOR ? GPU_BY_INDEX : GPU_BY_MINOR;
    if (source_setting(source, "numbering", NULL) || explains(gpus, gpus->order, granted, used) ||
        !explains(gpus, other, granted, used))
        return;
    gpus->order = other;
    gpus->knows_order = true;
    source_warn(source,
                "the scheduler seems to count GPUs in another order; set numbering = %s "
                "in [gpu]",
                order_names[other]);
}

/* A partition is named by its render node, since its own name stands for the whole board. */
static void set_fact(const struct gpus *gpus, struct source *source, const struct source_job *job,
                     const char *name, const struct gpu_set *set, bool names_partitions)
{
    char list[GPU_MAX * GPU_NAME_SIZE + 1], *end = list;
    for (size_t i = 0; i < gpus->list.count; i++) {
        const struct gpu *gpu = &gpus->list.items[i];
        if (set->has[i] && names_partitions && gpu->is_partitioned)
            end += snprintf(end, GPU_NAME_SIZE, "," RENDER_NODE "%u", gpu->minor);
        else if (set->has[i])
            end = stpcpy(stpcpy(end, ","), gpu->name);
    }
    source_job_fact(source, job->id, name, end > list ? list + 1 : NO_GPU);
}

/* Puts boards in the place of their partitions. True if the set had only a part of one. */
static bool take_boards(const struct gpus *gpus, struct gpu_set *set)
{
    const struct gpu *all = gpus->list.items;
    bool has_part = false;
    for (size_t i = 0; i < gpus->list.count; i++) {
        if (!all[i].is_partition)
            continue;
        size_t board = 0;
        while (!text_equal(all[board].name, all[i].name))
            board++;
        has_part |= set->has[board] != set->has[i];
        set->has[board] |= set->has[i];
        set->has[i] = false;
    }
    return has_part;
}

static void assign(struct gpus *gpus, struct source *source, const struct source_job *job)
{
    const char *granted = rec_fact(job->facts, "gpu_ids");
    const char *used_before = rec_fact(job->facts, ".gpus_used");
    if (!granted && !used_before && !job->n_pids)
        return; /* nothing sets it apart from the node */
    struct gpu_set set = {0};
    if (!add_named(gpus, gpus->order, used_before, &set))
        return; /* one of its GPUs is gone, but stays the job's */
    add_used(gpus, job, &set);
    set_fact(gpus, source, job, ".gpus_used", &set, true);
    if (granted)
        learn_order(gpus, source, granted, &set);
    if (!add_named(gpus, gpus->order, granted, &set)) {
        if (job->begins)
            source_mark(source, REC_MARK_NOTE, job->id,
                        "not all of the GPUs that it was granted (%.200s) were found", granted);
        if (rec_fact(job->facts, "gpus"))
            return;
    }
    bool has_part = take_boards(gpus, &set);
    if (has_part || rec_fact(job->facts, "gpus_in_part"))
        source_job_fact(source, job->id, "gpus_in_part", has_part ? "yes" : "no");
    set_fact(gpus, source, job, "gpus", &set, false);
}

static void choose_order(struct gpus *gpus, struct source *source, struct source_jobs jobs)
{
    for (size_t i = 0; i < jobs.count && !gpus->knows_order; i++) {
        const char *learnt = rec_fact(jobs.items[i].facts, LEARNT_ORDER);
        if (learnt && text_equal(learnt, order_names[GPU_BY_INDEX]))
            gpus->order = GPU_BY_INDEX;
        else if (learnt)
            gpus->order = GPU_BY_MINOR;
        gpus->knows_order = learnt;
    }
    /* slurmd starts after the daemon, and may bring its config with it. */
    if (!gpus->knows_order && source_should_rescan(source) && gpus->list.count &&
        gpus->list.items->major == NVIDIA_MAJOR)
        gpus->order = gres_order(source);
}

void gpus_assign(struct gpus *gpus, struct source *source)
{
    struct source_jobs jobs = source_jobs(source);
    if (jobs.count)
        choose_order(gpus, source, jobs);
    for (size_t i = 0; i < jobs.count; i++)
        assign(gpus, source, &jobs.items[i]);
    bool is_learnt = gpus->knows_order && !source_setting(source, "numbering", NULL);
    for (size_t i = 0; is_learnt && i < jobs.count; i++)
        source_job_fact(source, jobs.items[i].id, LEARNT_ORDER, order_names[gpus->order]);
}
