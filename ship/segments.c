#include "ship/segments.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "record/frame.h"
#include "record/record.h"
#include "ship/spool/clock.h"

enum {
    USUAL_WINDOW = 8 << 20,
    WIDEST_WINDOW = 2 * FRAME_MAX_BODY,
    CHECKED_BYTES = 256,

    /* A byte is sent again only into a segment 8 times as large, so twice more in a usual day. */
    FEWEST_JOINED = 16,
    LEAST_GROWTH = 8,
    LARGEST_JOINED = 4 << 20
};

size_t segments_whole_samples(const uint8_t *data, size_t size)
{
    size_t whole = 0, allowance = 16 * size; /* bytes that may be checksummed in vain */
    for (const uint8_t *at = data, *end = data + size; at && at < end;) {
        size_t body;
        if (frame_check(at, (size_t)(end - at), &body) == FRAME_SOUND) {
            bool is_sample = body > 1 && at[FRAME_PREFIX + 1] == FRAME_SAMPLE;
            at += FRAME_PREFIX + body;
            whole = is_sample ? (size_t)(at - data) : whole;
        } else if (body > allowance) {
            break;
        } else {
            allowance -= body;
            at = frame_search(at + 1, (size_t)(end - at - 1));
        }
    }
    return whole;
}

size_t segments_first_to_join(const struct progress *progress, uint64_t end)
{
    const offset_list *segments = &progress->segments;
    size_t first = segments->count;
    uint64_t next = progress->sent, largest = 0;
    for (size_t i = segments->count; i-- && end - segments->items[i] <= LARGEST_JOINED;) {
        uint64_t offset = segments->items[i];
        largest = next - offset > largest ? next - offset : largest;
        next = offset;
        if (segments->count - i + 1 >= FEWEST_JOINED && largest * LEAST_GROWTH <= end - offset)
            first = i;
    }
    return first;
}

struct growing {
    struct archive *archive;
    struct host *host;
    struct progress *progress;
    struct spool_name name;
    int fd;
    struct stat status;
    uint64_t size;
    struct bytes bytes;
    struct js_error *error;
};

static int load(struct growing *file, uint64_t from, uint64_t to)
{
    if (bytes_reserve(&file->bytes, to - from) < 0)
        return error_no_memory(file->error);
    bytes_finish(&file->bytes, to - from);
    errno = -file_read_at(file->fd, from, file->bytes.data, to - from);
    return errno ? folder_failure(&file->host->folder, file->name.text, file->error) : 0;
}

static int checksum_before(struct growing *file, uint64_t end, uint64_t *sum)
{
    int result = load(file, end > CHECKED_BYTES ? end - CHECKED_BYTES : 0, end);
    *sum = result < 0 ? 0 : libdeflate_crc32(0, file->bytes.data, file->bytes.size);
    return result;
}

static struct object segment_at(const struct growing *file, uint64_t offset)
{
    return archive_segment(file->host, file->progress->name, offset);
}

/* Takes the place of the segments from index `first` on. It changes all or nothing. */
static int note_segment(struct growing *file, size_t first, uint64_t offset, uint64_t end)
{
    struct progress *progress = file->progress;
    offset_list *segments = &progress->segments, *superseded = &progress->superseded;
    uint64_t sum;
    int result = checksum_before(file, end, &sum);
    if (result < 0)
        return result;
    if (!ARRAY_RESERVE(*segments, first + 1) ||
        !ARRAY_RESERVE(*superseded, superseded->count + segments->count - first + 1))
        return error_no_memory(file->error);
    for (size_t i = first + 1; i < segments->count; i++)
        superseded->items[superseded->count++] = segments->items[i];
    segments->items[first] = offset;
    segments->count = first + 1;
    progress->sent = end;
    progress->sent_check = sum;
    return 0;
}

