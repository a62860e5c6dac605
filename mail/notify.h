/* Mail about waste: digests for users, warnings about running jobs, and coordinators' summaries. */
#ifndef MAIL_NOTIFY_H
#define MAIL_NOTIFY_H

#include "base/quantity.h"
#include "mail/config.h"
#include "mail/state.h"
#include "mail/template.h"
#include "render/job/report.h"

struct notify_options {
    const char *config_file; /* or NULL */
    FILE *out;               /* where mails are printed; NULL to send them */
    const char *rehearse_to; /* who gets every mail in its reader's place, or NULL */
    const struct messages *messages;
};

/* Gives the number of failures that it warned of and went on from, or -errno. */
int notify_run(struct js_archive *archive, const struct notify_options *options,
               struct js_error *error);

/* ---- What the kinds of mail share. After -errno from any of these, nothing more is sent. ---- */

struct notify {
    struct js_archive *archive;
    struct notify_options options;
    struct mail_config config;
    struct mail_state state;
    struct mail_template templates[N_MAIL_KINDS];
    int64_t now, until; /* epoch seconds; digests and summaries cover the time up to the second */
    int n_failures;
    struct js_error *error;
};

int notify_warnings(struct notify *notify);
int notify_digests(struct notify *notify);
int notify_coordinators(struct notify *notify);

/* One mail in the making. All that it tells comes from `view`, which is its reader's. */
struct notice {
    enum mail_kind kind;
    const char *user;
    struct js_archive *view;
    int64_t since, until; /* epoch seconds */
    struct screen details;
    bool has_details;
    size_t count; /* of jobs or accounts; with none there is no mail */
    struct waste waste;
    struct names keys; /* for the state */
};

typedef int notice_fn(struct notify *notify, struct notice *notice, const void *context);

/* Unless the user is exempt or was mailed too lately, it calls `write` and delivers the result.
 * `accounts` is as for js_archive_narrow. */
int notify_user(struct notify *notify, enum mail_kind kind, const char *user,
                const char *const *accounts, notice_fn *write, const void *context);

/* Warns of notify->error, and counts it. Gives 0, unless the result leaves no use in going on. */
int notify_pass_over(struct notify *notify, const char *what, const char *name, int result);

bool notify_is_exempt(const struct notify *notify, const struct js_run *run);

/* What is unknown counts as nothing. */
struct waste waste_add(struct waste a, struct waste b);

/* Starts a paragraph of the details, which is cut off after so many lines. */
void notice_paragraph(struct notice *notice, size_t most_lines);

/* A job's first line, and a finding below it. `advice` may be "". */
void notice_job(struct notice *notice, const struct js_run *run, struct waste waste);
void notice_finding(struct notice *notice, const char *message, const char *advice);

struct state_key {
    char text[1024];
};

/* `cluster` may be NULL. */
struct state_key state_key(const char *kind, const char *cluster, const char *name);

struct spelt spell_epoch(int64_t seconds);
struct spelt spell_waste(struct waste waste);

#endif
