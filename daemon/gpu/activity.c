/* What NVIDIA's GPUs do inside, from Hopper on. NVML's GPM gives mean percentages between two of
 * its samples, and they are summed here into counters of time. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/gpu/activity.h"
#include "daemon/gpu/nvml.h"

/* The driver refreshes its counters only every 100 ms. */
#define SHORTEST_INTERVAL (150 * NS_PER_MS)

enum {
    BUSY,
    N_KEYS = 5
};

static const char *const keys[N_KEYS] = {"busy", "sm", "occupancy", "tensor", "memory"};
static const unsigned metric_ids[N_KEYS] = {NVML_GPM_ANY_ENGINE, NVML_GPM_SM, NVML_GPM_OCCUPANCY,
                                            NVML_GPM_TENSOR, NVML_GPM_MEMORY};

/* Of one GPU or slice. */
struct history {
    char name[GPU_NAME_SIZE];
    bool is_listed;
    void *last, *next; /* NVML's samples; NULL if the GPU has no GPM */
    int64_t time;      /* of the last, or 0 */
    double microseconds[N_KEYS];
    bool is_lacking[N_KEYS];
    int load; /* percent, in the last interval; -1 before the first */
};

struct activity {
    struct rec_rows *table;
    ARRAY(struct history) histories;
    struct nvml_gpm_query query;

    int (*support)(void *device, struct nvml_gpm_support *support);
    int (*allocate)(void **sample);
    int (*release)(void *sample);
    int (*sample)(void *device, void *sample);
    int (*sample_slice)(void *board, unsigned instance, void *sample);
    int (*instance)(void *slice, unsigned *instance);
    int (*compare)(struct nvml_gpm_query *query);
};

int activity_open(struct shared_library *library, struct activity **out)
{
    struct activity *gpm = calloc(1, sizeof *gpm);
    if (!gpm)
        return -ENOMEM;
    gpm->support = shared_library_find(library, "nvmlGpmQueryDeviceSupport");
    gpm->allocate = shared_library_find(library, "nvmlGpmSampleAlloc");
    gpm->release = shared_library_find(library, "nvmlGpmSampleFree");
    gpm->sample = shared_library_find(library, "nvmlGpmSampleGet");
    gpm->sample_slice = shared_library_find(library, "nvmlGpmMigSampleGet");
    gpm->instance = shared_library_find(library, "nvmlDeviceGetGpuInstanceId");
    gpm->compare = shared_library_find(library, "nvmlGpmMetricsGet");
    if (gpm->support && gpm->allocate && gpm->release && gpm->sample && gpm->compare)
        *out = gpm;
    else
        free(gpm);
    return 0;
}

static void release_samples(const struct activity *gpm, struct history *history)
{
    if (history->last)
        gpm->release(history->last);
    if (history->next)
        gpm->release(history->next);
    history->last = history->next = NULL;
}

void activity_close(struct activity *gpm)
{
    if (!gpm)
        return;
    for (size_t i = 0; i < gpm->histories.count; i++)
        release_samples(gpm, &gpm->histories.items[i]);
    free(gpm->histories.items);
    free(gpm);
}

/* NULL if memory ran out. */
static struct history *history_of(struct activity *gpm, const struct gpu *gpu)
{
    for (size_t i = 0; i < gpm->histories.count; i++)
        if (text_equal(gpm->histories.items[i].name, gpu->name))
            return &gpm->histories.items[i];
    if (!ARRAY_PUSH(gpm->histories, (struct history){.load = -1}))
        return NULL;
    struct history *history = &gpm->histories.items[gpm->histories.count - 1];
    struct nvml_gpm_support support = {.version = NVML_GPM_VERSION};
    memcpy(history->name, gpu->name, sizeof history->name);
    if (gpm->support(gpu->board, &support) || !support.is_supported ||
        gpm->allocate(&history->last) || gpm->allocate(&history->next))
        release_samples(gpm, history);
    return history;
}

static bool take_sample(const struct activity *gpm, const struct gpu *gpu, void *sample)
{
    unsigned instance;
    if (!gpu->is_slice)
        return gpm->sample(gpu->handle, sample) == NVML_SUCCESS;
    return gpm->instance && gpm->sample_slice && gpm->instance(gpu->handle, &instance) == 0 &&
           gpm->sample_slice(gpu->board, instance, sample) == NVML_SUCCESS;
}

/* False if a counter comes back after an interval that it has lost. */
static bool add_interval(struct activity *gpm, struct history *history, int64_t length)
{
    struct nvml_gpm_query *query = &gpm->query;
    query->version = NVML_GPM_VERSION;
    query->count = N_KEYS;
    query->earlier = history->last;
    query->later = history->next;
    for (size_t key = 0; key < N_KEYS; key++)
        query->metrics[key] = (struct nvml_gpm_metric){.id = metric_ids[key]};
    bool is_compared = gpm->compare(query) == NVML_SUCCESS, is_whole = true;
    for (size_t key = 0; key < N_KEYS; key++) {
        double percent = query->metrics[key].value;
        bool is_known = is_compared && query->metrics[key].code == NVML_SUCCESS && percent >= 0;
        percent = !is_known ? 0 : percent < 100 ? percent : 100;
        is_whole &= !is_known || !history->is_lacking[key];
        history->is_lacking[key] = !is_known;
        history->microseconds[key] += percent / 100 * (double)length / 1000;
        if (key == BUSY)
            history->load = is_known ? (int)(percent + 0.5) : -1;
    }
    return is_whole;
}

/* False if there is no reading. The next one then covers this interval too. */
static bool update(struct activity *gpm, struct source *source, const struct gpu *gpu,
                   struct history *history)
{
    int64_t now = clock_steady();
    if (history->time && now - history->time < SHORTEST_INTERVAL)
        return true;
    if (!take_sample(gpm, gpu, history->next))
        return false;
    if (!history->time || !add_interval(gpm, history, now - history->time)) {
        memset(history->microseconds, 0, sizeof history->microseconds);
        source_mark(source, REC_MARK_PROGRAMMED, "gpu_activity", "%s", gpu->name);
    }
    void *spare = history->last;
    history->last = history->next;
    history->next = spare;
    history->time = now;
    return true;
}

int activity_read(struct activity *gpm, struct source *source, const struct gpu *gpu,
                  struct rec_row readings)
{
    struct history *history = history_of(gpm, gpu);
    struct rec_row row;
    if (!history)
        return source_no_memory(source);
    history->is_listed = true;
    if (!history->last)
        return 0;
    if (!gpm->table && !(gpm->table = source_table(source, "gpu_activity", keys, N_KEYS)))
        return -EINVAL;
    if (!source_row(source, gpm->table, gpu->name, &row) || !update(gpm, source, gpu, history))
        return 0;
    for (size_t key = 0; key < N_KEYS; key++)
        if (!history->is_lacking[key])
            rec_row_set(row, key, (uint64_t)history->microseconds[key]);
    if (gpu->is_slice && history->load >= 0)
        rec_row_set(readings, GPU_UTILIZATION, (uint64_t)history->load);
    return 0;
}

void activity_forget_unread(struct activity *gpm)
{
    size_t kept = 0;
    for (size_t i = 0; i < gpm->histories.count; i++) {
        struct history history = gpm->histories.items[i];
        if (!history.is_listed) {
            release_samples(gpm, &history);
            continue;
        }
        history.is_listed = false;
        gpm->histories.items[kept++] = history;
    }
    gpm->histories.count = kept;
}
