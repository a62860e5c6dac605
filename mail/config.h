/* The section [mail] of the config file. */
#ifndef MAIL_CONFIG_H
#define MAIL_CONFIG_H

#include "base/error.h"
#include "base/names.h"

struct mail_config {
    const char *sendmail, *state;
    const char *from, *domain;                                      /* or NULL */
    int64_t wait, period, cool_down, warn_after, warning_cool_down; /* seconds */
    double max_waiting, digest_jobs, min_core_hours, min_gpu_hours;
    struct names warn_rules, exempt_users, exempt_accounts, exempt_partitions;
    bool has_warn_rules, digests, coordinators;
    struct arena memory;
};

enum {
    MAIL_LONGEST_DAYS = 90 /* of any setting */
};

/* Fills a config, which must be freed even after a failure. `file` may be NULL. */
int mail_config_read(struct mail_config *config, const char *file, struct js_error *error);
void mail_config_free(struct mail_config *config);

#endif
