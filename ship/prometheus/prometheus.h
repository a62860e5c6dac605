/* Figures for dashboards: a file for node_exporter, and a push to VictoriaMetrics. Each keeps its
 * own place, so that one goes on while the other fails. See docs/dashboards.md. */
#ifndef SHIP_PROMETHEUS_PROMETHEUS_H
#define SHIP_PROMETHEUS_PROMETHEUS_H

#include "ship/config.h"
#include "ship/prometheus/families.h"
#include "ship/spool/host.h"

/* Start with its config, and otherwise zeroed. */
struct dashboards {
    const struct ship_config *config;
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
