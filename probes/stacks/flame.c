#include "probes/stacks/flame.h"

#include <stdlib.h>
#include <string.h>

#include "probes/stacks/short_name.h"
#include "render/page/page.h"

/* Of a larger profile the page holds the widest, so that a browser opens it at once. */
enum {
    MOST_FRAMES = 200000
};

struct drawing {
    struct stacks both;
    uint64_t *totals[2], *selves[2]; /* for each node of `both`: now, and before */
    double weights[2];
    uint32_t *order; /* of the nodes that are kept */
    size_t n_kept;
    struct names names;
};

static int add_side(struct drawing *drawing, size_t side, const struct stacks *stacks, size_t room,
                    struct js_error *error)
{
    uint32_t *places = calloc(stacks->nodes.count + 1, sizeof *places);
    drawing->totals[side] = calloc(room, sizeof(uint64_t));
    drawing->selves[side] = calloc(room, sizeof(uint64_t));
    int result = places && drawing->totals[side] && drawing->selves[side]
                     ? stacks_merge(&drawing->both, stacks, NULL, places, error)
                     : error_no_memory(error);
    for (size_t i = 0; i < stacks->nodes.count && !result; i++) {
        drawing->totals[side][places[i]] = stacks->nodes.items[i].total;
        drawing->selves[side][places[i]] = stacks->nodes.items[i].self;
    }
    free(places);
    return result;
}

static double width_of(const struct drawing *drawing, size_t node)
{
    return (double)drawing->totals[0][node] * drawing->weights[0] +
           (double)drawing->totals[1][node] * drawing->weights[1];
}

/* Ties go to the shallower, so that a frame never comes before its parent. */
static int widest_first(const void *left, const void *right, void *context)
{
    const struct drawing *drawing = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = ORDER(width_of(drawing, b), width_of(drawing, a));
    const struct stack_node *nodes = drawing->both.nodes.items;
    return order ? order : ORDER(nodes[a].depth, nodes[b].depth);
}

static bool keep_widest(struct drawing *drawing)
{
    size_t count = drawing->both.nodes.count;
    uint32_t *widest = malloc(count * sizeof *widest);
    bool *kept = calloc(count, sizeof *kept), possible = widest && kept;
    if (possible) {
        memcpy(widest, drawing->order, count * sizeof *widest);
        qsort_r(widest, count, sizeof *widest, widest_first, drawing);
        for (size_t i = 0; i < MOST_FRAMES; i++)
            kept[widest[i]] = true;
        drawing->n_kept = 0;
        for (size_t i = 0; i < count; i++)
            if (kept[drawing->order[i]])
                drawing->order[drawing->n_kept++] = drawing->order[i];
    }
    free(widest);
    free(kept);
    return possible;
}

static int lay_out(struct drawing *drawing, const struct flame_graph *graph, struct js_error *error)
{
    const struct stacks none = {0}, *before = graph->before ? graph->before : &none;
    size_t room = graph->stacks->nodes.count + before->nodes.count + 1;
    int result = add_side(drawing, 0, graph->stacks, room, error);
    if (result || (result = add_side(drawing, 1, before, room, error)))
        return result;
    drawing->n_kept = drawing->both.nodes.count;
    if (!(drawing->order = stacks_order(&drawing->both)) ||
        (drawing->n_kept > MOST_FRAMES && !keep_widest(drawing)))
        return error_no_memory(error);
    for (size_t i = 0; i < drawing->n_kept; i++)
        if (names_add(&drawing->names, stacks_name(&drawing->both, drawing->order[i])) < 0)
            return error_no_memory(error);
    return 0;
}

static void write_texts(struct json *json, const char *key, const char *const *texts, size_t most)
{
    json_open(json, key, '[');
    for (size_t i = 0; texts && i < most && texts[i]; i++)
        json_text(json, NULL, texts[i]);
    json_close(json, ']');
}

static void write_side(struct json *json, const char *key, const struct drawing *drawing,
                       size_t side)
{
    json_open(json, key, '{');
    json_number(json, "weight", drawing->weights[side]);
    for (int self = 0; self < 2; self++) {
        const uint64_t *counts = self ? drawing->selves[side] : drawing->totals[side];
        json_open(json, self ? "self" : "total", '[');
        for (size_t i = 0; i < drawing->n_kept; i++)
            json_count(json, NULL, counts[drawing->order[i]]);
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void write_page(FILE *out, const struct flame_graph *graph, const struct drawing *drawing)
{
    struct json json = page_begin(out, graph->title);
    json_text(&json, "title", graph->title);
    json_text(&json, "unit", graph->unit);
    write_texts(&json, "facts", graph->facts, SIZE_MAX);
    write_texts(&json, "warnings", graph->warnings, SIZE_MAX);
    write_texts(&json, "names", drawing->names.list.items, drawing->names.list.count);
    json_open(&json, "labels", '[');
    for (size_t i = 0; i < drawing->names.list.count; i++) {
        struct short_name brief;
        const char *label = short_name(drawing->names.list.items[i], &brief);
        json_text(&json, NULL, label == brief.text && !graph->full_names ? label : NULL);
    }
    json_close(&json, ']');
    json_count(&json, "left_out", drawing->both.nodes.count - drawing->n_kept);
    json_open(&json, "name", '[');
    for (size_t i = 0; i < drawing->n_kept; i++) {
        const char *name = stacks_name(&drawing->both, drawing->order[i]);
        json_count(&json, NULL, (uint64_t)names_find(&drawing->names, name));
    }
    json_close(&json, ']');
    json_open(&json, "depth", '[');
    for (size_t i = 0; i < drawing->n_kept; i++)
        json_count(&json, NULL, drawing->both.nodes.items[drawing->order[i]].depth);
    json_close(&json, ']');
    write_side(&json, "after", drawing, 0);
    if (graph->before)
        write_side(&json, "before", drawing, 1);
    page_end(&json, PAGE_FLAME);
}

int flame_write(FILE *out, const struct flame_graph *graph, struct js_error *error)
{
    struct drawing drawing = {.weights = {graph->weight > 0 ? graph->weight : 1,
                                          graph->weight_before > 0 ? graph->weight_before : 1}};
    int result = lay_out(&drawing, graph, error);
    if (!result)
        write_page(out, graph, &drawing);
    for (size_t side = 0; side < 2; side++) {
        free(drawing.totals[side]);
        free(drawing.selves[side]);
    }
    free(drawing.order);
    names_free(&drawing.names);
    stacks_free(&drawing.both);
    return result;
}
