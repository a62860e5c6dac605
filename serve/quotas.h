/* What each user has of the service at the moment, so that none can take it all. */
#ifndef SERVE_QUOTAS_H
#define SERVE_QUOTAS_H

#include "serve/viewer.h"

struct quota {
    char key[272];
    size_t n_connections, n_requests;
    uint64_t unsent;    /* bytes of answers */
    int64_t paid_until; /* each request moves it on by 1 / user_rate */

    /* These two are the queue's, under its lock. */
    size_t n_running;
    uint64_t last_turn;
};

/* A zeroed one is empty. It is for one thread. */
struct quotas {
    ARRAY(struct quota *) list;
};

/* It lasts while it counts a connection or a request. NULL without memory. */
struct quota *quotas_get(struct quotas *quotas, const struct caller *caller);
void quotas_free(struct quotas *quotas);

/* Counts a request, or gives -EAGAIN if the user has had enough for now. */
int quota_admit(struct quota *quota, const struct serve_config *config, struct js_error *error);

/* -EAGAIN if the user has left as much unread as one answer may hold. */
int quota_check_unsent(const struct quota *quota, const struct serve_config *config,
                       struct js_error *error);

#endif
