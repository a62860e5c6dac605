/* Which GPUs are a job's: those that the scheduler granted it, used or not, and those on which one
 * of its processes has been seen. */
#include <stdio.h>

#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/gpu/gpu.h"

#define NO_GPU "none"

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
    const char *file = gpu->major == NVIDIA_MAJOR ? "/dev/nvidia" : "/dev/dri/renderD";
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
    for (const struct gpu_use *use = gpus->uses.items; use < gpus->uses.items + gpus->uses.count;
         use++)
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

/* Nothing on the node says in which order the scheduler counts, but where a job runs shows it. */
static void learn_order(struct gpus *gpus, struct source *source, const char *granted,
                        const struct gpu_set *used)
{
    enum gpu_order other = gpus->order == GPU_BY_MINOR ? GPU_BY_INDEX : GPU_BY_MINOR;
    if (source_setting(source, "numbering", NULL) || explains(gpus, gpus->order, granted, used) ||
        !explains(gpus, other, granted, used))
        return;
    gpus->order = other;
    source_warn(source,
                "the scheduler seems to count GPUs in another order; set numbering = %s "
                "in [gpu]",
                other == GPU_BY_MINOR ? "minor" : "nvml");
}

static void set_fact(const struct gpus *gpus, struct source *source, const struct source_job *job,
                     const char *name, const struct gpu_set *set)
{
    char list[GPU_MAX * GPU_NAME_SIZE + 1], *end = list;
    for (size_t i = 0; i < gpus->list.count; i++)
        if (set->has[i])
            end = stpcpy(stpcpy(end, ","), gpus->list.items[i].name);
    source_job_fact(source, job->id, name, end > list ? list + 1 : NO_GPU);
}

void gpus_assign(struct gpus *gpus, struct source *source, const struct source_job *job)
{
    const char *granted = rec_fact(job->facts, "gpu_ids");
    const char *used_before = rec_fact(job->facts, ".gpus_used");
    if (!granted && !used_before && !job->n_pids)
        return; /* nothing sets it apart from the node */
    struct gpu_set set = {0};
    if (!add_named(gpus, gpus->order, used_before, &set))
        return; /* one of its GPUs is gone, but stays the job's */
    add_used(gpus, job, &set);
    set_fact(gpus, source, job, ".gpus_used", &set);
    if (granted)
        learn_order(gpus, source, granted, &set);
    if (!add_named(gpus, gpus->order, granted, &set)) {
        if (job->begins)
            source_mark(source, REC_MARK_NOTE, job->id,
                        "not all of the GPUs that it was granted (%.200s) were found", granted);
        if (rec_fact(job->facts, "gpus"))
            return;
    }
    set_fact(gpus, source, job, "gpus", &set);
}
