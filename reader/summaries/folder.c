#include "reader/summaries/folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/input/loader.h"
#include "reader/input/remote.h"
#include "record/frame.h"

#define PRUNED_BEFORE "pruned-before-"

enum {
    MAJOR = 1,
    NAME_SIZE = 256
};

const char *summaries_folder(const struct js_archive *archive)
{
    return archive->holds_archive ? "archive/" SUMMARIES_FOLDER "/" : SUMMARIES_FOLDER "/";
}

int summaries_list(const struct js_archive *archive, struct listing *listing,
                   struct js_error *error)
{
    int result = archive->store ? store_list(archive->store, summaries_folder(archive),
                                             STORE_SHALLOW, listing, error)
                                : 0;
    return archive_is_remote(archive) ? remote_failure(result, error) : result;
}

/* Older versions also kept a catalog.jss. */
bool is_day_file(const char *key, const char *suffix)
{
    return text_ends(key, suffix) && !text_equal(basename(key), "catalog.jss");
}

static void complain(const struct js_archive *archive, const char *key, enum js_problem_kind kind,
                     size_t offset, const char *cause, struct problems *problems)
{
    char place[32] = "";
    if (kind == JS_PROBLEM_DAMAGED)
        snprintf(place, sizeof place, "byte %zu", offset);
    const char *path = archive_path(archive, key, &problems->text);
    problems_add(problems, kind, path ? path : key, place, "%s", cause);
}

/* Damage costs the frames that it touches. The work of searching past it is bounded. */
int summaries_read(const struct js_archive *archive, const char *key, struct bytes *contents,
                   frame_fn *take, void *context, struct problems *problems, struct js_error *error)
{
    struct js_error failure;
    int result = store_get(archive->store, key, LARGEST_CONTENTS, contents, &failure);
    if (result == -ENOMEM || result == -ENOENT || result == -ESTALE)
        return error_set(error, result == -ENOMEM ? ENOMEM : ESTALE, "%s", failure.message);
    if (result < 0 && archive_is_remote(archive))
        return error_set(error, EREMOTEIO, "%s", failure.message);
    if (result < 0) {
        complain(archive, key, JS_PROBLEM_UNREADABLE, 0, strerror(-result), problems);
        return problems->out_of_memory ? error_no_memory(error) : 0;
    }

    const uint8_t *start = (const uint8_t *)contents->data, *end = start + contents->size,
                  *at = start;
    bool is_sound = true;
    for (size_t wasted = 0, body; at && at < end && wasted <= 4 * contents->size;) {
        result = frame_check(at, (size_t)(end - at), &body) == FRAME_SOUND
                     ? take(context, at, FRAME_PREFIX + body, &failure)
                     : -EBADMSG;
        if (result == -ENOTSUP)
            complain(archive, key, JS_PROBLEM_UNREADABLE, 0, failure.message, problems);
        else if (result == -EBADMSG && is_sound)
            complain(archive, key, JS_PROBLEM_DAMAGED, (size_t)(at - start),
                     "what is stored here is damaged", problems);
        else if (result < 0 && result != -EBADMSG)
            return result == -ENOMEM ? error_no_memory(error)
                                     : error_set(error, -result, "%s", failure.message);
        is_sound &= !result;
        wasted += result ? body : 0;
        at = result == -ENOTSUP ? NULL
             : result           ? frame_search(at + 1, (size_t)(end - at - 1))
                                : at + FRAME_PREFIX + body;
    }
    return problems->out_of_memory ? error_no_memory(error) : is_sound;
}

void put_format(struct map_writer *out, const char *format, unsigned minor, size_t n_more)
{
    put_map(out, NULL, 3 + n_more);
    put_named_text(out, "format", format);
    put_count(out, "major", MAJOR);
    put_count(out, "minor", minor);
}

void get_format(struct map_reader *reader, const char *format, struct js_error *error)
{
    struct unpack *in = &reader->unpack;
    unpack_require(in, text_equal(get_words(in, reader->root, "format"), format));
    uint64_t major = get_count(in, reader->root, "major");
    if (!in->failure && major != MAJOR)
        in->failure = error_set(error, ENOTSUP,
                                "it holds %s of format version %" PRIu64
                                ", and this jobstats reads version %d",
                                strchr(format, ' ') + 1, major, MAJOR);
}

