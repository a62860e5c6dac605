#include "mail/config.h"

#include "base/calendar.h"
#include "base/config_file.h"
#include "base/text.h"
#include "mail/message.h"
#include "serve/config.h"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
    LONGEST_WAIT = 15 * 60 /* scripts/slurm-mail gives up a little later */
};

static int read_address(void *field, char *value, struct js_error *error)
{
    return !*value || address_is_plain(value)
               ? setting_read_text(field, value, error)
               : error_set(error, EINVAL, "'%s' is not a plain address, such as hpc@example.org",
                           value);
}

static int read_domain(void *field, char *value, struct js_error *error)
{
    return !*value || (address_is_plain(value) && !strchr(value, '@'))
               ? setting_read_text(field, value, error)
               : error_set(error, EINVAL, "'%s' is not a domain, such as example.org", value);
}

/* Without its unit, `cool_down = 7` would mail users every time. */
static int read_duration(void *field, char *value, struct js_error *error)
{
    uint64_t bare;
    return !(text_to_u64(value, &bare) && bare) && calendar_parse_duration(value, field) &&
                   *(int64_t *)field <= (int64_t)MAIL_LONGEST_DAYS * DAY
               ? 0
               : error_set(error, EINVAL, "'%s' is not a time with its unit, of at most %dd", value,
                           MAIL_LONGEST_DAYS);
}

static int read_number(void *field, char *value, struct js_error *error)
{
    return text_to_double(value, field) && *(double *)field >= 0
               ? 0
               : error_set(error, EINVAL, "'%s' is not a number of 0 or more", value);
}

#define KEY(name, read)                                 \
    {                                                   \
#name, offsetof(struct mail_config, name), read \
    }

static const struct setting keys[] = {
    KEY(sendmail, setting_read_text),
    KEY(state, setting_read_text),
    KEY(from, read_address),
    KEY(domain, read_domain),
    KEY(wait, read_duration),
    KEY(max_waiting, read_number),
    KEY(digests, setting_read_switch),
    KEY(period, read_duration),
    KEY(cool_down, read_duration),
    KEY(digest_jobs, read_number),
    KEY(min_core_hours, read_number),
    KEY(min_gpu_hours, read_number),
    KEY(warn_rules, setting_read_names),
    KEY(warn_after, read_duration),
    KEY(warning_cool_down, read_duration),
    KEY(coordinators, setting_read_switch),
    KEY(exempt_users, setting_read_names),
    KEY(exempt_accounts, setting_read_names),
    KEY(exempt_partitions, setting_read_names),
    {0},
};

static int take_setting(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct mail_config *config = context;
    if (!text_equal(entry->section, "mail"))
        return text_alike(entry->section, "mail")
                   ? error_set(error, EINVAL, "the section is spelt [mail]")
                   : 0;
    config->has_warn_rules |= text_equal(entry->name, "warn_rules");
    return setting_take(keys, config, &config->memory, entry, error);
}

int mail_config_read(struct mail_config *config, const char *file, struct js_error *error)
{
    *config = (struct mail_config){.sendmail = "/usr/sbin/sendmail",
                                   .state = "/var/lib/jobstats-notify",
                                   .wait = 300,
                                   .max_waiting = 64,
                                   .digests = true,
                                   .period = (int64_t)7 * DAY,
                                   .cool_down = (int64_t)7 * DAY,
                                   .digest_jobs = 5,
                                   .min_core_hours = 1000,
                                   .min_gpu_hours = 24,
                                   .warn_after = HOUR,
                                   .warning_cool_down = (int64_t)6 * HOUR,
                                   .coordinators = true};
    char rules[] = "idle_gpu stalled spinning";
    int result = config_file_read(file, take_setting, config, error);
    if (result >= 0 && (config->wait > LONGEST_WAIT || config->digest_jobs < 1))
        return error_set(error, EINVAL,
                         "%s: in [mail], wait must be at most 15m, and digest_jobs at least 1",
                         config_file_path(file));
    if (result >= 0 && !config->has_warn_rules)
        result = setting_read_names(&config->warn_rules, rules, error);
    return result < 0 ? result : 0;
}

void mail_config_free(struct mail_config *config)
{
    names_free(&config->warn_rules);
    names_free(&config->exempt_users);
    names_free(&config->exempt_accounts);
    names_free(&config->exempt_partitions);
    arena_free(&config->memory);
}
