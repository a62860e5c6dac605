/* The machine's nodes. */
#ifndef RENDER_TABLES_NODES_H
#define RENDER_TABLES_NODES_H

#include "render/tables/overviews.h"

/* "silent", "slow", "busy" or "idle": the first that is true of it. */
const char *node_state(const struct js_node *node);

/* Writes members of an object that is open. */
void nodes_json_node(struct json *json, const struct js_node *node);

void nodes_write(const struct overview *overview, const struct js_nodes *nodes);

#endif