/* Where nothing may be removed, the older files only take up room. */
static int remove_if_allowed(const struct js_archive *archive, const char *key,
                             struct js_error *error)
{
    int result = store_remove(archive->store, key, error);
    return result == -EACCES || result == -ENOTSUP || result == -EPERM ? 0 : result;
}

/* The name follows from the contents, so two writers never give one name to different files. */
int summaries_put(const struct js_archive *archive, const char *day, const char *suffix,
                  const struct map_writer *contents, mode_t mode, const struct listing *replaced,
                  struct js_error *error)
{
    const struct bytes *bytes = &contents->bytes;
    if (contents->failure == -E2BIG)
        return error_set(error, E2BIG, "the summaries of %s would be past a limit of the format",
                         day);
    if (contents->failure)
        return error_no_memory(error);
    uint64_t hash = bytes->size;
    for (size_t at = 0; at < bytes->size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, bytes->data + at, bytes->size - at < 8 ? bytes->size - at : 8);
        hash = hash_mix(hash, word);
    }
    char key[NAME_SIZE];
    snprintf(key, sizeof key, "%s%s.%016" PRIx64 "%s", summaries_folder(archive), day, hash,
             suffix);

    size_t n_replaced = replaced ? replaced->files.count : 0;
    for (size_t i = 0; !archive_is_remote(archive) && i < n_replaced; i++)
        mode &= replaced->files.items[i].mode;
    int result = store_put(archive->store, key, bytes->data, bytes->size, mode, error);
    for (size_t i = 0; !result && i < n_replaced; i++)
        if (!text_equal(replaced->files.items[i].path, key))
            result = remove_if_allowed(archive, replaced->files.items[i].path, error);
    return result;
}

int summaries_each_split_day(const struct js_archive *archive, const char *suffix,
                             int (*gather)(const struct js_archive *archive, const char *day,
                                           struct js_error *error),
                             struct js_error *error)
{
    struct listing listing = {0};
    char day[DAY_LENGTH + 1] = "";
    size_t count = 0;
    int result = summaries_list(archive, &listing, error);
    for (size_t i = 0; !result && i < listing.files.count; i++) {
        const char *name = basename(listing.files.items[i].path);
        if (!is_day_file(name, suffix) || strlen(name) <= DAY_LENGTH)
            continue;
        count = strncmp(name, day, DAY_LENGTH) == 0 ? count + 1 : 1;
        memcpy(day, name, DAY_LENGTH);
        result = count == 2 ? -ESTALE : 0;
        for (int attempt = 0; result == -ESTALE && attempt < MOST_FOLDER_ATTEMPTS; attempt++)
            result = gather(archive, day, error);
    }
    listing_free(&listing);
    return result;
}

struct day_name day_name(int64_t time)
{
    struct day_name name = {""};
    struct tm date;
    strftime(name.text, sizeof name.text, "%F", gmtime_r(&(time_t){time / NS_PER_SECOND}, &date));
    return name;
}

int64_t pruning_cut_of(const char *key)
{
    uint64_t seconds;
    bool is_record = text_starts(basename(key), PRUNED_BEFORE) &&
                     text_to_u64(basename(key) + strlen(PRUNED_BEFORE), &seconds);
    return is_record && seconds < REC_MAX_TIME / NS_PER_SECOND ? (int64_t)seconds * NS_PER_SECOND
                                                               : 0;
}

int pruning_record(const struct js_archive *archive, int64_t cut, struct js_error *error)
{
    struct listing listing = {0};
    char key[NAME_SIZE];
    snprintf(key, sizeof key, "%s" PRUNED_BEFORE "%" PRId64, summaries_folder(archive),
             (cut - 1) / NS_PER_SECOND + 1);
    int result = summaries_list(archive, &listing, error);
    bool is_recorded = false;
    for (size_t i = 0; i < listing.files.count; i++)
        is_recorded |= pruning_cut_of(listing.files.items[i].path) >= cut;
    if (!result && !is_recorded)
        result = store_put(archive->store, key, "", 0, 0644, error);
    for (size_t i = 0; !result && !is_recorded && i < listing.files.count; i++)
        if (pruning_cut_of(listing.files.items[i].path))
            result = remove_if_allowed(archive, listing.files.items[i].path, error);
    listing_free(&listing);
    return result;
}
