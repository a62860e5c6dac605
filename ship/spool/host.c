#include "ship/spool/host.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "record/record.h"
#include "ship/spool/clock.h"
#include "store/folder.h"

#define STATE_FILE ".ship-state"

enum {
    QUIET = HOUR,        /* seconds after which yesterday's last file is given up on */
    FAR_AHEAD = 2 * HOUR /* a START beyond this is from before the clock was set back */
};

static int take_host(void *context, const char *name, const struct stat *status,
                     struct js_error *error)
{
    if (!S_ISDIR(status->st_mode) || *name == '.' || text_equal(name, SUMMARIES_FOLDER) ||
        text_equal(name, "lost+found"))
        return 0;
    return names_add(context, name) < 0 ? error_no_memory(error) : 0;
}

int host_names(const struct folder *spool, struct names *names, struct js_error *error)
{
    return folder_each(spool, take_host, names, error);
}

static void load_state(struct host *host)
{
    struct mapped file;
    struct js_error *error = &host->state_error;
    int result = folder_map(&host->folder, STATE_FILE, &file, error);
    if (result == -ENOENT)
        error->code = 0;
    if (!result && (result = ship_state_decode(&host->state, file.data, file.size, error)) < 0)
        error_format(error, -result, "%s/" STATE_FILE ": %s", host->folder.path, error->message);
    mapped_release(&file);
}

int host_open(struct host *host, const struct folder *spool, const char *name,
              const char *destination, struct js_error *error)
{
    *host = (struct host){.name = name};
    int result = folder_open(&host->folder, spool, name, error);
    if (result < 0)
        return result;
    load_state(host);
    struct ship_state *state = &host->state;
    char safe[sizeof state->destination];
    if (*destination &&
        !text_equal(text_printable(safe, sizeof safe, destination), state->destination)) {
        memcpy(state->destination, safe, strlen(safe) + 1);
        state->last_run = state->last_success = state->removal_refused = 0;
        *state->last_error = *state->sent_to = '\0';
        for (size_t i = 0; i < state->files.count; i++)
            progress_reset(&state->files.items[i]);
    }
    return host_list(host, error);
}

void host_close(struct host *host)
{
    free(host->records.items);
    ship_state_free(&host->state);
    folder_close(&host->folder);
}

void record_describe(struct record *record, const struct stat *status)
{
    record->size = (uint64_t)status->st_size;
    record->modified =
        ((uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec) &
        INT64_MAX;
}

bool record_is_confirmed(const struct record *record)
{
    const struct progress *progress = record->progress;
    return progress->confirmed && progress->size == record->size &&
           progress->modified == record->modified;
}

static int take_record(void *context, const char *name, const struct stat *status,
                       struct js_error *error)
{
    struct host *host = context;
    struct record record = {0};
    host->has_namesakes |= spool_parse_namesake(name, &record.start);
    if (!S_ISREG(status->st_mode) || !spool_parse_name(name, &record.start, &record.packed))
        return 0;
    record_describe(&record, status);
    return ARRAY_PUSH(host->records, record) ? 0 : error_no_memory(error);
}

static int oldest_first(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->packed, b->packed);
}

/* Leaves the state with one entry for each START that has a file. */
static bool match_state(struct host *host)
{
    struct ship_state old = {.files = host->state.files}, *state = &host->state;
    __typeof__(state->files) fresh = {0};
    if (!ARRAY_RESERVE(fresh, host->records.count + 1))
        return false;
    for (size_t i = 0, at = 0; i < host->records.count; i++) {
        struct record *record = &host->records.items[i];
        if (i && record[-1].start == record->start) {
            record->progress = record[-1].progress;
            continue;
        }
        while (at < old.files.count && old.files.items[at].start < record->start)
            at++;
        record->progress = &fresh.items[fresh.count++];
        record->progress->start = record->start;
        if (at < old.files.count && old.files.items[at].start == record->start) {
            *record->progress = old.files.items[at];
            old.files.items[at++] = (struct progress){0};
        }
    }
    state->files = fresh;
    ship_state_free(&old);
    return true;
}

/* With no daemon, each verb goes on with the latest file, until the day ends. */
static void find_growing(struct host *host)
{
    uint64_t now = (uint64_t)clock_seconds();
    for (size_t i = host->records.count; i--;) {
        struct record *record = &host->records.items[i];
        uint64_t written = record->modified / NS_PER_SECOND;
        if (record->start > now + FAR_AHEAD)
            continue;
        record->growing = !record->packed && (written / DAY >= now / DAY || written + QUIET > now);
        return;
    }
}

int host_list(struct host *host, struct js_error *error)
{
    host->records.count = 0;
    int result = folder_each(&host->folder, take_record, host, error);
    ARRAY_SORT(host->records, oldest_first);
    if (!result && !match_state(host))
        result = error_no_memory(error);
    if (result < 0)
        host->records.count = 0;
    find_growing(host);
    return result;
}

bool host_is_written(const struct host *host, const struct record *record)
{
    struct stat status;
    int fd = folder_open_file(&host->folder, record_name(record).text, O_RDONLY, &status);
    if (fd < 0)
        return false;
    bool locked = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    close(fd);
    return locked;
}

bool host_has_both_forms(const struct host *host, const struct record *record)
{
    size_t index = (size_t)(record - host->records.items);
    return record->packed ? index && record[-1].start == record->start
                          : index + 1 < host->records.count && record[1].start == record->start;
}

int host_save(const struct host *host, struct js_error *error)
{
    char *text = ship_state_encode(&host->state);
    int result = text ? folder_write(&host->folder, STATE_FILE, text, strlen(text), NULL, error)
                      : error_no_memory(error);
    free(text);
    return result;
}

static int remove_false_receipt(void *context, const char *name, const struct stat *status,
                                struct js_error *error)
{
    (void)status, (void)error;
    const struct host *host = context;
    struct record wanted = {0};
    if (!spool_parse_receipt_name(name, &wanted.start, &wanted.packed))
        return 0;
    const struct record *record = host->records.count
                                      ? bsearch(&wanted, host->records.items, host->records.count,
                                                sizeof wanted, oldest_first)
                                      : NULL;
    if (!record || !record_is_confirmed(record))
        unlinkat(host->folder.fd, name, 0);
    return 0;
}

/* A receipt that cannot be made only keeps the daemon from deleting a file. */
void host_update_receipts(const struct host *host)
{
    folder_each(&host->folder, remove_false_receipt, (void *)host, NULL);
    for (size_t i = 0; i < host->records.count; i++) {
        const struct record *record = &host->records.items[i];
        struct stat status;
        int fd = record_is_confirmed(record)
                     ? folder_open_file(&host->folder,
                                        spool_receipt_name(record->start, record->packed).text,
                                        O_WRONLY | O_CREAT | O_EXCL, &status)
                     : -1;
        if (fd >= 0)
            close(fd);
    }
}
