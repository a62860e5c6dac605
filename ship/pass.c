#include "ship/pass.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "ship/finished.h"
#include "ship/mount.h"
#include "ship/packing.h"
#include "ship/prometheus/prometheus.h"
#include "ship/segments.h"
#include "ship/spool/clock.h"

#define LOCK_FILE ".ship-lock"

enum {
    LOCK_WAIT_MS = 10000,
    LOCK_POLL_MS = 50,
    LEAST_PAUSE_MS = 1000,
    PAUSE_SPREAD_MS = 2000,
    MOST_PASSES = 5,
    NICENESS = 10
};

struct shipper {
    struct ship_config config;
    bool scheduled;
    struct folder spool;
    struct archive archive; /* its store is NULL if there is none */
    char destination[PATH_MAX];
    struct js_error store_error; /* why a destination that was asked for has no store */
    struct dashboards dashboards;
    size_t n_packed, n_deleted;
    bool failed;
};

int64_t ship_turn_within(int64_t range)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    /* Names that differ in their last digit have hashes that differ little. */
    uint64_t hash = names_hash(name);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return range > 0 ? (int64_t)((hash >> 16) % (uint64_t)range) : 0;
}

void ship_name_destination(const char *to, char *out, size_t size)
{
    char real[PATH_MAX];
    store_printable(out, size, !store_is_url(to) && realpath(to, real) ? real : to);
}

/* Passes the result on. `host` may be NULL. */
static int note_result(struct shipper *shipper, struct host *host, int result,
                       const struct js_error *error)
{
    if (result >= 0)
        return result;
    bool confined = result == -EROFS && getenv("INVOCATION_ID");
    log_line("%s%s", error->message,
             confined ? "; add the folder to ReadWritePaths= with `systemctl edit jobstats-ship`"
                      : "");
    shipper->failed = true;
    if (host && !*host->state.last_error)
        memcpy(host->state.last_error, error->message, strlen(error->message) + 1);
    return result;
}

static bool can_send(const struct shipper *shipper)
{
    return shipper->archive.store && !shipper->archive.unreachable;
}

static bool take_request(const struct shipper *shipper)
{
    return unlinkat(shipper->spool.fd, SPOOL_SHIP_NOW, 0) == 0;
}

static bool is_requested(const struct shipper *shipper)
{
    return faccessat(shipper->spool.fd, SPOOL_SHIP_NOW, F_OK, 0) == 0;
}

/* All nodes finish a file at midnight. Until its turn, a node treats that one as still growing. */
static bool awaits_turn(const struct shipper *shipper, const struct record *record)
{
    int64_t now = clock_seconds(), midnight = now / DAY * DAY;
    int64_t written = (int64_t)(record->modified / NS_PER_SECOND);
    return shipper->scheduled && (int64_t)record->start < midnight && written > midnight - HOUR &&
           now < midnight + ship_turn_within(shipper->config.spread);
}

static void look_at(struct shipper *shipper, struct host *host)
{
    struct js_error error;
    note_result(shipper, host, host_list(host, &error), &error);
    for (size_t i = 0; i < host->records.count; i++) {
        struct record *record = &host->records.items[i];
        if (!record->packed && !record->growing)
            record->growing = awaits_turn(shipper, record) || host_is_written(host, record);
    }
}

static void send_growing(struct shipper *shipper, struct host *host)
{
    struct js_error error;
    for (size_t i = 0; i < host->records.count && can_send(shipper); i++) {
        struct record *record = &host->records.items[i];
        if (record->growing && !record_is_confirmed(record))
            note_result(shipper, host, segments_send(&shipper->archive, host, record, &error),
                        &error);
    }
}

/* The next two give way to a job that has ended: a backlog must not hold up what is fresh. */

/* False if it gave way. */
static bool pack_finished(struct shipper *shipper, struct host *host, bool may_give_way)
{
    struct js_error error;
    for (size_t i = 0, n_tried = 0; i < host->records.count; i++) {
        struct record *record = &host->records.items[i];
        if (record->packed || record->growing || packing_is_impossible(host, record))
            continue;
        if (!n_tried++)
            host_save(host, NULL);
        else if (may_give_way && can_send(shipper) && is_requested(shipper))
            return false;
        int result = note_result(shipper, host, packing_pack(host, record, &error), &error);
        shipper->n_packed += result > 0 && record->size;
    }
    return true;
}

