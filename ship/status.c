#include "ship/status.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "ship/packing.h"
#include "ship/pass.h"
#include "ship/spool/clock.h"
#include "ship/spool/host.h"

enum {
    LATE_AFTER = 15 * 60,
    LATE_AFTER_PERIODS = 3
};

struct report {
    struct ship_config config;
    enum status_form form;
    char destination[PATH_MAX];
    int64_t now;
    bool is_bad, has_records;
};

/* What the archive lacks of one host. */
struct backlog {
    size_t n_files, n_unpacked;
    uint64_t bytes;
    int64_t lag; /* the age of the oldest of it, at most, in seconds */
    bool is_behind;
};

static struct backlog backlog_of(const struct report *report, const struct host *host)
{
    struct backlog backlog = {0};
    for (size_t i = 0; i < host->records.count; i++) {
        const struct record *record = &host->records.items[i];
        const struct progress *progress = record->progress;
        backlog.n_unpacked += !record->packed && !record->growing && record->size &&
                              !packing_is_impossible(host, record) &&
                              (int64_t)(record->modified / NS_PER_SECOND) < report->now - DAY;
        uint64_t sent = record->packed || progress->sent > record->size ? 0 : progress->sent;
        if (!*report->destination || record_is_confirmed(record) || sent == record->size)
            continue;
        int64_t lag =
            report->now - (int64_t)(progress->caught_up ? progress->caught_up : record->start);
        backlog.n_files++;
        backlog.bytes += record->size - sent;
        backlog.lag = lag > backlog.lag ? lag : backlog.lag;
    }
    backlog.is_behind =
        backlog.lag > LATE_AFTER && backlog.lag > LATE_AFTER_PERIODS * report->config.period;
    return backlog;
}

static struct spelt spell_ago(const struct report *report, uint64_t then)
{
    struct spelt spelt;
    int64_t age = then < (uint64_t)report->now ? report->now - (int64_t)then : 0;
    return then ? spell("%.80s ago", spell_duration(age * NS_PER_SECOND).text) : spell("never");
}

static struct spelt spell_backlog(const struct backlog *backlog)
{
    struct spelt spelt;
    if (!backlog->n_files)
        return spell("nothing");
    return spell("%.20s in %zu file%s, up to %.20s old",
                 spell_quantity((double)backlog->bytes, "B").text, backlog->n_files,
                 backlog->n_files == 1 ? "" : "s",
                 spell_duration(backlog->lag * NS_PER_SECOND).text);
}

static void print_line(const char *label, const char *text)
{
    char safe[2048];
    printf("%-13s %s\n", label, text_printable(safe, sizeof safe, text));
}

static void print_text(const struct report *report, const struct host *host,
                       const struct backlog *backlog)
{
    const struct ship_state *state = &host->state;
    print_line("\nhost         ", host->name);
    if (*report->destination) {
        print_line("shipping", backlog->is_behind ? "BEHIND" : "in time");
        print_line("waiting", spell_backlog(backlog).text);
    }
    print_line("last run", spell_ago(report, state->last_run).text);
    print_line("last success", spell_ago(report, state->last_success).text);
    if (*state->last_error)
        print_line("last error", state->last_error);
    if (state->removal_refused)
        print_line("segments", "the archive refuses to remove them");
}

static json_t *text_or_null(const char *text)
{
    char safe[PATH_MAX];
    return *text ? json_string(text_printable(safe, sizeof safe, text)) : json_null();
}

static json_t *time_or_null(uint64_t time)
{
    return time ? json_integer((json_int_t)time) : json_null();
}

static int print_json(const struct report *report, const struct host *host,
                      const struct backlog *backlog, struct js_error *error)
{
    const struct ship_state *state = &host->state;
    json_t *object = json_pack(
        "{so so sb sI sI sI so so so}", "host", text_or_null(host->name), "destination",
        text_or_null(report->destination), "behind", backlog->is_behind, "lag",
        (json_int_t)backlog->lag, "waiting_files", (json_int_t)backlog->n_files, "waiting_bytes",
        (json_int_t)backlog->bytes, "last_run", time_or_null(state->last_run), "last_success",
        time_or_null(state->last_success), "last_error", text_or_null(state->last_error));
    int result = object && json_dumpf(object, stdout, 0) == 0 ? 0 : error_no_memory(error);
    putchar('\n');
    json_decref(object);
    return result;
}