/* Goes through the segments that the archive has. 1 if all are this file's bytes, 0 if not. */
static int adopt_segments(struct growing *file)
{
    struct progress *progress = file->progress;
    for (;;) {
        uint64_t offset = progress->sent, size;
        int result = archive_examine(file->archive, segment_at(file, offset), &size, file->error);
        if (result <= 0 || !size)
            return result < 0 ? result : 1;
        if (size > file->size - offset || size > WIDEST_WINDOW)
            return 0;
        if ((result = load(file, offset, offset + size)) < 0 ||
            (result = archive_holds(file->archive, segment_at(file, offset), file->bytes.data, size,
                                    file->error)) <= 0 ||
            (result = note_segment(file, progress->segments.count, offset, offset + size)) < 0)
            return result;
    }
}

/* Finds out from the archive how far the file has got. Nothing that differs is overwritten. */
static int start_over(struct growing *file)
{
    struct progress *progress = file->progress;
    struct identity ours;
    int result = load(file, 0, file->size < IDENTITY_WITHIN ? file->size : IDENTITY_WITHIN);
    if (!result && identity_of(file->bytes.data, file->size, false, &ours) < 0)
        return error_no_memory(file->error);
    for (uint64_t first = progress->start; !result; first = progress->name + 1) {
        progress_reset(progress);
        if ((result = archive_find_name(file->archive, file->host, progress, first, ours,
                                        file->error)) == 0)
            result = adopt_segments(file);
    }
    if (result < 0)
        progress_reset(progress);
    return result < 0 ? result : 0;
}

/* Whether the file and the archive are still as the state has them: 1, 0 or -errno. */
static int is_in_step(struct growing *file)
{
    const struct progress *progress = file->progress;
    if (!progress->segments.count || progress->sent > file->size)
        return 0;
    uint64_t last = progress->segments.items[progress->segments.count - 1], sum, size;
    int result = checksum_before(file, progress->sent, &sum);
    if (result < 0 || sum != progress->sent_check)
        return result;
    result = archive_examine(file->archive, segment_at(file, last), &size, file->error);
    return result <= 0 ? result : size == progress->sent - last;
}

/* Loads the next bytes to be sent, and sets *end; to `sent`, if there are none. */
static int find_new(struct growing *file, uint64_t *end)
{
    uint64_t from = file->progress->sent;
    for (uint64_t window = USUAL_WINDOW; window <= WIDEST_WINDOW; window *= 2) {
        uint64_t to = file->size - from < window ? file->size : from + window;
        int result = load(file, from, to);
        if (result < 0)
            return result;
        *end = from + segments_whole_samples((const uint8_t *)file->bytes.data, to - from);
        if (*end > from || to == file->size)
            return 0;
    }
    return error_set(file->error, E2BIG, "%s/%s: no sample in the %d MiB from byte %" PRIu64,
                     file->host->folder.path, file->name.text, WIDEST_WINDOW >> 20, from);
}

static int send_up_to(struct growing *file, uint64_t end)
{
    struct progress *progress = file->progress;
    bool may_join = !file->host->state.removal_refused && !progress->superseded.count;
    size_t count = progress->segments.count;
    size_t first = may_join ? segments_first_to_join(progress, end) : count;
    uint64_t offset = first < count ? progress->segments.items[first] : progress->sent;
    int result = first < count ? load(file, offset, end) : 0;
    if (!result)
        result = archive_send(file->archive, segment_at(file, offset), file->bytes.data,
                              end - offset, file->status.st_mode & 0666, file->error);
    file->archive->n_segments += !result;
    return result < 0 ? result : note_segment(file, first, offset, end);
}

static int remove_superseded(struct growing *file)
{
    offset_list *superseded = &file->progress->superseded;
    for (; superseded->count && !file->host->state.removal_refused; superseded->count--) {
        struct object object = segment_at(file, superseded->items[superseded->count - 1]);
        int result = archive_remove(file->archive, file->host, object, file->error);
        if (result <= 0)
            return result;
    }
    return 0;
}

static int catch_up(struct growing *file)
{
    /* Or else a power cut could leave the file shorter than what the archive has of it. */
    if (fdatasync(file->fd) < 0 && errno != EINVAL && errno != EROFS)
        return folder_failure(&file->host->folder, file->name.text, file->error);
    int result = is_in_step(file);
    if (!result)
        result = start_over(file);
    uint64_t end = 0;
    while (result >= 0 && !(result = find_new(file, &end)) && end > file->progress->sent)
        result = send_up_to(file, end);
    if (result < 0)
        return result;
    file->progress->caught_up = (uint64_t)clock_seconds();
    return remove_superseded(file);
}