static void send_finished(struct shipper *shipper, struct host *host, bool may_give_way)
{
    struct js_error error;
    int64_t keep = shipper->config.keep;
    for (size_t i = host->records.count; i-- && can_send(shipper);) {
        struct record *record = &host->records.items[i];
        if (record->growing || !record->size || host_has_both_forms(host, record) ||
            !finished_needs_work(host, record, keep))
            continue;
        int result = finished_send(&shipper->archive, host, record, keep, &error);
        shipper->n_deleted += note_result(shipper, host, result, &error) > 0;
        host_save(host, NULL);
        if (may_give_way && is_requested(shipper))
            return;
    }
}

static void ship_host(struct shipper *shipper, struct host *host, bool may_give_way)
{
    struct js_error error;
    struct ship_state *state = &host->state;
    uint64_t now = (uint64_t)clock_seconds();
    bool is_thorough = !shipper->scheduled || state->last_run / HOUR != now / HOUR;
    if (host->state_error.code)
        log_line("%s; the archive is asked what it has", host->state_error.message);
    *state->last_error = '\0';
    if (shipper->store_error.code)
        memcpy(state->last_error, shipper->store_error.message, sizeof state->last_error);
    if (is_thorough)
        state->removal_refused = 0;
    host_update_receipts(host);

    look_at(shipper, host);
    send_growing(shipper, host);
    note_result(shipper, NULL, dashboards_write_textfile(&shipper->dashboards, host, &error),
                &error);
    note_result(shipper, NULL, dashboards_push(&shipper->dashboards, host, &error), &error);
    if (is_thorough && can_send(shipper))
        note_result(shipper, host, finished_spot_check(&shipper->archive, host, &error), &error);
    if (pack_finished(shipper, host, may_give_way)) {
        look_at(shipper, host);
        send_finished(shipper, host, may_give_way);
    }
    if (shipper->archive.store)
        mount_note_use(host, shipper->config.to);
    look_at(shipper, host);

    if (shipper->archive.unreachable && !*state->last_error)
        snprintf(state->last_error, sizeof state->last_error, "the archive could not be reached");
    state->last_run = now;
    state->last_success = *state->last_error ? state->last_success : now;
    host_update_receipts(host);
    note_result(shipper, host, host_save(host, &error), &error);
}

static void ship_pass(struct shipper *shipper, bool may_give_way)
{
    struct js_error error;
    struct names names = {0};
    note_result(shipper, NULL, host_names(&shipper->spool, &names, &error), &error);
    for (size_t i = 0; i < names.list.count; i++) {
        struct host host;
        int result =
            host_open(&host, &shipper->spool, names.list.items[i], shipper->destination, &error);
        if (!result && host.has_namesakes && can_send(shipper))
            note_result(shipper, NULL, packing_adopt_namesakes(&host, &error), &error);
        if (!result && !host.records.count && text_equal(host.name, "archive"))
            result =
                error_set(&error, EINVAL, "%s is not a host; to ship its hosts, use --spool %s",
                          host.folder.path, host.folder.path);
        if (note_result(shipper, NULL, result, &error) == 0 && host.records.count)
            ship_host(shipper, &host, may_give_way);
        host_close(&host);
    }
    names_free(&names);
}

/* A scheduled run makes no folder: where a mount is missing, that would pass for the archive. */
static int check_folder(const struct shipper *shipper, struct js_error *error)
{
    const char *to = shipper->config.to;
    struct stat status;
    if (!shipper->scheduled)
        file_make_folders(to, 0777);
    if (stat(to, &status) < 0)
        return error_from_errno(error, to);
    if (!S_ISDIR(status.st_mode))
        return error_set(error, ENOTDIR, "%s: the destination is not a folder", to);
    if (status.st_dev == shipper->spool.status.st_dev &&
        status.st_ino == shipper->spool.status.st_ino)
        return error_set(error, EINVAL, "%s: the destination is the spool itself", to);
    return 0;
}

