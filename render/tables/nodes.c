#include "render/tables/nodes.h"

#include <math.h>
#include <string.h>

#include "render/format/screen.h"
#include "render/format/spell.h"

#define STRAY_LOAD 0.9 /* CPUs: more than a node's own services use */

enum {
    LONGEST_ID = 256,
    MOST_JOBS_SHOWN = 3
};

const char *node_state(const struct js_node *node)
{
    return node->silent ? "silent" : node->slow ? "slow" : node->n_jobs ? "busy" : "idle";
}

static struct cell optional_time(int64_t time)
{
    return time ? cell_time(time) : cell_text(NULL);
}

/* The figures are kept in single precision. */
static double rounded(double figure)
{
    return round(figure * 1e4) / 1e4;
}

static void write_ids(struct json *json, const char *list)
{
    json_open(json, "jobs", '[');
    while (*list) {
        char id[LONGEST_ID];
        size_t length = strcspn(list, ",");
        snprintf(id, sizeof id, "%.*s", (int)length, list);
        json_text(json, NULL, id);
        list += length + (list[length] == ',');
    }
    json_close(json, ']');
}

void nodes_json_node(struct json *json, const struct js_node *node)
{
    struct cell last_sample = optional_time(node->last_sample),
                slow_since = optional_time(node->slow_since);
    json_text(json, "host", node->host);
    json_text(json, "cluster", node->cluster);
    json_text(json, "state", node_state(node));
    cell_write_json(json, "last_sample", &last_sample);
    json_time(json, "as_of", node->as_of);
    json_bool(json, "silent", node->silent);
    json_bool(json, "slow", node->slow);
    cell_write_json(json, "slow_since", &slow_since);
    write_ids(json, node->jobs);
    json_text(json, "cpu_model", node->cpu_model);
    json_number(json, "cpus", node->cpus);
    json_number(json, "allocated_cpus", rounded(node->allocated_cpus));
    json_number(json, "load", rounded(node->load));
    json_number(json, "cpu_usage", rounded(node->cpu_usage));
    json_number(json, "memory_used", node->memory_used);
    json_number(json, "gpu_usage", rounded(node->gpu_usage));
    json_open(json, "evidence", '[');
    const struct js_node_evidence *evidence;
    for (size_t i = 0; (evidence = js_node_evidence(node, i)); i++) {
        json_open(json, NULL, '{');
        json_text(json, "measure", evidence->measure);
        json_number(json, "ratio", rounded(evidence->ratio));
        json_count(json, "runs", evidence->n_runs);
        json_count(json, "worse", evidence->n_worse);
        json_count(json, "users", evidence->n_users);
        json_time(json, "since", evidence->since);
        write_ids(json, evidence->jobs);
        json_text(json, "message", evidence->message);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_table(const struct overview *overview, const struct js_nodes *nodes)
{
    static const char *const columns[] = {
        "host",        "state",       "cpus",       "allocated_cpus", "load", "cpu_usage",
        "memory_used", "last_sample", "slow_since", "jobs",           NULL};
    struct table table = table_start(overview->out, overview->format, columns);
    const struct js_node *node;
    for (size_t i = 0; (node = js_nodes_node(nodes, i)); i++) {
        struct spelt spelt;
        bool is_cut = overview->format == FORMAT_TEXT && node->n_jobs > MOST_JOBS_SHOWN;
        table_add(&table,
                  (struct cell[]){cell_text(node->host), cell_text(node_state(node)),
                                  cell_number(node->cpus), cell_number(round(node->allocated_cpus)),
                                  cell_number(round(node->load * 10) / 10),
                                  cell_quantity(rounded(node->cpu_usage), "ratio"),
                                  cell_quantity(node->memory_used, "B"),
                                  optional_time(node->last_sample), optional_time(node->slow_since),
                                  cell_text(is_cut         ? spell("(%zu jobs)", node->n_jobs).text
                                            : node->n_jobs ? node->jobs
                                                           : NULL)});
    }
    table_finish(&table);
}

/* It comes last, where it stays in sight after a long table. */
static void write_trouble(FILE *out, const struct js_nodes *nodes)
{
    struct screen screen = screen_start(out);
    const struct js_node *node;
    const struct js_node_evidence *evidence;
    size_t count = 0, n_silent = 0, n_idle = 0, n_slow = 0;
    for (; (node = js_nodes_node(nodes, count)); count++) {
        n_silent += node->silent;
        n_idle += !node->silent && !node->n_jobs;
        n_slow += node->slow;
        if (!node->n_jobs && node->load >= STRAY_LOAD) {
            screen_line(&screen, 0, 2, SIZE_MAX);
            screen_print(&screen, "%s has no job, but its load is %.1f.", node->host, node->load);
        }
        for (size_t i = 0; (evidence = js_node_evidence(node, i)); i++) {
            if (!i) {
                screen_line(&screen, 0, 2, SIZE_MAX);
                screen_tone(&screen, TONE_WARNING);
                screen_print(&screen, "%s has been slow since %s or earlier.", node->host,
                             spell_time(node->slow_since).text);
                screen_tone(&screen, TONE_PLAIN);
            }
            screen_line(&screen, 2, 4, SIZE_MAX);
            screen_print(&screen, "%s See %s.", evidence->message, evidence->jobs);
        }
    }
    screen_line(&screen, 0, 2, SIZE_MAX);
    screen_print(&screen, "%zu node%s: %zu busy, %zu idle and %zu silent. Found to be slow: %zu.",
                 count, plural(count), count - n_silent - n_idle, n_idle, n_silent, n_slow);
    screen_end_line(&screen);
}

void nodes_write(const struct overview *overview, const struct js_nodes *nodes)
{
    if (overview->format != FORMAT_JSON)
        write_table(overview, nodes);
    if (overview->format == FORMAT_TEXT) {
        fputc('\n', overview->out);
        write_trouble(overview->out, nodes);
    }
    for (size_t i = 0; overview->format == FORMAT_JSON && js_nodes_node(nodes, i); i++) {
        struct json json = {.out = overview->out};
        json_open(&json, NULL, '{');
        nodes_json_node(&json, js_nodes_node(nodes, i));
        json_close(&json, '}');
    }
}
