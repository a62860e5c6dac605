/* The section [serve] of the config file. */
#ifndef SERVE_CONFIG_H
#define SERVE_CONFIG_H

#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/inifile.h"
#include "base/names.h"

struct coordinator {
    const char *user;
    const char *cluster; /* "" for any */
    const char *account;
};

struct coordinators {
    ARRAY(struct coordinator) list;
    struct arena text;
};

struct serve_config {
    const char *socket;
    const char *proxy_socket, *proxy_group; /* or NULL */
    const char *user_header;
    const char *notice; /* for the top of the portal; or NULL */
    struct names staff_users, staff_groups;
    struct coordinators coordinators;
    bool slurm_coordinators, trust_accounting;

    uint64_t workers, timeout, max_rows, max_answer;
    uint64_t user_workers, user_requests, user_rate; /* for each user */
    struct arena memory;
};

/* Fills a zeroed config, which must be freed even after a failure. `file` may be NULL. */
int serve_config_read(struct serve_config *config, const char *file, struct js_error *error);
void serve_config_free(struct serve_config *config);

/* It copies the text. False if memory ran out. */
bool coordinators_add(struct coordinators *coordinators, struct coordinator one);
void coordinators_free(struct coordinators *coordinators);

/* A section's keys are a table of these, ended by {0}. The value lasts as long as `memory`. */
typedef int setting_read_fn(void *field, char *value, struct js_error *error);

struct setting {
    const char *name;
    size_t offset;
    setting_read_fn *read;
};

setting_read_fn setting_read_text, setting_read_names, setting_read_switch;

int setting_take(const struct setting *settings, void *config, struct arena *memory,
                 const struct ini_entry *entry, struct js_error *error);

#endif