__attribute__((format(printf, 3, 4))) static void diagnose(const char *verdict, const char *remedy,
                                                           const char *format, ...)
{
    char finding[1536], safe[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding, sizeof finding, format, arguments);
    va_end(arguments);
    printf("shipping\t%s\t%s\t%s\n", verdict, text_printable(safe, sizeof safe, finding), remedy);
}

static void print_diagnosis(const struct report *report, const struct host *host,
                            const struct backlog *backlog)
{
    static const char schedule[] =
        "systemctl enable --now jobstats-ship.timer; without systemd, install jobstats.cron";
    const struct ship_state *state = &host->state;
    const char *verdict = backlog->is_behind ? "fault" : "warning";
    if (*state->last_error)
        diagnose(verdict, "mend the cause, and try `jobstats ship`", "%s: %s waits; %s", host->name,
                 spell_backlog(backlog).text, state->last_error);
    else if (backlog->is_behind || (*report->destination && !state->last_run))
        diagnose(verdict, schedule, "%s: %s waits; last run: %s", host->name,
                 spell_backlog(backlog).text, spell_ago(report, state->last_run).text);
    else if (backlog->n_unpacked)
        diagnose(verdict, schedule, "%s: %zu old files are not packed", host->name,
                 backlog->n_unpacked);
    else if (state->removal_refused)
        diagnose(verdict, "let the node delete in its own folder of the archive",
                 "%s: the archive refuses to remove segments", host->name);
    else if (*report->destination)
        diagnose("ok", "", "%s to %s, last %s", host->name, report->destination,
                 spell_ago(report, state->last_success).text);
}

static int report_host(struct report *report, const struct folder *spool, const char *name,
                       struct js_error *error)
{
    struct host host;
    int result = host_open(&host, spool, name, report->destination, error);
    if (!result && host.state_error.code == EACCES)
        result = error_set(error, EACCES, "%s", host.state_error.message);
    if (!result && host.records.count) {
        struct backlog backlog = backlog_of(report, &host);
        report->is_bad |= backlog.is_behind;
        report->has_records = true;
        if (report->form == STATUS_JSON)
            result = print_json(report, &host, &backlog, error);
        else if (report->form == STATUS_TEXT)
            print_text(report, &host, &backlog);
        else
            print_diagnosis(report, &host, &backlog);
    }
    host_close(&host);
    return result;
}

static int report_spool(struct report *report, struct js_error *error)
{
    struct folder spool;
    struct names names = {0};
    ship_name_destination(report->config.to, report->destination, sizeof report->destination);
    if (report->form == STATUS_TEXT) {
        print_line("spool", report->config.spool);
        print_line("destination", *report->destination ? report->destination : "none");
    } else if (report->form == STATUS_DOCTOR && !*report->destination) {
        diagnose("ok", "", "no destination is set, so the records stay on this node");
    }
    int result = folder_open(&spool, NULL, report->config.spool, error);
    if (!result)
        result = host_names(&spool, &names, error);
    for (size_t i = 0; !result && i < names.list.count; i++)
        result = report_host(report, &spool, names.list.items[i], error);
    if (!result && report->form == STATUS_DOCTOR && *report->destination && !report->has_records)
        diagnose("warning", "run `jobstatsd collect` and `jobstats ship`, and ask again",
                 "there are no records yet, so %s has not been tried", report->destination);
    names_free(&names);
    folder_close(&spool);
    return result;
}

int ship_status(const struct ship_options *options, enum status_form form)
{
    struct report report = {.form = form, .now = clock_seconds()};
    struct js_error error;
    int result = ship_config_load(&report.config, options, &error);
    if (result < 0 && form == STATUS_DOCTOR) {
        diagnose("fault", "mend the file; the shipper cannot run with it", "%s", error.message);
    } else if (result < 0 || (result = report_spool(&report, &error)) < 0) {
        /* The doctor's other checks judge the spool itself. */
        if (form != STATUS_DOCTOR)
            log_line("%s", error.message);
        else if (*report.destination)
            diagnose("warning", geteuid() ? "run this as root" : "", "%s", error.message);
        result = form == STATUS_DOCTOR ? 0 : result;
    }
    ship_config_free(&report.config);
    return result < 0 || report.is_bad;
}
