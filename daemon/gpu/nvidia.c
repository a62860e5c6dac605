/* NVIDIA GPUs through NVML, which comes with the driver and is loaded at run time. */
#include <stddef.h>
#include <stdlib.h>

#include "base/shared_library.h"
#include "base/text.h"
#include "daemon/gpu/activity.h"
#include "daemon/gpu/nvml.h"

typedef int list_processes_fn(void *device, unsigned *count, struct nvml_process *processes);

struct nvidia {
    struct shared_library library;
    bool started;
    struct activity *activity; /* NULL if it is not recorded */
    ARRAY(struct nvml_process) processes;

    int (*init)(void);
    int (*shutdown)(void);
    const char *(*explain)(int code);
    int (*count)(unsigned *count);
    int (*handle)(unsigned index, void **device);
    int (*uuid)(void *device, char *text, unsigned size);
    int (*minor)(void *device, unsigned *minor);

    /* An old driver may lack any of these. */
    int (*utilization)(void *device, struct nvml_utilization *rates);
    int (*memory)(void *device, struct nvml_memory *memory);
    int (*memory_v2)(void *device, struct nvml_memory_v2 *memory);
    int (*power)(void *device, unsigned *milliwatts);
    int (*energy)(void *device, unsigned long long *millijoules);
    int (*temperature)(void *device, int sensor, unsigned *celsius);
    int (*reasons)(void *device, unsigned long long *bits);
    int (*clock)(void *device, int kind, unsigned *megahertz);
    int (*top_clock)(void *device, int kind, unsigned *megahertz);
    int (*power_limit)(void *device, unsigned *milliwatts);
    int (*default_limit)(void *device, unsigned *milliwatts);
    int (*mig_mode)(void *device, unsigned *current, unsigned *pending);
    int (*most_slices)(void *device, unsigned *count);
    int (*slice)(void *device, unsigned index, void **slice);
    list_processes_fn *computing, *drawing;
};

/* The _v3 process lists are not used: one driver release changed their layout. */
static void find_functions(struct nvidia *nvml)
{
    struct shared_library *library = &nvml->library;
    nvml->init = shared_library_find(library, "nvmlInit_v2");
    nvml->shutdown = shared_library_find(library, "nvmlShutdown");
    nvml->explain = shared_library_find(library, "nvmlErrorString");
    nvml->count = shared_library_find(library, "nvmlDeviceGetCount_v2");
    nvml->handle = shared_library_find(library, "nvmlDeviceGetHandleByIndex_v2");
    nvml->uuid = shared_library_find(library, "nvmlDeviceGetUUID");
    nvml->minor = shared_library_find(library, "nvmlDeviceGetMinorNumber");
    nvml->utilization = shared_library_find(library, "nvmlDeviceGetUtilizationRates");
    nvml->memory = shared_library_find(library, "nvmlDeviceGetMemoryInfo");
    nvml->memory_v2 = shared_library_find(library, "nvmlDeviceGetMemoryInfo_v2");
    nvml->power = shared_library_find(library, "nvmlDeviceGetPowerUsage");
    nvml->energy = shared_library_find(library, "nvmlDeviceGetTotalEnergyConsumption");
    nvml->temperature = shared_library_find(library, "nvmlDeviceGetTemperature");
    nvml->reasons = shared_library_find(library, "nvmlDeviceGetCurrentClocksEventReasons");
    if (!nvml->reasons)
        nvml->reasons = shared_library_find(library, "nvmlDeviceGetCurrentClocksThrottleReasons");
    nvml->clock = shared_library_find(library, "nvmlDeviceGetClockInfo");
    nvml->top_clock = shared_library_find(library, "nvmlDeviceGetMaxClockInfo");
    nvml->power_limit = shared_library_find(library, "nvmlDeviceGetEnforcedPowerLimit");
    nvml->default_limit = shared_library_find(library, "nvmlDeviceGetPowerManagementDefaultLimit");
    nvml->mig_mode = shared_library_find(library, "nvmlDeviceGetMigMode");
    nvml->most_slices = shared_library_find(library, "nvmlDeviceGetMaxMigDeviceCount");
    nvml->slice = shared_library_find(library, "nvmlDeviceGetMigDeviceHandleByIndex");
    nvml->computing = shared_library_find(library, "nvmlDeviceGetComputeRunningProcesses_v2");
    nvml->drawing = shared_library_find(library, "nvmlDeviceGetGraphicsRunningProcesses_v2");
}

