#include "serve/quotas.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

#define BURST (10 * NS_PER_SECOND)

struct quota *quotas_get(struct quotas *quotas, const struct caller *caller)
{
    struct quota wanted = {0}, *unused = NULL;
    int64_t now = clock_steady();
    if (caller->is_proxy)
        snprintf(wanted.key, sizeof wanted.key, "name %s", caller->name ? caller->name : "");
    else
        snprintf(wanted.key, sizeof wanted.key, "uid %u", (unsigned)caller->uid);
    for (size_t i = 0; i < quotas->list.count; i++) {
        struct quota *quota = quotas->list.items[i];
        if (text_equal(quota->key, wanted.key))
            return quota;
        if (!quota->n_connections && !quota->n_requests && quota->paid_until <= now)
            unused = quota;
    }
    if (!unused) {
        if (!ARRAY_RESERVE(quotas->list, quotas->list.count + 1) ||
            !(unused = malloc(sizeof *unused)))
            return NULL;
        quotas->list.items[quotas->list.count++] = unused;
    }
    *unused = wanted;
    return unused;
}

void quotas_free(struct quotas *quotas)
{
    for (size_t i = 0; i < quotas->list.count; i++)
        free(quotas->list.items[i]);
    free(quotas->list.items);
}

int quota_check_unsent(const struct quota *quota, const struct serve_config *config,
                       struct js_error *error)
{
    return quota->unsent >= config->max_answer
               ? error_set(error, EAGAIN, "read the service's earlier answers before you ask again")
               : 0;
}

int quota_admit(struct quota *quota, const struct serve_config *config, struct js_error *error)
{
    int64_t now = clock_steady();
    int64_t paid_until = (quota->paid_until > now ? quota->paid_until : now) +
                         NS_PER_SECOND / (int64_t)config->user_rate;
    if (quota->n_requests >= config->user_requests)
        return error_set(error, EAGAIN, "you have %zu requests open, which is the service's limit",
                         quota->n_requests);
    if (quota_check_unsent(quota, config, error))
        return -EAGAIN;
    if (paid_until > now + BURST)
        return error_set(error, EAGAIN, "the service takes at most %llu of your requests a second",
                         (unsigned long long)config->user_rate);
    quota->paid_until = paid_until;
    quota->n_requests++;
    return 0;
}
