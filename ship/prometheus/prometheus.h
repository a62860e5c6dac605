/* Figures for dashboards: a file for node_exporter, and a push to VictoriaMetrics. Each keeps its
 * own place, so that one goes on while the other fails. See docs/dashboards.md. */
#ifndef SHIP_PROMETHEUS_PROMETHEUS_H
#define SHIP_PROMETHEUS_PROMETHEUS_H

#include "ship/prometheus/families.h"
#include "ship/spool/host.h"

/* Start with the first three members, and otherwise zeroed. */
struct dashboards {
    const char *config_file;     /* as for config_file_path */
    const char *textfile, *push; /* of [prometheus]; "" for none */
    struct families families;
    bool loaded;
    struct store *database;
    bool unreachable; /* so it is not tried again in this run */
    size_t n_pushed;
};

/* Each does nothing unless [prometheus] asks for it. */
int dashboards_write_textfile(struct dashboards *dashboards, const struct host *host,
                              struct js_error *error);
int dashboards_push(struct dashboards *dashboards, const struct host *host, struct js_error *error);

void dashboards_close(struct dashboards *dashboards);

#endif
