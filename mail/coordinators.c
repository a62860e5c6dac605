/* What a coordinator's accounts used and wasted, by user. */
#include "base/text.h"
#include "mail/notify.h"
#include "serve/viewer.h"

enum {
    MOST_USERS = 20, /* of an account */
    NAME_WIDTH = 20
};

static void write_row(struct screen *screen, const char *name, const struct js_usage_row *row)
{
    screen_line(screen, 2, 2, 1);
    screen_print(screen, "%s", name);
    screen_tab(screen, 2 + NAME_WIDTH);
    screen_print(screen, "%8zu %12.0f ", row->n_runs, row->core_hours);
    if (row->measured_core_hours > 0)
        screen_print(screen, "%10.0f %11.0f %10.0f", row->wasted_core_hours, row->gpu_hours,
                     row->wasted_gpu_hours);
    else
        screen_print(screen, "%10s %11.0f %10s", "-", row->gpu_hours, "-");
}

static int write_account(struct notify *notify, struct notice *notice, const char *account)
{
    struct spelt since = spell_epoch(notice->since), until = spell_epoch(notice->until);
    const char *const filter[] = {"since", since.text, "until", until.text, "account",
                                  account, "clip",     "yes",   "sort",     "-wasted_core_hours",
                                  NULL};
    struct screen *screen = &notice->details;
    struct js_usage *usage = NULL;
    const struct js_usage_row *row;
    int result = js_archive_usage(notice->view, filter, "user", &usage, notify->error);
    if (result >= 0 && js_usage_row(usage, 0)) {
        notice->count++;
        notice_paragraph(notice, 1);
        screen_print(screen, "Account %s", account);
        screen_line(screen, 2, 2, 1);
        screen_print(screen, "%-*s%8s %12s %10s %11s %10s", NAME_WIDTH, "user", "jobs",
                     "core-hours", "wasted", "GPU-hours", "wasted");
        for (size_t i = 0; i < MOST_USERS && (row = js_usage_row(usage, i)); i++)
            write_row(screen, row->name ? row->name : "(unknown)", row);
        row = js_usage_total(usage);
        write_row(screen, "(all users)", row);
        notice->waste =
            waste_add(notice->waste, (struct waste){row->wasted_core_hours, row->wasted_gpu_hours});
    }
    js_usage_free(usage);
    return result < 0 ? result : 0;
}

/* An account may be theirs on several clusters. */
static int write_summary(struct notify *notify, struct notice *notice, const void *context)
{
    const char *const *accounts = context;
    int result = 0;
    for (size_t i = 1; !result && accounts[i - 1]; i += 2) {
        size_t first = 1;
        while (!text_equal(accounts[first], accounts[i]))
            first += 2;
        if (first == i && names_find(&notify->config.exempt_accounts, accounts[i]) < 0)
            result = write_account(notify, notice, accounts[i]);
    }
    return result;
}

static bool add_users(const struct coordinators *coordinators, struct names *users)
{
    for (size_t i = 0; i < coordinators->list.count; i++)
        if (names_add(users, coordinators->list.items[i].user) < 0)
            return false;
    return true;
}

int notify_coordinators(struct notify *notify)
{
    struct serve_config config = {0};
    struct slurm_roles roles = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct names users = {0};
    int result = serve_config_read(&config, notify->options.config_file, notify->error);
    if (!result && config.slurm_coordinators)
        result = notify_pass_over(notify, "no coordinators came from", "Slurm",
                                  slurm_roles_refresh(&roles, notify->error));
    if (!result &&
        !(add_users(&config.coordinators, &users) && add_users(&roles.coordinators, &users)))
        result = error_no_memory(notify->error);
    for (size_t i = 0; !result && i < users.list.count; i++) {
        const char *user = users.list.items[i];
        const char *const *accounts = viewer_accounts(&config, &roles, user, &config.memory);
        result = accounts ? notify_user(notify, MAIL_COORDINATOR, user, accounts, write_summary,
                                        accounts)
                          : error_no_memory(notify->error);
    }
    names_free(&users);
    coordinators_free(&roles.coordinators);
    serve_config_free(&config);
    return result;
}
