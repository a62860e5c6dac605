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

/* The PCI ids of the MI250X and the MI250. */
#define TWO_DIES "1002:7408 1002:740C"

static const char *const module_keys[] = {"power", "energy"}; /* from GPU_POWER on */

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

static bool find_property(const char *text, const char *name, uint64_t *value)
{
    const char *at = text_after(text, name);
    return scan_u64(&at, value);
}

static uint64_t find_kfd_id(const struct amd *amd, struct source *source, unsigned render_minor)
{
    for (size_t i = 0; i < amd->nodes.count; i++) {
        const char *node = amd->nodes.items[i];
        uint64_t value;
        if (find_property(source_read(source, "%s/properties", node), "drm_render_minor", &value) &&
            value == render_minor && source_read_u64(source, &value, "%s/gpu_id", node))
            return value;
    }
    return 0;
}

static bool identify(struct amd *amd, struct source *source, const char *card, struct gpu *gpu)
{
    uint64_t number;
    char address[32], model[16];
    /* A card's outputs, such as card0-DP-1, lie beside it. */
    if (!text_to_u64(card + strlen(CARDS), &number) ||
        !source_exists(source, "%s/device/mem_info_vram_total", card))
        return false;
    const char *facts = source_read(source, "%s/device/uevent", card);
    const char *at = text_after(facts, "PCI_SLOT_NAME=");
    if (!scan_word(&at, '\n', address, sizeof address))
        snprintf(address, sizeof address, "card%u", (unsigned)number);
    *gpu = (struct gpu){.major = DRM_MAJOR, .minor = (unsigned)number, .index = (unsigned)number};
    snprintf(gpu->name, sizeof gpu->name, "AMD-%s", address);
    at = text_after(facts, "PCI_ID=");
    gpu->is_die = scan_word(&at, '\n', model, sizeof model) && catalog_matches(TWO_DIES, model);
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

/* A further partition has a node of KFD and a render node, but no PCI device of its own. Its
 * location is its board's, but for the function. */
static int add_partition(struct source *source, const char *node, struct gpus *gpus)
{
    uint64_t id, minor, location, domain = 0;
    if (!source_read_u64(source, &id, "%s/gpu_id", node) || !id)
        return 0;
    const char *text = source_read(source, "%s/properties", node);
    if (!find_property(text, "drm_render_minor", &minor) ||
        !find_property(text, "location_id", &location))
        return 0;
    find_property(text, "\ndomain", &domain);
    char name[GPU_NAME_SIZE];
    snprintf(name, sizeof name, "AMD-%04x:%02x:%02x.", (unsigned)domain,
             (unsigned)(location >> 8 & 0xff), (unsigned)(location >> 3 & 0x1f));
    struct gpu *board = NULL;
    ARRAY_EACH (gpu, gpus->list) {
        if (gpu->kfd_id == id)
            return 0;
        if (!board && gpu->kfd_id && text_starts(gpu->name, name))
            board = gpu;
    }
    if (!board)
        return 0;
    board->is_partitioned = true;
    struct gpu partition = *board;
    partition.is_partition = true;
    partition.minor = (unsigned)minor;
    partition.kfd_id = id;
    return ARRAY_PUSH(gpus->list, partition) ? 0 : -ENOMEM;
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
    for (size_t i = 0; gpus->list.count && i < amd->nodes.count && gpus->list.count < GPU_MAX; i++)
        if (add_partition(source, amd->nodes.items[i], gpus) < 0)
            return -ENOMEM;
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

/* A module's first die reports the power of both. The second is the next on the PCI bus. */
static int add_module(struct amd *amd, struct source *source, const struct gpus *gpus,
                      const struct gpu *first, struct rec_row readings)
{
    const struct gpu *second = NULL;
    ARRAY_EACH (gpu, gpus->list)
        if (gpu->is_die && strcmp(gpu->name, first->name) > 0 &&
            (!second || strcmp(gpu->name, second->name) < 0))
            second = gpu;
    if (!second)
        return 0;
    if (!amd->modules &&
        !(amd->modules = source_table(source, "gpu_module", module_keys, COUNT_OF(module_keys))))
        return -EINVAL;
    char name[2 * GPU_NAME_SIZE];
    struct rec_row row;
    snprintf(name, sizeof name, "%s,%s", first->name, second->name);
    if (source_row(source, amd->modules, name, &row))
        for (size_t key = 0; key < COUNT_OF(module_keys); key++)
            if (readings.present[GPU_POWER + key])
                rec_row_set(row, key, readings.values[GPU_POWER + key]);
    return 0;
}

int amd_read(struct amd *amd, struct source *source, const struct gpus *gpus, const struct gpu *gpu,
             struct rec_row row)
{
    char folder[96];
    snprintf(folder, sizeof folder, CARDS "%u/device", gpu->index);
    read_attributes(source, folder, of_device, COUNT_OF(of_device), row);
    snprintf(folder, sizeof folder, CARDS "%u/device/hwmon/hwmon%u", gpu->index, gpu->hwmon);
    read_attributes(source, folder, of_sensors, COUNT_OF(of_sensors), row);
    bool has_power = row.present[GPU_POWER] && row.values[GPU_POWER];
    return gpu->is_die && has_power ? add_module(amd, source, gpus, gpu, row) : 0;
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
