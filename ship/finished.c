#include "ship/finished.h"

#include <unistd.h>

#include "base/log.h"
#include "ship/segments.h"
#include "ship/spool/clock.h"

static bool has_expired(const struct record *record, int64_t keep)
{
    return !keep || clock_seconds() - (int64_t)record->progress->confirmed >= keep;
}

static bool needs_tidying(const struct host *host, const struct record *record)
{
    return !record->progress->tidy && !host->state.removal_refused;
}

bool finished_needs_work(const struct host *host, const struct record *record, int64_t keep)
{
    return !record_is_confirmed(record) || needs_tidying(host, record) || has_expired(record, keep);
}

static int place(struct archive *archive, struct host *host, struct record *record,
                 const struct mapped *file, struct identity ours, struct js_error *error)
{
    struct progress *progress = record->progress;
    int result = archive_find_name(archive, host, progress,
                                   progress->named ? progress->name : record->start, ours, error);
    if (result < 0)
        return result;
    struct object object = archive_file(host, progress->name, record->packed);
    if ((result = archive_holds(archive, object, file->data, file->size, error)))
        return result < 0 ? result : archive_check_apart(archive, host, error);
    progress->tidy = false;
    result =
        archive_send(archive, object, file->data, file->size, file->status.st_mode & 0666, error);
    archive->n_files += !result;
    return result;
}

static int confirm(struct archive *archive, struct host *host, struct record *record,
                   const struct mapped *file, struct identity ours, struct js_error *error)
{
    struct progress *progress = record->progress;
    uint64_t since = record_is_confirmed(record) ? progress->confirmed : 0;
    int result = since ? archive_holds(archive, archive_file(host, progress->name, record->packed),
                                       file->data, file->size, error)
                       : 0;
    if (result)
        return result;
    progress->confirmed = 0;
    progress->tidy = false;
    if ((result = place(archive, host, record, file, ours, error)) < 0)
        return result;
    progress->confirmed = since ? since : (uint64_t)clock_seconds();
    progress->size = record->size;
    progress->modified = record->modified;
    progress->segments.count = progress->sent = 0;
    return 0;
}

/* The live file is there too if it once could not be packed, as on a full disk. */
static int remove_live_copy(struct archive *archive, struct host *host,
                            const struct progress *progress, struct identity ours,
                            struct js_error *error)
{
    struct object object = archive_file(host, progress->name, false);
    uint64_t size;
    int result = archive_examine(archive, object, &size, error);
    if (result > 0 && (result = archive_has_no_other(archive, object, ours, error)) > 0)
        return archive_remove(archive, host, object, error);
    return result < 0 ? result : 1;
}

static int tidy(struct archive *archive, struct host *host, const struct record *record,
                struct identity ours, struct js_error *error)
{
    struct progress *progress = record->progress;
    int result = segments_remove(archive, host, progress, ours, error);
    if (result > 0 && record->packed)
        result = remove_live_copy(archive, host, progress, ours, error);
    if (result > 0) {
        progress->tidy = true;
        progress->superseded.count = 0;
    }
    return result;
}

static int send_mapped(struct archive *archive, struct host *host, struct record *record,
                       const struct mapped *file, int64_t keep, struct js_error *error)
{
    struct identity ours;
    if (identity_of(file->data, file->size, record->packed, &ours) < 0)
        return error_no_memory(error);
    int result = confirm(archive, host, record, file, ours, error);
    if (result >= 0 && needs_tidying(host, record))
        result = tidy(archive, host, record, ours, error);
    if (result < 0 || !has_expired(record, keep))
        return result < 0 ? result : 0;
    if (unlinkat(host->folder.fd, record_name(record).text, 0) < 0 && errno != ENOENT)
        return folder_failure(&host->folder, record_name(record).text, error);
    return 1;
}

int finished_send(struct archive *archive, struct host *host, struct record *record, int64_t keep,
                  struct js_error *error)
{
    struct mapped file;
    int result = folder_map(&host->folder, record_name(record).text, &file, error);
    if (!result) {
        record_describe(record, &file.status);
        result = send_mapped(archive, host, record, &file, keep, error);
    } else if (result == -EWOULDBLOCK || result == -ENOENT) {
        result = 0;
    }
    mapped_release(&file);
    return result;
}

int finished_spot_check(struct archive *archive, struct host *host, struct js_error *error)
{
    const struct record *latest = NULL;
    for (size_t i = 0; i < host->records.count; i++)
        latest = record_is_confirmed(&host->records.items[i]) ? &host->records.items[i] : latest;
    if (!latest)
        return 0;
    uint64_t size;
    struct object object = archive_file(host, latest->progress->name, latest->packed);
    int result = archive_examine(archive, object, &size, error);
    if (result < 0 || (result && size == latest->size))
        return result < 0 ? result : 0;
    log_line("%s/%s is no longer as it was shipped, so all this host's files are checked again",
             store_location(archive->store), object.name);
    for (size_t i = 0; i < host->state.files.count; i++)
        host->state.files.items[i].confirmed = 0;
    host_update_receipts(host);
    return 0;
}
