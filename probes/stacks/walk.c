#include <stdlib.h>
#include <string.h>

#include "probes/stacks/stacks.h"

static int by_parent_and_name(const void *left, const void *right, void *context)
{
    const struct stacks *stacks = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = ORDER(stacks->nodes.items[a].parent, stacks->nodes.items[b].parent);
    return order ? order : strcmp(stacks_name(stacks, a), stacks_name(stacks, b));
}

uint32_t *stacks_order(const struct stacks *stacks)
{
    const struct stack_node *nodes = stacks->nodes.items;
    size_t count = stacks->nodes.count;
    uint32_t *order = calloc(count + 1, sizeof *order);
    uint32_t *scratch = calloc(3 * count + 1, sizeof *scratch);
    if (!order || !scratch) {
        free(order);
        free(scratch);
        return NULL;
    }
    /* A node's place follows from its parent's, and from the sizes of its earlier siblings. */
    uint32_t *sorted = scratch, *descendants = scratch + count, *last_place = scratch + 2 * count;
    for (size_t i = count; i-- > 1;) {
        sorted[i] = (uint32_t)i;
        descendants[nodes[i].parent] += descendants[i] + 1;
    }
    if (count > 1)
        qsort_r(sorted + 1, count - 1, sizeof *sorted, by_parent_and_name, (void *)stacks);
    for (size_t i = 1; i < count; i++) {
        uint32_t node = sorted[i], parent = nodes[node].parent;
        last_place[node] = last_place[parent] + 1;
        order[last_place[node]] = node;
        last_place[parent] += descendants[node] + 1;
    }
    free(scratch);
    return order;
}

int stacks_each(const struct stacks *stacks, stack_fn *take, void *context)
{
    const char *path[STACKS_MAX_DEPTH];
    uint32_t *order = stacks_order(stacks);
    int result = order ? 0 : -ENOMEM;
    for (size_t i = 1; i < stacks->nodes.count && !result; i++) {
        const struct stack_node *node = &stacks->nodes.items[order[i]];
        path[node->depth - 1] = stacks_name(stacks, order[i]);
        if (node->self)
            result = take(context, path, node->depth, node->self);
    }
    free(order);
    return result;
}

static int largest_first(const void *left, const void *right)
{
    const struct stack_function *a = left, *b = right;
    if (a->self != b->self)
        return ORDER(b->self, a->self);
    return a->total != b->total ? ORDER(b->total, a->total) : strcmp(a->name, b->name);
}

static bool is_recursive(const struct stack_node *nodes, size_t node)
{
    for (uint32_t at = nodes[node].parent; at; at = nodes[at].parent)
        if (nodes[at].frame == nodes[node].frame)
            return true;
    return false;
}

struct stack_function *stacks_functions(const struct stacks *stacks)
{
    const struct stack_node *nodes = stacks->nodes.items;
    struct stack_function *functions = calloc(stacks->frames.list.count + 1, sizeof *functions);
    if (!functions)
        return NULL;
    for (size_t i = 0; i < stacks->frames.list.count; i++)
        functions[i].name = stacks->frames.list.items[i];
    for (size_t i = 1; i < stacks->nodes.count; i++) {
        functions[nodes[i].frame].self += nodes[i].self;
        if (!is_recursive(nodes, i))
            functions[nodes[i].frame].total += nodes[i].total;
    }
    array_sort(functions, stacks->frames.list.count, sizeof *functions, largest_first);
    return functions;
}
