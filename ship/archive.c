#include "ship/archive.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "record/packed/make.h"
#include "record/parser.h"
#include "ship/spool/clock.h"

#define PROBE ".ship-probe"

enum {
    SEND_TRIES = 3,
    FIRST_PAUSE_US = 200000,
    READ_BACK_PIECE = 8 << 20,
    LARGEST_OTHER_FILE = 128 << 20,
    MOST_NAMES_TRIED = 1000
};

struct object archive_file(const struct host *host, uint64_t name, bool packed)
{
    struct object object;
    snprintf(object.name, sizeof object.name, "%s/%s", host->name,
             spool_record_name(name, packed).text);
    return object;
}

struct object archive_segment(const struct host *host, uint64_t name, uint64_t offset)
{
    struct object object;
    snprintf(object.name, sizeof object.name, "%s/%" PRIu64 ".%" PRIu64 REC_LIVE_SUFFIX, host->name,
             name, offset);
    return object;
}

/* The store has already retried what is worth it. */
static int note_result(struct archive *archive, int result)
{
    archive->unreachable |= result == -EAGAIN || result == -EACCES || result == -EROFS;
    return result;
}

static int examine(struct archive *archive, const struct object *object, struct stored_file *file,
                   struct js_error *error)
{
    int result = note_result(archive, store_examine(archive->store, object->name, file, error));
    archive->unreachable |= result == -EPROTO;
    return result == -ENOENT ? 0 : result < 0 ? result : 1;
}

int archive_examine(struct archive *archive, struct object object, uint64_t *size,
                    struct js_error *error)
{
    struct stored_file file = {0};
    int result = examine(archive, &object, &file, error);
    *size = file.size;
    return result;
}

static int read_piece(struct archive *archive, const struct stored_file *file, uint64_t offset,
                      size_t size, struct bytes *out, struct js_error *error)
{
    if (bytes_reserve(out, size) < 0)
        return error_no_memory(error);
    bytes_finish(out, size);
    struct store_range range = {file, offset, size, out->data};
    return note_result(archive, store_read(archive->store, &range, size != 0, error));
}

static int holds_large(struct archive *archive, const struct object *object, const char *data,
                       size_t size, struct bytes *piece, struct js_error *error)
{
    struct stored_file file;
    int result = examine(archive, object, &file, error);
    if (result <= 0 || file.size != size)
        return result < 0 ? result : 0;
    for (size_t at = 0; at < size; at += piece->size) {
        size_t length = size - at < READ_BACK_PIECE ? size - at : READ_BACK_PIECE;
        if ((result = read_piece(archive, &file, at, length, piece, error)) < 0)
            return result;
        if (memcmp(piece->data, data + at, length) != 0)
            return 0;
    }
    return 1;
}

int archive_holds(struct archive *archive, struct object object, const void *data, size_t size,
                  struct js_error *error)
{
    struct bytes copy = {0};
    int result;
    if (size > 8 * READ_BACK_PIECE)
        result = holds_large(archive, &object, data, size, &copy, error);
    else if (!(result = note_result(archive,
                                    store_get(archive->store, object.name, size, &copy, error))))
        result = copy.size == size && memcmp(copy.data, data, size) == 0;
    free(copy.data);
    return result == -ENOENT || result == -EFBIG ? 0 : result;
}

int archive_send(struct archive *archive, struct object object, const void *data, size_t size,
                 mode_t mode, struct js_error *error)
{
    for (int tries = 0; tries < SEND_TRIES; tries++) {
        if (tries)
            usleep(FIRST_PAUSE_US << (tries - 1));
        int result =
            note_result(archive, store_put(archive->store, object.name, data, size, mode, error));
        if (result < 0)
            return result;
        archive->bytes_sent += size;
        if ((result = archive_holds(archive, object, data, size, error)))
            return result < 0 ? result : 0;
    }
    return error_set(error, EIO, "%s/%s: it was accepted %d times, but does not read back as sent",
                     store_location(archive->store), object.name, SEND_TRIES);
}

int archive_check_apart(struct archive *archive, const struct host *host, struct js_error *error)
{
    struct object object;
    struct bytes copy = {0};
    char mark[64];
    snprintf(object.name, sizeof object.name, "%s/" PROBE, host->name);
    size_t size =
        (size_t)snprintf(mark, sizeof mark, "%d %" PRId64 "\n", (int)getpid(), clock_seconds());
    int result = folder_write(&host->folder, PROBE, mark, size, NULL, error);
    if (result < 0) /* a full spool must still be emptied */
        return result == -ENOSPC || result == -EDQUOT ? 0 : result;
    result = store_get(archive->store, object.name, size, &copy, error);
    unlinkat(host->folder.fd, PROBE, 0);
    bool is_same = !result && copy.size == size && memcmp(copy.data, mark, size) == 0;
    free(copy.data);
    if (is_same)
        return error_set(error, EINVAL, "%s/%s is the spool itself, so nothing counts as shipped",
                         store_location(archive->store), host->name);
    /* Many a server refuses all names that start with a dot. */
    return result == -ENOENT || result == -EACCES || result == -EFBIG || result == -EPROTO
               ? 0
               : note_result(archive, result);
}

