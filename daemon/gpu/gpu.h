/* What the gpu source asks of each vendor, and how it finds out which job holds which GPU. */
#ifndef DAEMON_GPU_GPU_H
#define DAEMON_GPU_GPU_H

#include "daemon/source_api/source.h"

enum gpu_key {
    GPU_UTILIZATION,
    GPU_MEMORY_UTILIZATION,
    GPU_MEMORY_USED,
    GPU_MEMORY_TOTAL,
    GPU_POWER,
    GPU_ENERGY,
    GPU_TEMPERATURE,
    GPU_THROTTLED_HEAT,
    GPU_THROTTLED_HARDWARE,
    GPU_THROTTLED_POWER,
    GPU_SLOWDOWN,
    GPU_N_KEYS
};

/* A scheduler numbers GPUs in one of these orders. They can differ. */
enum gpu_order {
    GPU_BY_MINOR,
    GPU_BY_INDEX,
    GPU_N_ORDERS
};

enum {
    GPU_MAX = 256, /* GPUs and slices on a node */
    GPU_NAME_SIZE = 96,
    NVIDIA_MAJOR = 195,
    DRM_MAJOR = 226,
};

/* A GPU, a MIG slice of one, or a partition of an AMD board. The board itself is its first
 * partition, and the others have its name and no readings. */
struct gpu {
    char name[GPU_NAME_SIZE];
    unsigned major, minor; /* of its device file; a slice has its parent's */
    unsigned index;        /* NVML's, or the DRM card's number; likewise */
    bool is_slice, is_sliced;
    bool is_partition, is_partitioned; /* a further one; any of a board that has several */
    bool is_die;                       /* of a module that has two, and one power sensor */
    void *handle, *board;              /* NVML's: its own, and that of the whole GPU */
    uint64_t kfd_id;                   /* AMD's compute driver's; 0 if it has none */
    unsigned hwmon;                    /* the number of its sensors' folder, for AMD */
};

/* A process that uses a GPU. */
struct gpu_use {
    pid_t pid;
    size_t gpu;
};

/* A zeroed one is empty. */
struct gpus {
    ARRAY(struct gpu) list;
    ARRAY(struct gpu_use) uses;
    enum gpu_order order;
    bool knows_order; /* from the config, or from where a job ran */
    bool has_gaps;    /* one does not answer, so the others cannot be numbered by counting */
};

/* Functions return 0 or -errno. The `find` ones add to gpus->list, and the `users` ones to
 * gpus->uses. What a GPU cannot tell is left absent. */

/* NULL, with the reason described, if there is no library, driver or memory. */
struct nvidia *nvidia_open(struct source *source);
void nvidia_close(struct nvidia *nvml);
int nvidia_find(struct nvidia *nvml, struct source *source, struct gpus *gpus);
int nvidia_read(struct nvidia *nvml, struct source *source, const struct gpu *gpu,
                struct rec_row row);
void nvidia_end_read(struct nvidia *nvml);
int nvidia_users(struct nvidia *nvml, struct gpus *gpus, size_t gpu);

/* A zeroed one is ready. */
struct amd {
    struct source_paths cards, nodes, queues, scratch;
    struct rec_rows *modules;
};

int amd_find(struct amd *amd, struct source *source, struct gpus *gpus);
int amd_read(struct amd *amd, struct source *source, const struct gpus *gpus, const struct gpu *gpu,
             struct rec_row row);
int amd_users(struct amd *amd, struct source *source, struct gpus *gpus);

/* By Slurm's gres.conf. Without one it is NVML's order, which is that of the PCI bus. */
enum gpu_order gres_order(struct source *source);

/* Sets the fact `gpus` of each job of which anything is known. */
void gpus_assign(struct gpus *gpus, struct source *source);

#endif
