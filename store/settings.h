/* [store] in the config file, and the environment. docs/remote.md has the keys. */
#ifndef STORE_SETTINGS_H
#define STORE_SETTINGS_H

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

enum {
    MOST_CONNECTIONS = 64
};

struct store_settings {
    const char *credentials, *ca_file, *endpoint, *region; /* each may be NULL */
    uint64_t timeout, retries, connections, cache_size;
};

/* `config` is as for store_open. */
int store_settings_read(struct store_settings *settings, const char *config, struct arena *memory,
                        struct js_error *error);

#endif
