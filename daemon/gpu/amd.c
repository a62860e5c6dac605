/* AMD GPUs through amdgpu's files in /sys/class/drm/cardN/device, and their users through those of
 * the compute driver, KFD. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/gpu/gpu.h"

#define CARDS "/sys/class/drm/card"
#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes/"
#define KFD_PROCESSES "/sys/class/kfd/kfd/proc/"

struct attribute {
    const char *file;
    enum gpu_key key;
    uint64_t divisor;
};

static const struct attribute of_device[] = {
    {"gpu_busy_percent", GPU_UTILIZATION, 1},
    {"mem_busy_percent", GPU_MEMORY_UTILIZATION, 1},
    {"mem_info_vram_used", GPU_MEMORY_USED, 1},
    {"mem_info_vram_total", GPU_MEMORY_TOTAL, 1},
};

/* Of two files for a key, the first that can be read counts. */
static const struct attribute of_sensors[] = {
    {"power1_average", GPU_POWER, 1000},    {"power1_input", GPU_POWER, 1000},
    {"energy1_input", GPU_ENERGY, 1000},    {"temp1_input", GPU_TEMPERATURE, 1000},
    {"temp2_input", GPU_TEMPERATURE, 1000},
};

static const char *text_after(const char *text, const char *label)
{
    text = text ? strstr(text, label) : NULL;
    return text ? text + strlen(label) : "";
}

static uint64_t find_kfd_id(const struct amd *amd, struct source *source, unsigned render_minor)
{
    for (size_t i = 0; i < amd->nodes.count; i++) {
        const char *node = amd->nodes.items[i];
        const char *at = text_after(source_read(source, "%s/properties", node), "drm_render_minor");
        uint64_t value;
        if (scan_u64(&at, &value) && value == render_minor &&
            source_read_u64(source, &value, "%s/gpu_id", node))
            return value;
    }
    return 0;
}

static bool identify(struct amd *amd, struct source *source, const char *card, struct gpu *gpu)
{
    uint64_t number;
    char address[32];
    /* A card's outputs, such as card0-DP-1, lie beside it. */
    if (!text_to_u64(card + strlen(CARDS), &number) ||
        !source_exists(source, "%s/device/mem_info_vram_total", card))
        return false;
    const char *at = text_after(source_read(source, "%s/device/uevent", card), "PCI_SLOT_NAME=");
    if (!scan_word(&at, '\n', address, sizeof address))
        snprintf(address, sizeof address, "card%u", (unsigned)number);
    *gpu = (struct gpu){.major = DRM_MAJOR, .minor = (unsigned)number, .index = (unsigned)number};
    snprintf(gpu->name, sizeof gpu->name, "AMD-%s", address);
    if (source_glob(source, &amd->scratch, "%s/device/drm/renderD[0-9]*", card) >= 0 &&
        amd->scratch.count && text_to_u64(strrchr(amd->scratch.items[0], 'D') + 1, &number)) {
        gpu->minor = (unsigned)number;
        gpu->kfd_id = find_kfd_id(amd, source, gpu->minor);
    }
    if (source_glob(source, &amd->scratch, "%s/device/hwmon/hwmon[0-9]*", card) >= 0 &&
        amd->scratch.count && text_to_u64(strrchr(amd->scratch.items[0], 'n') + 1, &number))
        gpu->hwmon = (unsigned)number;
    return true;
}

int amd_find(struct amd *amd, struct source *source, struct gpus *gpus)
{
    if (source_glob(source, &amd->cards, CARDS "[0-9]*") < 0 ||
        source_glob(source, &amd->nodes, KFD_NODES "[0-9]*") < 0)
        return -ENOMEM;
    for (size_t i = 0; i < amd->cards.count && gpus->list.count < GPU_MAX; i++) {
        struct gpu gpu;
        if (identify(amd, source, amd->cards.items[i], &gpu) && !ARRAY_PUSH(gpus->list, gpu))
            return -ENOMEM;
    }
    return 0;
}

static void read_attributes(struct source *source, const char *folder,
                            const struct attribute *attributes, size_t count, struct rec_row row)
{
    for (const struct attribute *next = attributes; next < attributes + count; next++) {
        uint64_t value;
        if (!row.present[next->key] && source_read_u64(source, &value, "%s/%s", folder, next->file))
            rec_row_set(row, next->key, value / next->divisor);
    }
}

void amd_read(struct source *source, const struct gpu *gpu, struct rec_row row)
{
    char folder[96];
    snprintf(folder, sizeof folder, CARDS "%u/device", gpu->index);
    read_attributes(source, folder, of_device, COUNT_OF(of_device), row);
    snprintf(folder, sizeof folder, CARDS "%u/device/hwmon/hwmon%u", gpu->index, gpu->hwmon);
    read_attributes(source, folder, of_sensors, COUNT_OF(of_sensors), row);
}

/* A process has files for every GPU that it can see, but queues only on those that it uses. */
int amd_users(struct amd *amd, struct source *source, struct gpus *gpus)
{
    if (amd->nodes.count &&
        source_glob(source, &amd->queues, KFD_PROCESSES "[0-9]*/queues/*/gpuid") < 0)
        return -ENOMEM;
    for (size_t i = 0; i < amd->queues.count; i++) {
        const char *path = amd->queues.items[i], *at = path + strlen(KFD_PROCESSES);
        uint64_t pid, id;
        if (!scan_u64(&at, &pid) || !source_read_u64(source, &id, "%s", path) || !id)
            continue;
        for (size_t gpu = 0; gpu < gpus->list.count; gpu++)
            if (gpus->list.items[gpu].kfd_id == id &&
                !ARRAY_PUSH(gpus->uses, (struct gpu_use){(pid_t)pid, gpu}))
                return -ENOMEM;
    }
    return 0;
}
