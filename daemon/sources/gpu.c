/* GPUs of every make, in one type. The makes are in daemon/gpu. */
#include "daemon/gpu/gpu.h"

#include <stdlib.h>

#include "base/text.h"
#include "daemon/sources/sources.h"

static const char *const keys[GPU_N_KEYS] = {
    [GPU_UTILIZATION] = "utilization",
    [GPU_MEMORY_UTILIZATION] = "memory_utilization",
    [GPU_MEMORY_USED] = "memory_used",
    [GPU_MEMORY_TOTAL] = "memory_total",
    [GPU_POWER] = "power",
    [GPU_ENERGY] = "energy",
    [GPU_TEMPERATURE] = "temperature",
    [GPU_THROTTLED_HEAT] = "throttled_heat",
    [GPU_THROTTLED_HARDWARE] = "throttled_hardware",
    [GPU_THROTTLED_POWER] = "throttled_power",
    [GPU_SLOWDOWN] = "slowdown",
};

struct gpu_state {
    struct rec_rows *table;
    struct gpus gpus;
    struct nvidia *nvidia;
    struct amd amd;
};

static int find_gpus(struct source *source, struct gpu_state *state)
{
    state->gpus.list.count = 0;
    state->gpus.has_gaps = false;
    if ((state->nvidia && nvidia_find(state->nvidia, source, &state->gpus) < 0) ||
        amd_find(&state->amd, source, &state->gpus) < 0)
        return source_no_memory(source);
    return 0;
}

static int gpu_open(struct source *source, void *opaque)
{
    struct gpu_state *state = opaque;
    state->nvidia = nvidia_open(source);
    struct js_error no_nvidia = *source_error(source);
    int result = find_gpus(source, state);
    if (result < 0)
        return result;
    if (!state->gpus.list.count)
        return state->nvidia ? source_absent(source, "NVML finds no GPU")
                             : source_fail(source, no_nvidia.code, "%s", no_nvidia.message);
    if (!state->nvidia && no_nvidia.code != SOURCE_ABSENT)
        source_warn(source, "%s", no_nvidia.message);
    const char *numbering = source_setting(source, "numbering", NULL);
    state->gpus.knows_order = numbering;
    state->gpus.order = numbering && text_equal(numbering, "nvml") ? GPU_BY_INDEX : GPU_BY_MINOR;
    state->table = source_table(source, "gpu", keys, GPU_N_KEYS);
    return state->table ? 0 : -EINVAL;
}

static int find_users(struct source *source, struct gpu_state *state)
{
    for (size_t i = 0; i < state->gpus.list.count; i++)
        if (state->gpus.list.items[i].major == NVIDIA_MAJOR &&
            nvidia_users(state->nvidia, &state->gpus, i) < 0)
            return source_no_memory(source);
    return amd_users(&state->amd, source, &state->gpus) < 0 ? source_no_memory(source) : 0;
}

static int assign_to_jobs(struct source *source, struct gpu_state *state)
{
    struct source_jobs jobs = source_jobs(source);
    bool any_process = false;
    for (size_t i = 0; i < jobs.count; i++)
        any_process |= jobs.items[i].n_pids > 0;
    state->gpus.uses.count = 0;
    int result = any_process ? find_users(source, state) : 0;
    if (result == 0)
        gpus_assign(&state->gpus, source);
    return result;
}

static int gpu_read(struct source *source, void *opaque)
{
    struct gpu_state *state = opaque;
    int result = source_should_rescan(source) ? find_gpus(source, state) : 0;
    for (size_t i = 0; result == 0 && i < state->gpus.list.count; i++) {
        const struct gpu *gpu = &state->gpus.list.items[i];
        struct rec_row row;
        if (gpu->is_partition || !source_row(source, state->table, gpu->name, &row))
            continue;
        result = gpu->major == NVIDIA_MAJOR ? nvidia_read(state->nvidia, source, gpu, row)
                                            : amd_read(&state->amd, source, &state->gpus, gpu, row);
    }
    if (result < 0)
        return result;
    nvidia_end_read(state->nvidia);
    return assign_to_jobs(source, state);
}

static void gpu_close(struct source *source, void *opaque)
{
    (void)source;
    struct gpu_state *state = opaque;
    nvidia_close(state->nvidia);
    free(state->gpus.list.items);
    free(state->gpus.uses.items);
}

static int check_setting(const char *name, const char *value, struct js_error *error)
{
    if (text_equal(name, "numbering") && !catalog_matches("minor nvml", value))
        return error_set(error, EINVAL, "expected minor or nvml");
    if (text_equal(name, "activity") && !catalog_matches("yes no", value))
        return error_set(error, EINVAL, "expected yes or no");
    return *value ? 0 : error_set(error, EINVAL, "expected the path of libnvidia-ml.so.1");
}

const struct source_class gpu_source = {
    .name = "gpu",
    .about = "load, activity, memory and energy of NVIDIA and AMD GPUs, and which job holds which",
    .state_size = sizeof(struct gpu_state),
    .may_block = true,
    .settings = "numbering nvml activity",
    .check_setting = check_setting,
    .open = gpu_open,
    .read = gpu_read,
    .close = gpu_close,
};
