#include "mail/notify.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/config_file.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "mail/message.h"
#include "render/format/spell.h"
#include "render/job/words.h"
#include "render/tables/overviews.h"

#define ROUND_KEY "round"

enum {
    DAY = 86400,
    SETTLING_TIME = 3600 /* for a job's last samples and its accounting to arrive */
};

static const char *const kind_names[N_MAIL_KINDS] = {"digest", "warning", "coordinator"};

struct state_key state_key(const char *kind, const char *cluster, const char *name)
{
    struct state_key raw, key;
    snprintf(raw.text, sizeof raw.text, "%s %s%s%s", kind, name, cluster ? "@" : "",
             cluster ? cluster : "");
    text_printable(key.text, sizeof key.text, raw.text);
    return key;
}

struct spelt spell_epoch(int64_t seconds)
{
    struct spelt spelt;
    return spell("%" PRId64, seconds);
}

struct spelt spell_waste(struct waste waste)
{
    struct spelt spelt = finding_stake(
        &(struct js_finding){.core_hours = waste.core_hours, .gpu_hours = waste.gpu_hours});
    return *spelt.text ? spelt : spell("nothing");
}

static struct spelt spell_day(int64_t seconds)
{
    struct spelt spelt = spell_time(seconds * NS_PER_SECOND);
    spelt.text[strcspn(spelt.text, " ")] = '\0';
    return spelt;
}

static bool is_listed(const struct names *names, const char *name)
{
    return name && names_find(names, name) >= 0;
}

bool notify_is_exempt(const struct notify *notify, const struct js_run *run)
{
    return is_listed(&notify->config.exempt_accounts, js_run_fact(run, "account")) ||
           is_listed(&notify->config.exempt_partitions, js_run_fact(run, "partition"));
}

int notify_pass_over(struct notify *notify, const char *what, const char *name, int result)
{
    if (result >= 0 || result == -ENOMEM || result == -EREMOTEIO)
        return result < 0 ? result : 0;
    messages_warn(notify->options.messages, "%s %.300s: %s", what, name, notify->error->message);
    notify->n_failures++;
    return 0;
}

struct waste waste_add(struct waste a, struct waste b)
{
    return (struct waste){fmax(a.core_hours, 0) + fmax(b.core_hours, 0),
                          fmax(a.gpu_hours, 0) + fmax(b.gpu_hours, 0)};
}

void notice_paragraph(struct notice *notice, size_t most_lines)
{
    screen_end_line(&notice->details);
    fputs(notice->has_details ? "\n" : "", notice->details.out);
    notice->has_details = true;
    screen_line(&notice->details, 0, 4, most_lines);
}

void notice_job(struct notice *notice, const struct js_run *run, struct waste waste)
{
    struct screen *screen = &notice->details;
    const struct js_run_info *info = js_run_get_info(run);
    const char *name = js_run_fact(run, "name");
    char id[300];
    notice_paragraph(notice, 3);
    screen_print(screen, "Job %s", job_id(run, id, sizeof id));
    if (info->cluster)
        screen_print(screen, " on %s", info->cluster);
    if (info->n_tasks)
        screen_print(screen, ", with %zu task%s", info->n_tasks, plural(info->n_tasks));
    if (waste.core_hours > 0 || waste.gpu_hours > 0)
        screen_print(screen, ": %s at stake", spell_waste(waste).text);
    if (name) {
        screen_line(screen, 2, 4, 1);
        screen_print(screen, "Name: %s", name);
    }
}

void notice_finding(struct notice *notice, const char *message, const char *advice)
{
    screen_line(&notice->details, 2, 4, 12);
    screen_print(&notice->details, "- %s%s%s", message, *advice ? " " : "", advice);
}

static int send_once(struct notify *notify, const struct notice *notice,
                     const struct message *message)
{
    int result =
        state_enter(&notify->state, STEP_SENDING, notice->until, &notice->keys, notify->error);
    if (result < 0)
        return result;
    int sent = message_send(&notify->config, message, notify->error);
    bool is_refused = sent < 0 && sent != -EINPROGRESS;
    notify_pass_over(notify,
                     is_refused ? "it will be tried again, but no mail went to"
                                : "it will not be tried again, but no mail may have gone to",
                     notice->user, sent < 0 ? -EIO : 0);
    return state_enter(&notify->state, is_refused ? STEP_REFUSED : STEP_SENT, notice->until,
                       &notice->keys, notify->error);
}

static int deliver(struct notify *notify, const struct notice *notice, const char *details)
{
    const struct notify_options *options = &notify->options;
    struct spelt count = spell_epoch((int64_t)notice->count), waste = spell_waste(notice->waste);
    struct spelt since = spell_day(notice->since), until = spell_day(notice->until);
    const char *const values[N_PLACEHOLDERS] = {notice->user, details,    count.text,
                                                waste.text,   since.text, until.text};
    char *subject = template_fill(notify->templates[notice->kind].subject, values);
    char *body = template_fill(notify->templates[notice->kind].body, values), rehearsed[1024];
    struct message message = {notice->user, subject, body};
    int result = subject && body ? 0 : error_no_memory(notify->error);
    if (!result && options->rehearse_to) {
        snprintf(rehearsed, sizeof rehearsed, "[rehearsal for %s] %s", notice->user, subject);
        message = (struct message){options->rehearse_to, rehearsed, body};
    }
    if (!result && options->out)
        message_print(options->out, &message);
    else if (!result)
        result = options->rehearse_to ? message_send(&notify->config, &message, notify->error)
                                      : send_once(notify, notice, &message);
    free(subject);
    free(body);
    return result;
}

