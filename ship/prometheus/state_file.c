/* A registry between runs. Only the node that wrote it reads it, so its structs are kept as they
 * are, in one frame. */
#include <stdlib.h>

#include "base/text.h"
#include "record/frame.h"
#include "ship/prometheus/replay.h"

/* Raise the number when struct registry_state, series_state or counter_state changes. */
static const char signature[] = "jobstats meter 1";

int state_file_write(const struct registry *registry, const struct host *host, const char *name,
                     struct js_error *error)
{
    struct byte_writer out = {0};
    put_bytes(&out, (char[FRAME_PREFIX]){0}, FRAME_PREFIX);
    put_string(&out, signature);
    put_bytes(&out, &registry->state, sizeof registry->state);
    for (size_t i = 0; i < registry->series.count; i++) {
        const struct series *series = &registry->series.items[i];
        struct series_state state = series->state;
        state.n_counters = (uint32_t)series->counters.count;
        put_string(&out, registry->families->list.items[series->family].name);
        put_string(&out, series->labels);
        put_bytes(&out, &state, sizeof state);
        put_bytes(&out, series->counters.items, state.n_counters * sizeof(struct counter_state));
    }
    if (!out.out_of_memory)
        frame_seal(out.bytes.items, out.bytes.count - FRAME_PREFIX);
    int result = out.out_of_memory ? error_no_memory(error)
                                   : folder_write(&host->folder, name, out.bytes.items,
                                                  out.bytes.count, NULL, error);
    free(out.bytes.items);
    return result;
}

static bool get_struct(struct byte_reader *in, void *out, size_t size)
{
    require(in, size <= (size_t)(in->end - in->at));
    if (in->failure)
        return false;
    memcpy(out, in->at, size);
    in->at += size;
    return true;
}

static bool is_time(int64_t time)
{
    return time >= 0 && time <= 2 * REC_MAX_TIME;
}

/* One whose family is no longer defined is passed over. False if memory ran out. */
static bool restore_series(struct registry *registry, struct byte_reader *in)
{
    int family = families_find(registry->families, get_string(in, REGISTRY_LABELS_SIZE - 1));
    struct series series = {(size_t)family,
                            .labels = strdup(get_string(in, REGISTRY_LABELS_SIZE - 1))};
    struct counter_state counter;
    bool good = series.labels;
    require(in, registry->series.count < REGISTRY_MOST_SERIES);
    get_struct(in, &series.state, sizeof series.state);
    while (good && series.counters.count < series.state.n_counters &&
           get_struct(in, &counter, sizeof counter)) {
        require(in, is_time(counter.time));
        good = ARRAY_PUSH(series.counters, counter);
    }
    if (good && family >= 0 && (good = ARRAY_PUSH(registry->series, series)))
        return true;
    free(series.labels);
    free(series.counters.items);
    return good;
}

static int restore(struct registry *registry, const uint8_t *data, size_t size)
{
    size_t body;
    if (!size || frame_check(data, size, &body) != FRAME_SOUND)
        return -EBADMSG;
    struct byte_reader in = {data + FRAME_PREFIX, .end = data + FRAME_PREFIX + body};
    struct registry_state *state = &registry->state;
    require(&in, text_equal(get_string(&in, sizeof signature), signature) &&
                     get_struct(&in, state, sizeof *state) && is_time(state->wall) &&
                     is_time(state->clock) && is_time(state->milliseconds) &&
                     !is_far_ahead(state->file) &&
                     !is_far_ahead((uint64_t)state->milliseconds / 1000));
    while (!in.failure && in.at < in.end)
        if (!restore_series(registry, &in))
            in.failure = -ENOMEM;
    return in.failure;
}

int state_file_read(struct registry *registry, const struct host *host, const char *name,
                    struct js_error *error)
{
    struct bytes bytes = {0};
    int result = folder_read(&host->folder, name, FRAME_PREFIX + FRAME_MAX_BODY, &bytes, error);
    if (!result && (result = restore(registry, (uint8_t *)bytes.data, bytes.size)) == -ENOMEM)
        error_format(error, ENOMEM, "out of memory");
    free(bytes.data);
    if (result < 0)
        registry_free(registry);
    if (result == -EBADMSG || result == -EFBIG)
        return error_set(error, EBADMSG, "%s/%s is damaged, of another version, or from the future",
                         host->folder.path, name);
    return result;
}
