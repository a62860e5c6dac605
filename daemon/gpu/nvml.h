/* The little that we use of NVML's interface, so that building needs nothing from NVIDIA. */
#ifndef DAEMON_GPU_NVML_H
#define DAEMON_GPU_NVML_H

enum {
    NVML_SUCCESS = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_GPU_IS_LOST = 15,
};

/* Why a GPU's clock is low. */
enum {
    NVML_REASON_IDLE = 0x1,
    NVML_REASON_POWER_CAP = 0x4,
    NVML_REASON_HARDWARE = 0x8 | 0x80, /* its own slowdown, and the power supply's brake */
    NVML_REASON_HEAT = 0x20 | 0x40,    /* as the driver or the hardware sees it */
};

enum {
    NVML_CLOCK_SM = 1
};

struct nvml_utilization {
    unsigned gpu, memory;
};

struct nvml_memory {
    unsigned long long total, free, used;
};

/* Unlike the first, it does not count the driver's own reserve as used. */
struct nvml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

#define NVML_MEMORY_V2 ((unsigned)sizeof(struct nvml_memory_v2) | 2U << 24)

/* As the _v2 functions give it. */
struct nvml_process {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
};

enum {
    NVML_GPM_ANY_ENGINE = 1,
    NVML_GPM_SM = 2,
    NVML_GPM_OCCUPANCY = 3,
    NVML_GPM_TENSOR = 5,
    NVML_GPM_MEMORY = 10,
};

enum {
    NVML_GPM_VERSION = 1,
    NVML_GPM_ROOM = 512 /* NVML's own array grows with its releases, and has 333 in CUDA 13 */
};

struct nvml_gpm_support {
    unsigned version, is_supported;
};

struct nvml_gpm_metric {
    unsigned id;
    int code;
    double value;
    char *short_name, *long_name, *unit;
};

struct nvml_gpm_query {
    unsigned version, count;
    void *earlier, *later;
    struct nvml_gpm_metric metrics[NVML_GPM_ROOM];
};

#endif
