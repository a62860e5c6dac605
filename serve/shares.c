#include "serve/shares.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

#define BURST (10 * NS_PER_SECOND)

struct share *shares_get(struct shares *shares, const struct caller *caller)
{
    struct share wanted = {0}, *unused = NULL;
    int64_t now = clock_steady();
    if (caller->is_proxy)
        snprintf(wanted.key, sizeof wanted.key, "name %s", caller->name ? caller->name : "");
    else
        snprintf(wanted.key, sizeof wanted.key, "uid %u", (unsigned)caller->uid);
    for (size_t i = 0; i < shares->list.count; i++) {
        struct share *share = shares->list.items[i];
        if (text_equal(share->key, wanted.key))
            return share;
        if (!share->n_connections && !share->n_requests && share->paid_until <= now)
            unused = share;
    }
    if (!unused) {
        if (!ARRAY_RESERVE(shares->list, shares->list.count + 1) ||
            !(unused = malloc(sizeof *unused)))
            return NULL;
        shares->list.items[shares->list.count++] = unused;
    }
    *unused = wanted;
    return unused;
}

void shares_free(struct shares *shares)
{
    for (size_t i = 0; i < shares->list.count; i++)
        free(shares->list.items[i]);
    free(shares->list.items);
}

int share_admit(struct share *share, const struct serve_config *config, struct js_error *error)
{
    int64_t now = clock_steady();
    int64_t paid_until = (share->paid_until > now ? share->paid_until : now) +
                         NS_PER_SECOND / (int64_t)config->user_rate;
    if (share->n_requests >= config->user_requests)
        return error_set(error, EAGAIN, "you have %zu requests open, which is the service's limit",
                         share->n_requests);
    if (share->unsent >= config->max_answer)
        return error_set(error, EAGAIN, "read the service's earlier answers before you ask again");
    if (paid_until > now + BURST)
        return error_set(error, EAGAIN, "the service takes at most %llu of your requests a second",
                         (unsigned long long)config->user_rate);
    share->paid_until = paid_until;
    share->n_requests++;
    return 0;
}