int segments_send(struct archive *archive, struct host *host, struct record *record,
                  struct js_error *error)
{
    struct growing file = {archive, host, record->progress, record_name(record), .error = error};
    file.fd = folder_open_file(&host->folder, file.name.text, O_RDONLY, &file.status);
    if (file.fd < 0)
        return errno == ENOENT ? 0 : folder_failure(&host->folder, file.name.text, error);
    file.size = (uint64_t)file.status.st_size;
    int result = file.size ? catch_up(&file) : 0;
    free(file.bytes.data);
    close(file.fd);
    return result;
}

/* ---- Once the whole file is there ---- */

struct byte_range {
    uint64_t offset, size;
};

typedef ARRAY(struct byte_range) range_list;

static int list_segments(struct archive *archive, const struct host *host, uint64_t name,
                         range_list *found, struct js_error *error)
{
    struct object prefix = archive_file(host, name, false);
    size_t length = strlen(prefix.name) - strlen(REC_LIVE_SUFFIX) + 1;
    prefix.name[length] = '\0';
    struct listing listing = {0};
    int result = store_list(archive->store, prefix.name, STORE_SHALLOW, &listing, error);
    for (size_t i = 0; !result && i < listing.files.count; i++) {
        const struct stored_file *file = &listing.files.items[i];
        struct byte_range span = {strtoull(file->path + length, NULL, 10), file->size};
        if (text_equal(file->path, archive_segment(host, name, span.offset).name) &&
            !ARRAY_PUSH(*found, span))
            result = error_no_memory(error);
    }
    listing_free(&listing);
    return result;
}

/* 1 if there is one, 0 if not, or -errno. */
static int try_segment(struct archive *archive, const struct host *host, uint64_t name,
                       struct byte_range *span, range_list *found, struct js_error *error)
{
    int result =
        archive_examine(archive, archive_segment(host, name, span->offset), &span->size, error);
    return result > 0 && !ARRAY_PUSH(*found, *span) ? error_no_memory(error) : result;
}

/* For a server that gives no listing: each segment's size tells where the next one starts. */
static int trace_segments(struct archive *archive, const struct host *host,
                          const struct progress *progress, uint64_t end, range_list *found,
                          struct js_error *error)
{
    int result = 1;
    for (struct byte_range span = {0, 1}; result > 0 && span.size && span.offset < end;
         span.offset += span.size)
        result = try_segment(archive, host, progress->name, &span, found, error);
    for (size_t i = 0; result >= 0 && i < progress->superseded.count; i++)
        result = try_segment(archive, host, progress->name,
                             &(struct byte_range){progress->superseded.items[i], 0}, found, error);
    return result < 0 ? result : 0;
}

static int last_first(const void *left, const void *right)
{
    return ORDER(((const struct byte_range *)right)->offset,
                 ((const struct byte_range *)left)->offset);
}

int segments_remove(struct archive *archive, struct host *host, struct progress *progress,
                    struct identity ours, struct js_error *error)
{
    range_list found = {0};
    int result = list_segments(archive, host, progress->name, &found, error);
    if (result < 0 && result != -EAGAIN && result != -ENOMEM)
        result = trace_segments(archive, host, progress, ours.size, &found, error);
    int are_ours =
        result < 0 || !found.count
            ? result
            : archive_has_no_other(archive, archive_segment(host, progress->name, 0), ours, error);
    /* The first goes last, so that what a kill leaves can still be recognised and traced. */
    ARRAY_SORT(found, last_first);
    result = are_ours < 0 ? are_ours : 1;
    for (size_t i = 0; are_ours > 0 && result > 0 && i < found.count; i++) {
        struct byte_range span = found.items[i];
        if (span.size > ours.size || span.offset > ours.size - span.size)
            break; /* it has more than we do, and needs those before it to be read */
        result = archive_remove(archive, host, archive_segment(host, progress->name, span.offset),
                                error);
    }
    free(found.items);
    return result;
}