static int start(struct nvidia *nvml, struct source *source)
{
    const char *name = source_setting(source, "nvml", "libnvidia-ml.so.1");
    nvml->library = shared_library_open(name, LIBRARY_CLOSES);
    if (!nvml->library.handle)
        return source_absent(source, "no AMD GPU, and no NVML: %s", nvml->library.problem);
    find_functions(nvml);
    if (!nvml->init || !nvml->shutdown || !nvml->count || !nvml->handle || !nvml->uuid ||
        !nvml->minor)
        return source_fail(source, ENOSYS, "%s is not NVML, or is too old", name);
    int code = nvml->init();
    if (code != NVML_SUCCESS)
        return source_fail(source, code == NVML_DRIVER_NOT_LOADED ? SOURCE_ABSENT : EIO,
                           "NVML does not start: %s (%d)",
                           nvml->explain ? nvml->explain(code) : "error", code);
    nvml->started = true;
    if (source_is_one_shot(source) || text_equal(source_setting(source, "activity", ""), "no"))
        return 0;
    return activity_open(&nvml->library, &nvml->activity) < 0 ? source_no_memory(source) : 0;
}

struct nvidia *nvidia_open(struct source *source)
{
    struct nvidia *nvml = calloc(1, sizeof *nvml);
    if ((nvml ? start(nvml, source) : source_no_memory(source)) == 0)
        return nvml;
    nvidia_close(nvml);
    return NULL;
}

void nvidia_close(struct nvidia *nvml)
{
    if (!nvml)
        return;
    activity_close(nvml->activity);
    if (nvml->started)
        nvml->shutdown();
    shared_library_close(&nvml->library);
    free(nvml->processes.items);
    free(nvml);
}

static int find_slices(const struct nvidia *nvml, const struct gpu *parent, struct gpus *gpus)
{
    unsigned most;
    if (!nvml->most_slices || !nvml->slice || nvml->most_slices(parent->handle, &most))
        return 0;
    for (unsigned i = 0; i < most && gpus->list.count < GPU_MAX; i++) {
        struct gpu slice = {.major = parent->major,
                            .minor = parent->minor,
                            .index = parent->index,
                            .is_slice = true,
                            .board = parent->handle};
        if (nvml->slice(parent->handle, i, &slice.handle) == NVML_SUCCESS &&
            nvml->uuid(slice.handle, slice.name, sizeof slice.name) == NVML_SUCCESS &&
            !ARRAY_PUSH(gpus->list, slice))
            return -ENOMEM;
    }
    return 0;
}

int nvidia_find(struct nvidia *nvml, struct source *source, struct gpus *gpus)
{
    unsigned count = 0;
    if (nvml->count(&count) != NVML_SUCCESS)
        source_warn(source, "NVML cannot count the GPUs");
    for (unsigned index = 0; index < count && gpus->list.count < GPU_MAX; index++) {
        struct gpu gpu = {.major = NVIDIA_MAJOR, .index = index};
        unsigned mode = 0, pending;
        if (nvml->handle(index, &gpu.handle) || nvml->uuid(gpu.handle, gpu.name, sizeof gpu.name) ||
            nvml->minor(gpu.handle, &gpu.minor)) {
            source_warn(source, "the GPU with NVML index %u does not answer", index);
            gpus->has_gaps = true;
            continue;
        }
        gpu.board = gpu.handle;
        gpu.is_sliced = nvml->mig_mode && nvml->mig_mode(gpu.handle, &mode, &pending) == 0 && mode;
        if (!ARRAY_PUSH(gpus->list, gpu) || (gpu.is_sliced && find_slices(nvml, &gpu, gpus) < 0))
            return -ENOMEM;
    }
    return 0;
}

static void read_memory(const struct nvidia *nvml, const struct gpu *gpu, struct rec_row row)
{
    struct nvml_memory_v2 exact = {.version = NVML_MEMORY_V2};
    struct nvml_memory memory;
    if (nvml->memory_v2 && nvml->memory_v2(gpu->handle, &exact) == NVML_SUCCESS)
        memory = (struct nvml_memory){.total = exact.total, .used = exact.used};
    else if (!nvml->memory || nvml->memory(gpu->handle, &memory) != NVML_SUCCESS)
        return;
    rec_row_set(row, GPU_MEMORY_USED, memory.used);
    rec_row_set(row, GPU_MEMORY_TOTAL, memory.total);
}

/* Under heavy load a sound board falls far below its highest clock, at the limit it was made for.
 */
