/* Keeps a kind of work to a rate, after a burst. Each piece of work buys a time of rest, and a
 * load is the rest that is still owed. Times are steady, and a zeroed struct owes nothing. */
#ifndef DAEMON_COMMON_LOAD_H
#define DAEMON_COMMON_LOAD_H

#include <stddef.h>
#include <stdint.h>

struct load {
    int64_t busy_until;
};

static inline int64_t load_owed(const struct load *load, int64_t now)
{
    return load->busy_until > now ? load->busy_until - now : 0;
}

static inline void load_add(struct load *load, int64_t now, int64_t rest)
{
    load->busy_until = now + load_owed(load, now) + rest;
}

/* The loads of the users who owe most. */
struct user_loads {
    struct user_load {
        uint64_t user;
        struct load load;
    } items[64];
};

/* A new user takes the place of the one who owes least. */
struct load *user_load(struct user_loads *loads, uint64_t user);

#endif