int archive_remove(struct archive *archive, struct host *host, struct object object,
                   struct js_error *error)
{
    int result = store_remove(archive->store, object.name, error);
    if (result != -EACCES && result != -EPERM && result != -ENOTSUP) {
        host->state.removal_refused = result < 0 ? host->state.removal_refused : 0;
        return result < 0 ? note_result(archive, result) : 1;
    }
    if (!host->state.removal_refused)
        log_line("%s; no sample is lost, but segments will pile up", error->message);
    host->state.removal_refused = (uint64_t)clock_seconds();
    return 0;
}

/* ---- Whose file is it? ---- */

static int identity_of_live(const void *data, size_t size, struct identity *identity)
{
    size_t head = size < IDENTITY_WITHIN ? size : IDENTITY_WITHIN;
    struct rec_parser *parser = rec_parser_new(data, head, (struct rec_complaints){0});
    const struct rec_sample *sample = NULL;
    int result = parser ? rec_parser_next(parser, &sample) : -ENOMEM;
    *identity = result > 0 ? (struct identity){sample->wall, sample->monotonic, size, true}
                           : (struct identity){0, libdeflate_crc32(0, data, head), size, false};
    rec_parser_free(parser);
    return result < 0 ? result : 0;
}

static int identity_of_packed(const void *data, size_t size, struct identity *identity)
{
    struct packed_file *file = NULL;
    *identity = (struct identity){0};
    int result = packed_open((struct packed_source){.context = data, .size = size},
                             (struct rec_complaints){0}, &file);
    if (!result && file->n_blocks && file->blocks->n_samples) {
        uint32_t crc;
        const struct packed_sample *first = file->blocks->samples;
        *identity = (struct identity){first->wall, first->monotonic, 0, true};
        if (!file->complete || !packed_source_bytes(file, &identity->size, &crc))
            identity->size = 0;
    }
    packed_close(file);
    if (!identity->known)
        identity->monotonic = libdeflate_crc32(0, data, size);
    return result == -ENOMEM ? result : 0;
}

int identity_of(const void *data, size_t size, bool packed, struct identity *identity)
{
    return packed ? identity_of_packed(data, size, identity)
                  : identity_of_live(data, size, identity);
}

int archive_has_no_other(struct archive *archive, struct object object, struct identity ours,
                         struct js_error *error)
{
    struct stored_file file;
    int result = examine(archive, &object, &file, error);
    if (result <= 0 || !file.size)
        return result < 0 ? result : 1;
    bool packed = text_ends(object.name, REC_PACKED_SUFFIX);
    if (packed && file.size > LARGEST_OTHER_FILE)
        return 0;
    struct bytes head = {0};
    struct identity theirs = {0};
    size_t size = packed || file.size < IDENTITY_WITHIN ? file.size : IDENTITY_WITHIN;
    result = read_piece(archive, &file, 0, size, &head, error);
    if (!result && identity_of(head.data, file.size, packed, &theirs) < 0)
        result = error_no_memory(error);
    free(head.data);
    return result < 0 ? result
                      : theirs.wall == ours.wall && theirs.monotonic == ours.monotonic &&
                            theirs.size <= ours.size;
}

int archive_find_name(struct archive *archive, const struct host *host, struct progress *progress,
                      uint64_t first, struct identity ours, struct js_error *error)
{
    for (uint64_t name = first; name < first + MOST_NAMES_TRIED; name++) {
        int result = archive_has_no_other(archive, archive_segment(host, name, 0), ours, error);
        for (int packed = 0; packed < 2 && result > 0; packed++)
            result = archive_has_no_other(archive, archive_file(host, name, packed), ours, error);
        if (result < 0)
            return result;
        if (!result)
            continue;
        if (!progress->named || progress->name != name) {
            progress_reset(progress);
            if (name != progress->start)
                log_line("%s/%s already has another file that starts at %" PRIu64
                         ", so ours is named %" PRIu64 " there; do two nodes have one name?",
                         store_location(archive->store), host->name, progress->start, name);
        }
        progress->name = name;
        progress->named = true;
        return 0;
    }
    return error_set(error, EEXIST, "%s/%s: %d names from %" PRIu64 " on are all taken",
                     store_location(archive->store), host->name, MOST_NAMES_TRIED, first);
}
