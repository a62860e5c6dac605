#include "ship/prometheus/prometheus.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/inifile.h"
#include "base/memory_stream.h"
#include "ship/log.h"
#include "ship/prometheus/feed.h"
#include "store/store.h"

#define TEXTFILE_MEMO ".prometheus-textfile"
#define PUSH_MEMO ".prometheus-push"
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
    const char *file =
        dashboards->config->file ? dashboards->config->file : getenv("JOBSTATS_CONFIG");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", file && *file ? file : JS_CONFIG_DIR "/jobstats.conf");
    families_free(&dashboards->families);
    dashboards->families = (struct families){0};
    int result = families_load(&dashboards->families, inifile_config_dir(path), error);
    dashboards->loaded = !result;
    return result;
}

/* Text that is being written. */
struct draft {
    FILE *out;
    char *text;
    size_t size;
};

static int draft_start(struct draft *draft, struct js_error *error)
{
    draft->out = memory_stream_open(&draft->text, &draft->size);
    return draft->out ? 0 : error_no_memory(error);
}

static int draft_finish(struct draft *draft, struct js_error *error)
{
    FILE *out = draft->out;
    draft->out = NULL;
    return fclose(out) == 0 ? 0 : error_no_memory(error);
}

static void draft_free(struct draft *draft)
{
    if (draft->out)
        fclose(draft->out);
    free(draft->text);
    *draft = (struct draft){0};
}

/* A file has no time stamps, so old values would pass for counters that stand still. */
static bool is_stale(const struct meter_state *state)
{
    int64_t age = time(NULL) - state->wall / NS_PER_SECOND - STALE_AFTER_SECONDS;
    return age > 0 && age / STALE_AFTER_SAMPLES >= state->interval / NS_PER_SECOND;
}

static int write_page(const char *folder, const struct meter *meter, struct js_error *error)
{
    char name[NAME_MAX + 32];
    struct store *store = NULL;
    struct draft page = {0};
    snprintf(name, sizeof name, "jobstats-%s.prom", meter->host);
    int result = draft_start(&page, error);
    if (!result) {
        meter_write_page(meter, is_stale(&meter->state), page.out);
        result = draft_finish(&page, error);
    }
    if (!result)
        result = store_open(folder, NULL, &store, error);
    if (!result)
        result = store_put(store, name, page.text, page.size, 0644, error);
    store_close(store);
    draft_free(&page);
    return result;
}

int dashboards_write_textfile(struct dashboards *dashboards, const struct host *host,
                              struct js_error *error)
{
    if (!*dashboards->config->textfile)
        return 0;
    struct meter meter = {.families = &dashboards->families, .host = host->name};
    int result = load_families(dashboards, error);
    if (!result) {
        result = feed_recall(&meter, host, TEXTFILE_MEMO, error);
        if (result == -ENOENT || result == -EBADMSG) {
            feed_skip_to_newest(&meter, host);
            result = 0;
        }
    }
    if (!result)
        result = feed_meter(&meter, host, NULL, NULL, error);
    if (!result)
        result = feed_remember(&meter, host, TEXTFILE_MEMO, error);
    if (!result)
        result = write_page(dashboards->config->textfile, &meter, error);
    meter_free(&meter);
    return result;
}

struct push {
    struct dashboards *dashboards;
    const struct host *host;
    struct meter meter;
    struct draft batch;
    size_t n_waiting, n_bytes, n_batches;
};

/* The place moves on only once the server has the batch. If the answer is lost, the very same
 * points are sent again. */
static int send_batch(struct push *push, struct js_error *error)
{
    struct dashboards *dashboards = push->dashboards;
    int result = push->n_waiting ? draft_finish(&push->batch, error) : 0;
    if (!result && push->n_waiting) {
        result = store_post(dashboards->database, IMPORT_PATH, push->batch.text, push->batch.size,
                            error);
        dashboards->unreachable = result < 0;
    }
    if (result < 0)
        return result;
    dashboards->n_pushed += push->n_waiting;
    push->n_waiting = push->n_bytes = 0;
    draft_free(&push->batch);
    return feed_remember(&push->meter, push->host, PUSH_MEMO, error);
}

static int add_to_batch(void *context, struct js_error *error)
{
    struct push *push = context;
    int result = push->batch.out ? 0 : draft_start(&push->batch, error);
    if (result < 0)
        return result;
    push->n_bytes += meter_write_points(&push->meter, push->batch.out);
    push->n_waiting++;
    if (push->n_bytes < BATCH_SIZE)
        return 0;
    result = send_batch(push, error);
    return result < 0 ? result : ++push->n_batches == MOST_BATCHES ? FEED_ENOUGH : 0;
}

/* Counting anew from older samples would put other values at times that were sent already. */
static int find_place(struct push *push, struct js_error *error)
{
    int result = feed_recall(&push->meter, push->host, PUSH_MEMO, error);
    if (result != -EBADMSG)
        return result == -ENOENT ? 0 : result;
    ship_log("%s; pushing goes on from the next sample", error->message);
    feed_skip_to_newest(&push->meter, push->host);
    result = feed_meter(&push->meter, push->host, NULL, NULL, error);
    struct meter_state place = push->meter.state;
    memset(place.corrections, 0, sizeof place.corrections);
    meter_free(&push->meter);
    push->meter.state = place;
    return result;
}

int dashboards_push(struct dashboards *dashboards, const struct host *host, struct js_error *error)
{
    const struct ship_config *config = dashboards->config;
    if (!*config->push || dashboards->unreachable)
        return 0;
    struct push push = {dashboards, host,
                        .meter = {.families = &dashboards->families, .host = host->name}};
    int result = load_families(dashboards, error);
    if (!result && !dashboards->database)
        result = store_open(config->push, config->file, &dashboards->database, error);
    if (!result)
        result = find_place(&push, error);
    if (!result)
        result = feed_meter(&push.meter, host, add_to_batch, &push, error);
    if (!result)
        result = send_batch(&push, error);
    draft_free(&push.batch);
    meter_free(&push.meter);
    return result;
}

void dashboards_close(struct dashboards *dashboards)
{
    store_close(dashboards->database);
    families_free(&dashboards->families);
}
