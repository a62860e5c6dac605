/* Sums, nodes and comparisons from the service. */
#include <stdlib.h>

#include "reader/api/nodes.h"
#include "reader/api/service.h"
#include "reader/api/usage.h"
#include "reader/runs/run.h"

int service_usage(struct js_archive *archive, const char *const *filter, const char *by,
                  struct js_usage **usage, struct js_error *error)
{
    struct js_usage *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    struct service_query query = {0};
    struct wire_reader in;
    service_add(&query, "by", by);
    int result = service_ask_for(archive, "usage", query, filter, &made->problems.text, &in, error);
    if (!result) {
        wire_get_struct(&in, &js_usage_info_shape, &made->info);
        wire_get_struct(&in, &js_usage_row_shape, &made->total);
        WIRE_GET_EACH (&in, sum, made->sums)
            wire_get_struct(&in, &js_usage_row_shape, &sum->row);
        wire_get_problems(&in, &made->problems);
        result = service_done(&in, error);
    }
    if (result < 0)
        js_usage_free(made);
    else
        *usage = made;
    return result;
}

static void get_nodes(struct wire_reader *in, struct js_nodes *nodes)
{
    WIRE_GET_EACH (in, node, nodes->list) {
        wire_get_struct(in, &js_node_shape, &node->public);
        node->n_slow = codec_count(&in->codec, 0);
        struct slow_node *slow = wire_room(in, &node->n_slow, sizeof *slow);
        for (size_t i = 0; i < node->n_slow; i++)
            wire_get_struct(in, &js_node_evidence_shape, &slow[i].evidence);
        node->slow = slow;
    }
    wire_get_problems(in, &nodes->problems);
}

int service_nodes(struct js_archive *archive, const char *const *options, struct js_nodes **nodes,
                  struct js_error *error)
{
    struct js_nodes *made = calloc(1, sizeof *made);
    struct wire_reader in;
    int result = made ? service_ask_for(archive, "nodes", (struct service_query){0}, options,
                                        &made->problems.text, &in, error)
                      : error_no_memory(error);
    if (!result) {
        get_nodes(&in, made);
        result = service_done(&in, error);
    }
    if (result < 0)
        js_nodes_free(made);
    else
        *nodes = made;
    return result;
}

int service_compare(struct js_run *run, struct js_comparison **comparison, struct js_error *error)
{
    struct js_comparison *made = calloc(1, sizeof *made);
    struct wire_reader in;
    int result = made ? service_ask_for(run->archive, "compare", service_query_of(run), NULL,
                                        &made->text, &in, error)
                      : error_no_memory(error);
    if (!result) {
        wire_get_struct(&in, &js_comparison_info_shape, &made->info);
        WIRE_GET_ITEMS(&in, js_difference, made->differences);
        result = service_done(&in, error);
    }
    if (result < 0)
        js_comparison_free(made);
    else
        *comparison = made;
    return result;
}
