#include "ship/prometheus/prometheus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/config_file.h"
#include "base/log.h"
#include "ship/prometheus/replay.h"
#include "store/store.h"

#define TEXTFILE_STATE ".prometheus-textfile"
#define PUSH_STATE ".prometheus-push"
#define IMPORT_PATH "api/v1/import/prometheus"

enum {
    BATCH_SIZE = 1 << 20,
    MOST_BATCHES = 64, /* in a pass, so that catching up does not hold back shipping */
    STALE_AFTER_SAMPLES = 3,
    STALE_AFTER_SECONDS = 60 /* more */
};

static int load_families(struct dashboards *dashboards, struct js_error *error)
{
    if (dashboards->loaded)
        return 0;
    struct families *families = &dashboards->families;
    families_free(families);
    *families = (struct families){0};
    const char *folder = config_file_folder(dashboards->config_file, &families->memory);
    int result = folder ? families_load(families, folder, error) : error_no_memory(error);
    dashboards->loaded = !result;
    return result;
}

/* A file has no time stamps, so old values would pass for counters that stand still. */
static bool is_stale(const struct registry_state *state)
{
    int64_t age = time(NULL) - state->wall / NS_PER_SECOND - STALE_AFTER_SECONDS;
    return age > 0 && age / STALE_AFTER_SAMPLES >= state->interval / NS_PER_SECOND;
}

static int write_page(const char *folder, const struct registry *registry, struct js_error *error)
{
    char name[NAME_MAX + 32];
    struct store *store = NULL;
    struct byte_writer page = {0};
    snprintf(name, sizeof name, "jobstats-%s.prom", registry->host);
    registry_write_page(registry, is_stale(&registry->state), &page);
    int result =
        page.out_of_memory ? error_no_memory(error) : store_open(folder, NULL, &store, error);
    if (!result)
        result = store_put(store, name, page.bytes.items, page.bytes.count, 0644, error);
    store_close(store);
    free(page.bytes.items);
    return result;
}

int dashboards_write_textfile(struct dashboards *dashboards, const struct host *host,
                              struct js_error *error)
{
    if (!*dashboards->textfile)
        return 0;
    struct registry registry = {.families = &dashboards->families, .host = host->name};
    int result = load_families(dashboards, error);
    if (!result) {
        result = state_file_read(&registry, host, TEXTFILE_STATE, error);
        if (result == -ENOENT || result == -EBADMSG) {
            replay_skip_to_newest(&registry, host);
            result = 0;
        }
    }
    if (!result)
        result = replay_host(&registry, host, NULL, NULL, error);
    if (!result)
        result = state_file_write(&registry, host, TEXTFILE_STATE, error);
    if (!result)
        result = write_page(dashboards->textfile, &registry, error);
    registry_free(&registry);
    return result;
}

struct push {
    struct dashboards *dashboards;
    const struct host *host;
    struct registry registry;
    struct byte_writer batch;
    size_t n_waiting, n_batches;
};

/* The place moves on only once the server has the batch. If the answer is lost, the very same
 * points are sent again. */
static int send_batch(struct push *push, struct js_error *error)
{
    struct dashboards *dashboards = push->dashboards;
    struct byte_writer *batch = &push->batch;
    if (batch->out_of_memory)
        return error_no_memory(error);
    int result = 0;
    if (batch->bytes.count)
        result = store_post(dashboards->database, IMPORT_PATH, batch->bytes.items,
                            batch->bytes.count, error);
    dashboards->unreachable = result < 0;
    if (result < 0)
        return result;
    dashboards->n_pushed += push->n_waiting;
    push->n_waiting = batch->bytes.count = 0;
    return state_file_write(&push->registry, push->host, PUSH_STATE, error);
}

static int add_to_batch(void *context, struct js_error *error)
{
    struct push *push = context;
    registry_write_points(&push->registry, &push->batch);
    push->n_waiting++;
    if (push->batch.bytes.count < BATCH_SIZE && !push->batch.out_of_memory)
        return 0;
    int result = send_batch(push, error);
    return result < 0 ? result : ++push->n_batches == MOST_BATCHES ? REPLAY_ENOUGH : 0;
}

/* Counting anew from older samples would put other values at times that were sent already. */
static int find_place(struct push *push, struct js_error *error)
{
    int result = state_file_read(&push->registry, push->host, PUSH_STATE, error);
    if (result != -EBADMSG)
        return result == -ENOENT ? 0 : result;
    log_line("%s; pushing goes on from the next sample", error->message);
    replay_skip_to_newest(&push->registry, push->host);
    result = replay_host(&push->registry, push->host, NULL, NULL, error);
    struct registry_state place = push->registry.state;
    memset(place.corrections, 0, sizeof place.corrections);
    registry_free(&push->registry);
    push->registry.state = place;
    return result;
}

int dashboards_push(struct dashboards *dashboards, const struct host *host, struct js_error *error)
{
    if (!*dashboards->push || dashboards->unreachable)
        return 0;
    struct push push = {dashboards, host,
                        .registry = {.families = &dashboards->families, .host = host->name}};
    int result = load_families(dashboards, error);
    if (!result && !dashboards->database)
        result =
            store_open(dashboards->push, dashboards->config_file, &dashboards->database, error);
    if (!result)
        result = find_place(&push, error);
    if (!result)
        result = replay_host(&push.registry, host, add_to_batch, &push, error);
    if (!result)
        result = send_batch(&push, error);
    free(push.batch.bytes.items);
    registry_free(&push.registry);
    return result;
}

void dashboards_close(struct dashboards *dashboards)
{
    store_close(dashboards->database);
    families_free(&dashboards->families);
}
