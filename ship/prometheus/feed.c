#include "ship/prometheus/feed.h"

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "record/frame.h"
#include "record/packed/rows.h"
#include "record/parser.h"

enum {
    LARGEST_FILE = 256 << 20,
    DAY = 86400
};

/* A live file or a packed one. */
struct samples {
    struct bytes bytes;
    struct rec_parser *live;
    struct packed_file *file;
    struct packed_rows *packed;
};

static void ignore(void *context, enum rec_fault fault, uint64_t position, const char *cause)
{
    (void)context;
    (void)fault;
    (void)position;
    (void)cause;
}

static int read_whole(const struct folder *folder, const char *name, size_t limit,
                      struct bytes *bytes, struct js_error *error)
{
    struct stat status;
    int fd = folder_open_file(folder, name, O_RDONLY, &status);
    if (fd < 0)
        return folder_failure(folder, name, error);
    size_t size = (size_t)status.st_size;
    int result = size > limit ? -EFBIG : bytes_reserve(bytes, size);
    if (!result && (result = file_read_at(fd, 0, bytes->data, size)) == 0)
        bytes_finish(bytes, size);
    close(fd);
    errno = -result;
    return result < 0 ? folder_failure(folder, name, error) : 0;
}

static bool open_samples(struct samples *samples, bool packed)
{
    const struct rec_complaints complaints = {ignore, NULL};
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

static int feed_samples(struct meter *meter, const struct samples *samples, feed_fn *take,
                        void *context, struct js_error *error)
{
    const struct rec_sample *sample;
    int result;
    for (uint64_t count = 1; (result = next_sample(samples, &sample)) > 0; count++) {
        if (count <= meter->state.n_samples)
            continue;
        meter->state.n_samples = count;
        if (decode_values(samples) < 0 || (result = meter_take(meter, sample)) < 0)
            return error_no_memory(error);
        if (result && take && (result = take(context, error)) != 0)
            return result;
    }
    return result < 0 ? error_no_memory(error) : 0;
}

static int feed_file(struct meter *meter, const struct host *host, const struct record *record,
                     feed_fn *take, void *context, struct js_error *error)
{
    struct meter_state *state = &meter->state;
    if (record->start == state->file && record->size == state->file_size)
        return 0;
    if (record->start != state->file)
        state->n_samples = 0;
    state->file = record->start;
    state->file_size = 0;
    struct samples samples = {0};
    int result =
        read_whole(&host->folder, record_name(record).text, LARGEST_FILE, &samples.bytes, error);
    if (!result)
        result = open_samples(&samples, record->packed)
                     ? feed_samples(meter, &samples, take, context, error)
                     : error_no_memory(error);
    if (!result)
        state->file_size = samples.bytes.size;
    close_samples(&samples);
    return result;
}

/* What a wrong clock has left must not stop all that comes after it. */
static bool is_far_ahead(uint64_t seconds)
{
    return seconds > (uint64_t)time(NULL) + DAY;
}

int feed_meter(struct meter *meter, const struct host *host, feed_fn *take, void *context,
               struct js_error *error)
{
    int result = 0;
    for (size_t i = 0; !result && i < host->records.count; i++) {
        const struct record *record = &host->records.items[i];
        if (record->start < meter->state.file || is_far_ahead(record->start))
            continue;
        result = feed_file(meter, host, record, take, context, error);
        /* An older file that cannot be read would otherwise be in the way for good. */
        if (result < 0 && !meter->state.n_samples && result != -ENOMEM &&
            i + 1 < host->records.count)
            result = 0;
    }
    return result < 0 ? result : 0;
}

void feed_skip_to_newest(struct meter *meter, const struct host *host)
{
    for (size_t i = 0; i < host->records.count; i++)
        if (host->records.items[i].size && !is_far_ahead(host->records.items[i].start))
            meter->state.file = host->records.items[i].start;
}

int feed_recall(struct meter *meter, const struct host *host, const char *name,
                struct js_error *error)
{
    struct bytes bytes = {0};
    int result = read_whole(&host->folder, name, FRAME_PREFIX + FRAME_MAX_BODY, &bytes, error);
    if (!result && (result = meter_restore(meter, bytes.data, bytes.size)) == -ENOMEM)
        error_format(error, ENOMEM, "out of memory");
    free(bytes.data);
    if (result == -EBADMSG || result == -EFBIG ||
        (!result && (is_far_ahead(meter->state.file) ||
                     is_far_ahead((uint64_t)meter->state.milliseconds / 1000)))) {
        meter_free(meter);
        return error_set(error, EBADMSG, "%s/%s is damaged, of another version, or from the future",
                         host->folder.path, name);
    }
    return result;
}

int feed_remember(const struct meter *meter, const struct host *host, const char *name,
                  struct js_error *error)
{
    size_t size;
    char *data = meter_save(meter, &size);
    int result =
        data ? folder_write(&host->folder, name, data, size, NULL, error) : error_no_memory(error);
    free(data);
    return result;
}
