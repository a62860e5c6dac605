/* A stand-in for NVML. At each call it reads the file $MOCK_NVML, which has a line for each GPU in
 * the order of their indexes, each followed by its slices:
 *
 *   gpu|mig|slice|lost UUID MINOR PERCENT BYTES MILLIJOULES PID [SM REASONS MEGAHERTZ WATTS]
 *
 * Only a line with SM, a percentage, has GPM, and with over 100 its GPM fails. The other activities
 * are fractions of it. Only a line with MEGAHERTZ, of at most 2000, tells why its clock is low.
 * Only a line with WATTS tells its power limit, whose default is 700.
 */
#include "daemon/gpu/nvml.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define API(name, ...)     \
    int name(__VA_ARGS__); \
    int name(__VA_ARGS__)

enum column {
    MINOR,
    PERCENT,
    BYTES,
    MILLIJOULES,
    PID,
    SM,
    REASONS,
    MEGAHERTZ,
    WATTS,
    N_COLUMNS
};

struct line {
    char kind[8], uuid[96];
    unsigned long long values[N_COLUMNS];
};

/* A handle is the address of the byte whose place is the line's number. */
static char handles[64];

static bool read_line(const void *handle, struct line *line)
{
    const char *path = getenv("MOCK_NVML");
    FILE *file = path ? fopen(path, "re") : NULL;
    char text[256];
    bool found = file;
    for (const char *next = handles; found && next <= (const char *)handle; next++)
        found = fgets(text, sizeof text, file);
    if (file)
        fclose(file);
    int length;
    if (!found || sscanf(text, "%7s %95s%n", line->kind, line->uuid, &length) != 2)
        return false;
    char *at = text + length;
    for (size_t i = 0; i < N_COLUMNS; i++)
        line->values[i] = strtoull(at, &at, 10);
    return true;
}

static bool is(const struct line *line, const char *kind)
{
    return strcmp(line->kind, kind) == 0;
}

/* `kinds` are those that support the query. */
static int query(void *device, const char *kinds, struct line *line)
{
    *line = (struct line){0};
    if (!read_line(device, line) || is(line, "lost"))
        return NVML_GPU_IS_LOST;
    return strstr(kinds, line->kind) ? NVML_SUCCESS : NVML_NOT_SUPPORTED;
}

API(nvmlInit_v2, void)
{
    return getenv("MOCK_NVML") ? NVML_SUCCESS : NVML_DRIVER_NOT_LOADED;
}

API(nvmlShutdown, void)
{
    return NVML_SUCCESS;
}

API(nvmlDeviceGetCount_v2, unsigned *count)
{
    struct line line;
    *count = 0;
    for (char *handle = handles; read_line(handle, &line); handle++)
        *count += !is(&line, "slice");
    return NVML_SUCCESS;
}

API(nvmlDeviceGetHandleByIndex_v2, unsigned index, void **device)
{
    struct line line;
    for (char *handle = handles; read_line(handle, &line); handle++) {
        if (!is(&line, "slice") && !index--) {
            *device = handle;
            return is(&line, "lost") ? NVML_GPU_IS_LOST : NVML_SUCCESS;
        }
    }
    return NVML_NOT_FOUND;
}

API(nvmlDeviceGetUUID, void *device, char *text, unsigned size)
{
    struct line line;
    int code = query(device, "gpu mig slice", &line);
    snprintf(text, size, "%s", line.uuid);
    return code;
}

API(nvmlDeviceGetMinorNumber, void *device, unsigned *minor)
{
    struct line line;
    int code = query(device, "gpu mig", &line);
    *minor = (unsigned)line.values[MINOR];
    return code;
}

API(nvmlDeviceGetUtilizationRates, void *device, struct nvml_utilization *rates)
{
    struct line line;
    int code = query(device, "gpu", &line);
    rates->gpu = (unsigned)line.values[PERCENT];
    rates->memory = rates->gpu / 2;
    return code;
}

API(nvmlDeviceGetMemoryInfo, void *device, struct nvml_memory *memory)
{
    struct line line;
    int code = query(device, "gpu mig slice", &line);
    *memory = (struct nvml_memory){.total = UINT64_C(80) << 30, .used = line.values[BYTES]};
    return code;
}

API(nvmlDeviceGetTotalEnergyConsumption, void *device, unsigned long long *millijoules)
{
    struct line line;
    int code = query(device, "gpu mig", &line);
    *millijoules = line.values[MILLIJOULES];
    return code;
}