/* A little early is in time, since a timer does not start twice at the same second. */
static bool has_cooled(int64_t told, int64_t now, int64_t cool_down)
{
    return !told || now - told >= cool_down - cool_down / 100;
}

int notify_user(struct notify *notify, enum mail_kind kind, const char *user,
                const char *const *accounts, notice_fn *write, const void *context)
{
    const struct mail_config *config = &notify->config;
    struct state_key key = state_key(kind_names[kind], NULL, user);
    int64_t told = state_told(&notify->state, key.text);
    struct notice notice = {kind, user,
                            .until = kind == MAIL_WARNING ? notify->now : notify->until};
    notice.since = told > notice.until - config->period ? told : notice.until - config->period;
    if (is_listed(&config->exempt_users, user) ||
        !has_cooled(told, notice.until,
                    kind == MAIL_WARNING ? config->warning_cool_down : config->cool_down))
        return 0;
    char *details = NULL;
    size_t size;
    FILE *out = memory_stream_open(&details, &size);
    if (!out)
        return error_no_memory(notify->error);
    notice.details = screen_start(out);
    int result = js_archive_narrow(notify->archive, user, accounts, &notice.view, notify->error);
    if (result >= 0)
        result = write(notify, &notice, context);
    screen_end_line(&notice.details);
    if (fclose(out) != 0 || names_add(&notice.keys, key.text) < 0)
        result = error_no_memory(notify->error);
    if (result < 0)
        result = notify_pass_over(notify, "no mail could be made for", user, result);
    else if (notice.count && !address_is_plain(user))
        messages_warn(notify->options.messages, "'%.300s' cannot be a mail address", user);
    else if (notice.count)
        result = deliver(notify, &notice, details);
    js_archive_unref(notice.view);
    names_free(&notice.keys);
    free(details);
    return result;
}

/* It reads a whole period's jobs, so it is done once a day, and again only after a failure. */
static int do_round(struct notify *notify)
{
    int64_t pause = notify->config.cool_down < DAY ? notify->config.cool_down : DAY;
    bool is_real = notify->state.journal >= 0;
    int n_earlier_failures = notify->n_failures;
    if (is_real && !has_cooled(state_told(&notify->state, ROUND_KEY), notify->until, pause))
        return 0;
    int result = notify->config.digests ? notify_digests(notify) : 0;
    if (!result && notify->config.coordinators)
        result = notify_coordinators(notify);
    if (result < 0 || !is_real || notify->n_failures > n_earlier_failures)
        return result;
    struct names keys = {0};
    result = names_add(&keys, ROUND_KEY) < 0
                 ? error_no_memory(notify->error)
                 : state_enter(&notify->state, STEP_SENT, notify->until, &keys, notify->error);
    names_free(&keys);
    return result;
}

static int prepare(struct notify *notify)
{
    const struct notify_options *options = &notify->options;
    struct mail_config *config = &notify->config;
    struct js_error *error = notify->error;
    int result = mail_config_read(config, options->config_file, error);
    const char *folder = config_file_folder(options->config_file, &config->memory);
    if (!folder)
        return error_no_memory(error);
    for (size_t i = 0; !result && config->has_warn_rules && i < config->warn_rules.list.count; i++)
        if ((result = audit_check_rules(
                 notify->archive, (const char *[]){config->warn_rules.list.items[i], NULL}, error)))
            error_format(error, -result, "%s: warn_rules: %s",
                         config_file_path(options->config_file), error->message);
    for (enum mail_kind kind = 0; !result && kind < N_MAIL_KINDS; kind++)
        result = template_load(folder, kind, &config->memory, &notify->templates[kind], error);
    return result < 0 ? result
                      : state_open(&notify->state, config->state,
                                   !options->out && !options->rehearse_to, notify->now, error);
}

int notify_run(struct js_archive *archive, const struct notify_options *options,
               struct js_error *error)
{
    int64_t now = clock_wall() / NS_PER_SECOND;
    struct notify notify = {archive, *options, .now = now, .until = now - SETTLING_TIME,
                            .error = error};
    int result = prepare(&notify);
    if (notify.state.n_doubtful)
        messages_warn(options->messages, "the last run was stopped while it sent a mail, which may "
                                         "not have gone, and is not sent again");
    if (!result)
        result = notify_warnings(&notify);
    if (!result)
        result = do_round(&notify);
    state_close(&notify.state);
    mail_config_free(&notify.config);
    return result < 0 ? result : notify.n_failures;
}
