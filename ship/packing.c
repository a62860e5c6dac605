#include "ship/packing.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "record/packed/live.h"

/* Whether the file on disk is just these bytes: 1, 0 or -errno. */
static int has_bytes(const struct host *host, const char *name, const struct bytes *bytes,
                     struct js_error *error)
{
    struct mapped file;
    int result = folder_map(&host->folder, name, &file, error);
    if (!result)
        result = file.size == bytes->size && memcmp(file.data, bytes->data, file.size) == 0;
    if (result > 0 && (fsync(file.fd) < 0 || (fsync(host->folder.fd) < 0 && errno != EINVAL)))
        result = folder_failure(&host->folder, name, error);
    mapped_release(&file);
    return result;
}

static bool has_record(const struct host *host, uint64_t start)
{
    return faccessat(host->folder.fd, spool_record_name(start, false).text, F_OK, 0) == 0 ||
           faccessat(host->folder.fd, spool_record_name(start, true).text, F_OK, 0) == 0;
}

/* Another packed file has this one's name. Both are kept: a sample that is in both counts once.
 * It goes to an earlier START, since the daemon never takes one. */
static int move_earlier(const struct host *host, const char *name, uint64_t start, bool packed,
                        struct js_error *error)
{
    start -= start > 0;
    while (start && has_record(host, start))
        start--;
    errno = EEXIST;
    if (!start ||
        renameat(host->folder.fd, name, host->folder.fd, spool_record_name(start, packed).text) < 0)
        return folder_failure(&host->folder, name, error);
    return 0;
}

static int step_aside(const struct host *host, const struct record *record, struct js_error *error)
{
    return move_earlier(host, record_name(record).text, record->start, false, error);
}

static int adopt_namesake(void *host, const char *name, const struct stat *status,
                          struct js_error *error)
{
    uint64_t start;
    return S_ISREG(status->st_mode) && spool_parse_namesake(name, &start)
               ? move_earlier(host, name, start, true, error)
               : 0;
}

int packing_adopt_namesakes(struct host *host, struct js_error *error)
{
    int result = folder_each(&host->folder, adopt_namesake, host, error);
    return result < 0 ? result : host_list(host, error);
}

static int remove_source(const struct host *host, const struct record *record,
                         const struct mapped *source, struct js_error *error)
{
    struct stat status;
    struct spool_name name = record_name(record);
    if (fstat(source->fd, &status) < 0)
        return folder_failure(&host->folder, name.text, error);
    if (status.st_size != source->status.st_size)
        return error_set(error, EBUSY, "%s/%s: it changed while it was being packed",
                         host->folder.path, name.text);
    if (unlinkat(host->folder.fd, name.text, 0) < 0 && errno != ENOENT)
        return folder_failure(&host->folder, name.text, error);
    return 1;
}

static int replace(const struct host *host, const struct record *record,
                   const struct mapped *source, const struct bytes *packed, struct js_error *error)
{
    struct spool_name name = spool_record_name(record->start, true);
    int result =
        folder_write(&host->folder, name.text, packed->data, packed->size, &source->status, error);
    bool was_there = result == -EEXIST;
    if (result < 0 && !was_there)
        return result;
    result = has_bytes(host, name.text, packed, error);
    if (result > 0)
        return remove_source(host, record, source, error);
    if (was_there)
        return result < 0 ? result : step_aside(host, record, error);
    unlinkat(host->folder.fd, name.text, 0);
    return result < 0 ? result
                      : error_set(error, EIO, "%s/%s: it does not read back as it was written",
                                  host->folder.path, name.text);
}

static int pack_mapped(struct host *host, struct record *record, const struct mapped *source,
                       struct js_error *error)
{
    struct bytes packed = {0};
    struct packed_outcome outcome;
    int result = packed_from_live(source->data, source->size, &packed, &outcome, error);
    if (!result && (outcome.damaged || outcome.cut_short))
        result = error_set(error, EBADMSG, "it is %s", outcome.damaged ? "damaged" : "cut short");
    if (!result) {
        result = replace(host, record, source, &packed, error);
    } else if (result != -ENOMEM && host_has_both_forms(host, record)) {
        result = step_aside(host, record, error);
    } else if (result != -ENOMEM) {
        log_line("%s/%s: %s; so it is not packed, and stays as it is", host->folder.path,
                 record_name(record).text, error->message);
        record->progress->unpackable = source->size;
        result = 0;
    }
    free(packed.data);
    return result;
}

int packing_pack(struct host *host, struct record *record, struct js_error *error)
{
    struct mapped source;
    int result = folder_map(&host->folder, record_name(record).text, &source, error);
    if (!result)
        result = source.size ? pack_mapped(host, record, &source, error)
                             : remove_source(host, record, &source, error);
    else if (result == -EWOULDBLOCK || result == -ENOENT)
        result = 0;
    mapped_release(&source);
    return result;
}
