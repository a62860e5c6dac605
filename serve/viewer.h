/* Who is asking, and what they may see. */
#ifndef SERVE_VIEWER_H
#define SERVE_VIEWER_H

#include <pthread.h>
#include <sys/types.h>

#include "serve/config.h"

enum role {
    ROLE_USER,
    ROLE_COORDINATOR,
    ROLE_STAFF
};

/* What a connection proves. */
struct caller {
    uid_t uid;        /* from the kernel */
    bool is_proxy;    /* it came to the proxy's socket, so only the name counts */
    const char *name; /* from the proxy's header, or NULL */
};

struct viewer {
    const char *user;
    enum role role;
    const char *const *accounts; /* a cluster ("" for any) and an account in turn, then NULL */
};

/* Slurm's coordinators, which all threads share. Start with {PTHREAD_MUTEX_INITIALIZER}. */
struct slurm_roles {
    pthread_mutex_t lock;
    int64_t expires;
    bool is_asking;
    struct coordinators coordinators;
};

/* Asks Slurm, unless its last answer is recent. After a failure it has no coordinators. */
int slurm_roles_refresh(struct slurm_roles *roles, struct js_error *error);

/* Those that the user coordinates, as a viewer has them. NULL if memory ran out. */
const char *const *viewer_accounts(const struct serve_config *config, struct slurm_roles *roles,
                                   const char *user, struct arena *memory);

/* -ENOKEY for a caller who has no name. */
int viewer_find(const struct serve_config *config, struct slurm_roles *roles,
                const struct caller *caller, struct arena *memory, struct viewer *viewer,
                struct js_error *error);

const char *role_name(enum role role);

#endif
