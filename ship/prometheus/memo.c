/* A meter between runs. Only the node that wrote it reads it, so its structs are kept as they are,
 * in one frame. */
#include <stdlib.h>

#include "base/memory_stream.h"
#include "base/text.h"
#include "record/frame.h"
#include "ship/prometheus/meter.h"

/* Raise the number when struct meter_state, series_state or dial changes. */
static const char signature[] = "jobstats meter 1";

char *meter_save(const struct meter *meter, size_t *size)
{
    char *data = NULL;
    FILE *out = memory_stream_open(&data, size);
    if (!out)
        return NULL;
    fwrite((char[FRAME_PREFIX]){0}, FRAME_PREFIX, 1, out);
    fwrite(signature, sizeof signature, 1, out);
    fwrite(&meter->state, sizeof meter->state, 1, out);
    for (size_t i = 0; i < meter->series.count; i++) {
        const struct series *series = &meter->series.items[i];
        struct series_state state = series->state;
        state.n_dials = (uint32_t)series->dials.count;
        fprintf(out, "%s%c%s%c", meter->families->list.items[series->family].name, 0,
                series->labels, 0);
        fwrite(&state, sizeof state, 1, out);
        if (state.n_dials)
            fwrite(series->dials.items, sizeof(struct dial), state.n_dials, out);
    }
    if (fclose(out) != 0 || !data) {
        free(data);
        return NULL;
    }
    frame_seal((uint8_t *)data, *size - FRAME_PREFIX);
    return data;
}

struct cursor {
    const char *at, *end;
};

static bool take_bytes(struct cursor *cursor, void *out, size_t size)
{
    if (size > (size_t)(cursor->end - cursor->at))
        return false;
    memcpy(out, cursor->at, size);
    cursor->at += size;
    return true;
}

static const char *take_text(struct cursor *cursor)
{
    const char *text = cursor->at, *zero = memchr(text, 0, (size_t)(cursor->end - text));
    cursor->at = zero ? zero + 1 : cursor->end;
    return zero && zero - text < METER_LABELS_SIZE ? text : NULL;
}

static bool is_time(int64_t time)
{
    return time >= 0 && time <= 2 * REC_MAX_TIME;
}

static int restore_series(struct meter *meter, struct cursor *cursor)
{
    const char *name = take_text(cursor), *labels = take_text(cursor);
    struct series_state state;
    if (!name || !labels || !take_bytes(cursor, &state, sizeof state) ||
        state.n_dials > (size_t)(cursor->end - cursor->at) / sizeof(struct dial) ||
        meter->series.count == METER_MOST_SERIES)
        return -EBADMSG;
    int family = families_find(meter->families, name);
    if (family < 0) {
        cursor->at += state.n_dials * sizeof(struct dial);
        return 0;
    }
    if (!ARRAY_PUSH(meter->series, (struct series){.family = (size_t)family, .state = state}))
        return -ENOMEM;
    struct series *series = &meter->series.items[meter->series.count - 1];
    if (!(series->labels = strdup(labels)))
        return -ENOMEM;
    for (struct dial dial; series->dials.count < state.n_dials;) {
        if (!take_bytes(cursor, &dial, sizeof dial) || !is_time(dial.time))
            return -EBADMSG;
        if (!ARRAY_PUSH(series->dials, dial))
            return -ENOMEM;
    }
    return 0;
}

int meter_restore(struct meter *meter, const void *data, size_t size)
{
    size_t body;
    if (!size || frame_check(data, size, &body) != FRAME_SOUND)
        return -EBADMSG;
    struct cursor cursor = {(const char *)data + FRAME_PREFIX,
                            (const char *)data + FRAME_PREFIX + body};
    const char *found = take_text(&cursor);
    struct meter_state *state = &meter->state;
    int result = found && text_equal(found, signature) &&
                         take_bytes(&cursor, state, sizeof *state) && is_time(state->wall) &&
                         is_time(state->clock) && is_time(state->milliseconds)
                     ? 0
                     : -EBADMSG;
    while (!result && cursor.at < cursor.end)
        result = restore_series(meter, &cursor);
    if (result < 0)
        meter_free(meter);
    return result;
}
