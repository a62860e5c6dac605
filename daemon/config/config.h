/* jobstats.conf, and the options that override it. See docs/daemon.md. */
#ifndef DAEMON_CONFIG_CONFIG_H
#define DAEMON_CONFIG_CONFIG_H

#include <sys/types.h>

#include "daemon/sources/sources.h"

/* From the command line. */
struct config_options {
    const char *file; /* NULL: $JOBSTATS_CONFIG, else the installed file, which may be missing */
    ARRAY(struct rec_fact) overrides; /* keys of [daemon] */
};

struct source_config {
    bool enabled;
    const char *include, *exclude; /* NULL if not stated */
    ARRAY(struct rec_fact) settings;
};

/* At max_size, once no shipped file is left to delete. */
enum when_full {
    WHEN_FULL_AUTO, /* stop if the spool is shipped, else delete */
    WHEN_FULL_STOP,
    WHEN_FULL_DELETE
};

#define USUAL_MAX_SIZE (1 << 30)

struct spool_limits {
    uint64_t rotate_size;
    uint64_t max_size; /* 0: no cap */
    int64_t min_free;  /* -1: it follows from the size of the file system */
    mode_t mode;       /* of records */
    enum when_full when_full;
    bool is_shipped; /* [ship] names a destination */
};

struct config {
    const char *file; /* NULL if none was read */
    const char *dir;
    const char *spool, *hostname;
    const char *root;    /* "" for the real one; never with a slash at its end */
    const char *cluster; /* "" if not stated */
    bool states_hostname, hostname_is_option;
    bool exclusive;
    int64_t interval;
    struct spool_limits limits;
    struct source_config sources[N_SOURCES];
    struct arena memory;
};

/* Free it even after a failure. */
int config_load(struct config *config, const struct config_options *options,
                struct js_error *error);
void config_free(struct config *config);

/* As config_load, but passes over what is wrong in the file. Good enough to find a daemon by. */
int config_locate(struct config *config, const struct config_options *options,
                  struct js_error *error);

/* Checks only the overrides, so that wrong usage can be told from a bad file. */
int config_check_options(const struct config_options *options, struct js_error *error);

#endif