API(nvmlDeviceGetMigMode, void *device, unsigned *current, unsigned *pending)
{
    struct line line;
    *current = *pending = 1;
    return query(device, "mig", &line);
}

API(nvmlDeviceGetMaxMigDeviceCount, void *device, unsigned *count)
{
    struct line line;
    *count = 7;
    return query(device, "mig", &line);
}

API(nvmlDeviceGetMigDeviceHandleByIndex, void *device, unsigned index, void **slice)
{
    struct line line;
    for (unsigned i = 0; i <= index; i++) {
        *slice = (char *)device + 1 + i;
        if (query(*slice, "slice", &line) != NVML_SUCCESS)
            return NVML_NOT_FOUND;
    }
    return NVML_SUCCESS;
}

API(nvmlDeviceGetComputeRunningProcesses_v2, void *device, unsigned *count,
    struct nvml_process *processes)
{
    struct line line;
    int code = query(device, "gpu slice", &line);
    unsigned room = *count;
    *count = line.values[PID] != 0;
    if (*count > room)
        return NVML_INSUFFICIENT_SIZE;
    if (*count)
        *processes = (struct nvml_process){.pid = (unsigned)line.values[PID]};
    return code;
}

API(nvmlDeviceGetCurrentClocksThrottleReasons, void *device, unsigned long long *reasons)
{
    struct line line;
    int code = query(device, "gpu mig", &line);
    *reasons = line.values[REASONS];
    return line.values[MEGAHERTZ] ? code : NVML_NOT_SUPPORTED;
}

API(nvmlDeviceGetClockInfo, void *device, int kind, unsigned *megahertz)
{
    struct line line;
    int code = query(device, "gpu mig", &line);
    *megahertz = kind == 1 ? (unsigned)line.values[MEGAHERTZ] : 0;
    return code;
}

API(nvmlDeviceGetMaxClockInfo, void *device, int kind, unsigned *megahertz)
{
    struct line line;
    *megahertz = kind == 1 ? 2000 : 0;
    return query(device, "gpu mig", &line);
}

API(nvmlDeviceGetEnforcedPowerLimit, void *device, unsigned *milliwatts)
{
    struct line line;
    int code = query(device, "gpu mig", &line);
    *milliwatts = 1000 * (unsigned)line.values[WATTS];
    return line.values[WATTS] ? code : NVML_NOT_SUPPORTED;
}

API(nvmlDeviceGetPowerManagementDefaultLimit, void *device, unsigned *milliwatts)
{
    struct line line;
    *milliwatts = 700000;
    return query(device, "gpu mig", &line);
}

API(nvmlGpmQueryDeviceSupport, void *device, struct nvml_gpm_support *support)
{
    struct line line;
    int code = query(device, "gpu mig", &line);
    support->is_supported = support->version == 1 && line.values[SM];
    return code;
}

API(nvmlGpmSampleAlloc, void **sample)
{
    *sample = calloc(1, sizeof(struct line));
    return *sample ? NVML_SUCCESS : NVML_INSUFFICIENT_SIZE;
}

API(nvmlGpmSampleFree, void *sample)
{
    free(sample);
    return NVML_SUCCESS;
}

API(nvmlGpmSampleGet, void *device, void *sample)
{
    return query(device, "gpu", sample);
}

API(nvmlDeviceGetGpuInstanceId, void *slice, unsigned *instance)
{
    struct line line;
    *instance = (unsigned)((char *)slice - handles);
    return query(slice, "slice", &line);
}

API(nvmlGpmMigSampleGet, void *board, unsigned instance, void *sample)
{
    int code = query(board, "mig", sample);
    return code ? code : query(handles + instance, "slice", sample);
}

/* The later sample's line holds for the whole interval. The ids are those of nvml.h. */
API(nvmlGpmMetricsGet, struct nvml_gpm_query *asked)
{
    const struct line *earlier = asked->earlier, *later = asked->later;
    double sm = (double)later->values[SM];
    const double values[] = {
        [1] = (double)later->values[PERCENT], [2] = sm, [3] = sm / 2, [5] = sm / 4, [10] = sm / 8};
    if (asked->version != 1 || earlier == later || strcmp(earlier->uuid, later->uuid) != 0 ||
        sm > 100)
        return NVML_NOT_SUPPORTED;
    for (unsigned i = 0; i < asked->count; i++) {
        struct nvml_gpm_metric *metric = &asked->metrics[i];
        metric->code = metric->id <= 10 ? NVML_SUCCESS : NVML_NOT_SUPPORTED;
        metric->value = metric->code ? 0 : values[metric->id];
    }
    return NVML_SUCCESS;
}