/* Packing goes on without it. */
static void open_archive(struct shipper *shipper)
{
    const struct ship_config *config = &shipper->config;
    struct js_error *error = &shipper->store_error;
    if (!*config->to)
        return;
    bool is_folder = !store_is_url(config->to);
    char name[PATH_MAX];
    ship_name_destination(config->to, name, sizeof name);
    int result = is_folder ? mount_check(&shipper->spool, config->to, name, error) : 0;
    /* With no destination, the hosts' states keep what they know of the real archive. */
    if (note_result(shipper, NULL, result, error) < 0)
        return;
    if (is_folder)
        result = check_folder(shipper, error);
    if (!result)
        result = store_open(config->to, config->file, &shipper->archive.store, error);
    if (note_result(shipper, NULL, result, error) == 0)
        error->code = 0;
    ship_name_destination(config->to, shipper->destination, sizeof shipper->destination);
}

static int await_lock(const struct shipper *shipper, struct js_error *error)
{
    for (int waited = 0; waited < LOCK_WAIT_MS; waited += LOCK_POLL_MS) {
        int lock = folder_lock(&shipper->spool, LOCK_FILE, error);
        if (lock != -EWOULDBLOCK)
            return lock;
        usleep(LOCK_POLL_MS * 1000);
    }
    struct stat status;
    int request = folder_open_file(&shipper->spool, SPOOL_SHIP_NOW, O_WRONLY | O_CREAT, &status);
    if (request >= 0)
        close(request);
    return error_set(error, EBUSY,
                     "another jobstats-ship is at work on %s; it has been asked for one more pass",
                     shipper->spool.path);
}

/* A request is taken before the files are looked at, so a job that ends later makes a new one. One
 * that is left at the end starts the next run. */
static int ship_while_asked(struct shipper *shipper, struct js_error *error)
{
    int lock = await_lock(shipper, error);
    if (lock < 0)
        return lock;
    open_archive(shipper);
    for (int passes = 1; passes <= MOST_PASSES; passes++) {
        /* Brief jobs then share a pass, and a large job's nodes do not all arrive together. */
        if (shipper->scheduled && shipper->config.spread &&
            (can_send(shipper) || is_requested(shipper)))
            poll(NULL, 0, LEAST_PAUSE_MS + (int)ship_turn_within(PAUSE_SPREAD_MS));
        take_request(shipper);
        ship_pass(shipper, passes < MOST_PASSES);
        if (shipper->archive.unreachable || !is_requested(shipper))
            break;
    }
    close(lock);
    return 0;
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_outcome(const struct shipper *shipper)
{
    const struct archive *archive = &shipper->archive;
    printf("packed %zu file%s", shipper->n_packed, plural(shipper->n_packed));
    if (*shipper->config.push)
        printf("; pushed %zu sample%s", shipper->dashboards.n_pushed,
               plural(shipper->dashboards.n_pushed));
    if (*shipper->config.to)
        printf("; sent %zu file%s and %zu segment%s, %s; deleted %zu from the spool\n",
               archive->n_files, plural(archive->n_files), archive->n_segments,
               plural(archive->n_segments), spell_quantity((double)archive->bytes_sent, "B").text,
               shipper->n_deleted);
    else
        puts("; sent nothing, since neither --to nor `to` under [ship] names a destination");
}

int ship_run(const struct ship_options *options, bool scheduled)
{
    struct shipper shipper = {.scheduled = scheduled, .spool.fd = -1};
    struct js_error error;
    if (scheduled) {
        if (getpriority(PRIO_PROCESS, 0) < NICENESS)
            setpriority(PRIO_PROCESS, 0, NICENESS);
        alarm(HOUR); /* a mount that hangs must not keep the lock for good */
    }
    int result = ship_config_load(&shipper.config, options, &error);
    shipper.dashboards = (struct dashboards){shipper.config.file, shipper.config.textfile,
                                             .push = shipper.config.push};
    if (!result)
        result = folder_open(&shipper.spool, NULL, shipper.config.spool, &error);
    if (!result)
        result = ship_while_asked(&shipper, &error);
    if (note_result(&shipper, NULL, result, &error) == 0 && !scheduled)
        print_outcome(&shipper);
    store_close(shipper.archive.store);
    dashboards_close(&shipper.dashboards);
    folder_close(&shipper.spool);
    ship_config_free(&shipper.config);
    return shipper.failed;
}
