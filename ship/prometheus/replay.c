#include "ship/prometheus/replay.h"

#include <stdlib.h>

#include "record/packed/rows.h"
#include "record/parser.h"

enum {
    LARGEST_FILE = 256 << 20,
    BYTES_WORTH_LOOKING_AHEAD = 64 << 10
};

/* A live file or a packed one. */
struct samples {
    struct bytes bytes;
    struct rec_parser *live;
    struct packed_file *file;
    struct packed_rows *packed;
    uint64_t first_shown; /* nobody sees the gauges of the samples before this one */
};

static bool open_samples(struct samples *samples, bool packed)
{
    const struct rec_complaints complaints = {0};
    const struct bytes *bytes = &samples->bytes;
    if (!packed)
        return (samples->live = rec_parser_new(bytes->data, bytes->size, complaints));
    return packed_open((struct packed_source){NULL, bytes->data, bytes->size}, complaints,
                       &samples->file) == 0 &&
           (samples->packed = packed_rows_new(samples->file, complaints));
}

static int next_sample(const struct samples *samples, const struct rec_sample **sample)
{
    return samples->live ? rec_parser_next(samples->live, sample)
                         : packed_rows_next(samples->packed, sample);
}

static unsigned generation_of(const struct samples *samples)
{
    return samples->live ? rec_parser_generation(samples->live)
                         : packed_rows_generation(samples->packed);
}

static int decode_values(const struct samples *samples)
{
    if (samples->packed)
        return packed_rows_values(samples->packed, NULL);
    rec_parser_values(samples->live, NULL);
    return 0;
}

static void close_samples(struct samples *samples)
{
    if (samples->live)
        rec_parser_free(samples->live);
    if (samples->packed)
        packed_rows_free(samples->packed);
    if (samples->file)
        packed_close(samples->file);
    free(samples->bytes.data);
}

/* The number, from 1, of a live file's last whole sample; 0 if that is not known. */
static uint64_t find_last_whole(const struct bytes *bytes)
{
    struct rec_parser *parser =
        rec_parser_new(bytes->data, bytes->size, (struct rec_complaints){0});
    const struct rec_sample *sample;
    uint64_t last = 0;
    if (parser)
        rec_parser_need(parser, REC_NEEDS_FACTS);
    for (uint64_t count = 1; parser && rec_parser_next(parser, &sample) > 0; count++)
        last = sample->is_partial ? last : count;
    rec_parser_free(parser);
    return last;
}

static int replay_samples(struct registry *registry, const struct samples *samples, replay_fn *take,
                          void *context, struct js_error *error)
{
    const struct rec_sample *sample;
    unsigned generation = 0;
    int result;
    for (uint64_t count = 1; (result = next_sample(samples, &sample)) > 0; count++) {
        if (count <= registry->state.n_samples)
            continue;
        registry->state.n_samples = count;
        registry->skips_gauges = count < samples->first_shown;
        bool has_new_types = generation != generation_of(samples);
        generation = generation_of(samples);
        if (decode_values(samples) < 0 ||
            (result = registry_collect(registry, sample, has_new_types)) < 0)
            return error_no_memory(error);
        if (result && take && (result = take(context, error)) != 0)
            return result;
    }
    return result < 0 ? error_no_memory(error) : 0;
}

static int replay_file(struct registry *registry, const struct host *host,
                       const struct record *record, replay_fn *take, void *context,
                       struct js_error *error)
{
    struct registry_state *state = &registry->state;
    if (record->start == state->file && record->size == state->file_size)
        return 0;
    uint64_t taken = record->start == state->file ? state->file_size : 0;
    if (record->start != state->file)
        state->n_samples = 0;
    state->file = record->start;
    state->file_size = 0;
    struct samples samples = {0};
    int result =
        folder_read(&host->folder, record_name(record).text, LARGEST_FILE, &samples.bytes, error);
    if (!result && !take && !record->packed &&
        samples.bytes.size > taken + BYTES_WORTH_LOOKING_AHEAD)
        samples.first_shown = find_last_whole(&samples.bytes);
    if (!result)
        result = open_samples(&samples, record->packed)
                     ? replay_samples(registry, &samples, take, context, error)
                     : error_no_memory(error);
    if (!result)
        state->file_size = samples.bytes.size;
    close_samples(&samples);
    return result;
}

int replay_host(struct registry *registry, const struct host *host, replay_fn *take, void *context,
                struct js_error *error)
{
    int result = 0;
    for (size_t i = 0; !result && i < host->records.count; i++) {
        const struct record *record = &host->records.items[i];
        if (record->start < registry->state.file || is_far_ahead(record->start))
            continue;
        result = replay_file(registry, host, record, take, context, error);
        /* An older file that cannot be read would otherwise be in the way for good. */
        if (result < 0 && !registry->state.n_samples && result != -ENOMEM &&
            i + 1 < host->records.count)
            result = 0;
    }
    return result < 0 ? result : 0;
}

void replay_skip_to_newest(struct registry *registry, const struct host *host)
{
    for (size_t i = 0; i < host->records.count; i++)
        if (host->records.items[i].size && !is_far_ahead(host->records.items[i].start))
            registry->state.file = host->records.items[i].start;
}
