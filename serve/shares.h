/* What each user has of the service at the moment, so that none can take it all. */
#ifndef SERVE_SHARES_H
#define SERVE_SHARES_H

#include "serve/viewer.h"

struct share {
    char key[272];
    size_t n_connections, n_requests;
    uint64_t unsent;    /* bytes of answers */
    int64_t paid_until; /* each request moves it on by 1 / user_rate */

    /* These two are the queue's, under its lock. */
    size_t n_running;
    uint64_t last_turn;
};

/* A zeroed one is empty. It is for one thread. */
struct shares {
    ARRAY(struct share *) list;
};

/* It lasts while it counts a connection or a request. NULL without memory. */
struct share *shares_get(struct shares *shares, const struct caller *caller);
void shares_free(struct shares *shares);

/* Counts a request, or gives -EAGAIN if the user has had enough for now. */
int share_admit(struct share *share, const struct serve_config *config, struct js_error *error);

#endif