static bool has_full_power(const struct nvidia *nvml, void *board)
{
    unsigned limit, usual;
    return nvml->power_limit && nvml->default_limit && nvml->power_limit(board, &limit) == 0 &&
           nvml->default_limit(board, &usual) == 0 && limit >= usual;
}

/* Only the gravest cause is set, so that the keys add up. A slice is as slow as its board. */
static void read_throttling(const struct nvidia *nvml, const struct gpu *gpu, struct rec_row row)
{
    unsigned long long reasons;
    unsigned now = 0, top = 0;
    if (!nvml->reasons || nvml->reasons(gpu->board, &reasons) != NVML_SUCCESS)
        return;
    bool heat = reasons & NVML_REASON_HEAT, hardware = !heat && reasons & NVML_REASON_HARDWARE;
    bool power =
        !heat && !hardware && reasons & NVML_REASON_POWER_CAP && !(reasons & NVML_REASON_IDLE);
    rec_row_set(row, GPU_THROTTLED_HEAT, heat);
    rec_row_set(row, GPU_THROTTLED_HARDWARE, hardware);
    rec_row_set(row, GPU_THROTTLED_POWER, power);
    if (!heat && !hardware && (!power || has_full_power(nvml, gpu->board)))
        rec_row_set(row, GPU_SLOWDOWN, 0);
    else if (nvml->clock && nvml->top_clock && nvml->clock(gpu->board, NVML_CLOCK_SM, &now) == 0 &&
             nvml->top_clock(gpu->board, NVML_CLOCK_SM, &top) == 0)
        rec_row_set(row, GPU_SLOWDOWN, now < top ? UINT64_C(100) * (top - now) / top : 0);
}

static void read_board(const struct nvidia *nvml, const struct gpu *gpu, struct rec_row row)
{
    struct nvml_utilization rates;
    unsigned long long millijoules;
    unsigned value;
    if (!gpu->is_sliced && nvml->utilization && nvml->utilization(gpu->handle, &rates) == 0) {
        rec_row_set(row, GPU_UTILIZATION, rates.gpu);
        rec_row_set(row, GPU_MEMORY_UTILIZATION, rates.memory);
    }
    if (nvml->power && nvml->power(gpu->handle, &value) == NVML_SUCCESS)
        rec_row_set(row, GPU_POWER, value);
    if (nvml->energy && nvml->energy(gpu->handle, &millijoules) == NVML_SUCCESS)
        rec_row_set(row, GPU_ENERGY, millijoules);
    if (nvml->temperature && nvml->temperature(gpu->handle, 0, &value) == NVML_SUCCESS)
        rec_row_set(row, GPU_TEMPERATURE, value);
}

int nvidia_read(struct nvidia *nvml, struct source *source, const struct gpu *gpu,
                struct rec_row row)
{
    read_memory(nvml, gpu, row);
    read_throttling(nvml, gpu, row);
    if (!gpu->is_slice)
        read_board(nvml, gpu, row);
    return nvml->activity && !gpu->is_sliced ? activity_read(nvml->activity, source, gpu, row) : 0;
}

void nvidia_end_read(struct nvidia *nvml)
{
    if (nvml && nvml->activity)
        activity_forget_unread(nvml->activity);
}

static int add_users(struct nvidia *nvml, list_processes_fn *list, struct gpus *gpus, size_t gpu)
{
    unsigned count = 0;
    int code = NVML_INSUFFICIENT_SIZE;
    for (int tries = 0; list && tries < 3 && code == NVML_INSUFFICIENT_SIZE; tries++) {
        if (!ARRAY_RESERVE(nvml->processes, (size_t)count + 64))
            return -ENOMEM;
        count = (unsigned)nvml->processes.capacity;
        code = list(gpus->list.items[gpu].handle, &count, nvml->processes.items);
    }
    for (unsigned i = 0; code == NVML_SUCCESS && i < count; i++)
        if (!ARRAY_PUSH(gpus->uses, (struct gpu_use){(pid_t)nvml->processes.items[i].pid, gpu}))
            return -ENOMEM;
    return 0;
}

int nvidia_users(struct nvidia *nvml, struct gpus *gpus, size_t gpu)
{
    if (gpus->list.items[gpu].is_sliced)
        return 0;
    int result = add_users(nvml, nvml->computing, gpus, gpu);
    return result < 0 ? result : add_users(nvml, nvml->drawing, gpus, gpu);
}
