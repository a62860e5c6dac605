#include "probes/stacks/stacks.h"

#include <stdlib.h>
#include <string.h>

static ssize_t add_frame(struct stacks *stacks, const char *name, size_t length)
{
    char plain[STACKS_MAX_NAME + 1];
    if (length > STACKS_MAX_NAME)
        length = STACKS_MAX_NAME;
    memcpy(plain, name, length);
    plain[length] = '\0';
    for (char *c = plain; (c = strpbrk(c, ";\r\n"));)
        *c = *c == ';' ? ':' : ' ';
    return names_add(&stacks->frames, length ? plain : "[unknown]");
}

/* Moves *at to its child of this name, which is made if it is new. */
static int descend(struct stacks *stacks, uint32_t *at, const char *name, size_t length,
                   struct js_error *error)
{
    ssize_t frame = add_frame(stacks, name, length);
    if (frame < 0 || !ARRAY_RESERVE(stacks->nodes, stacks->nodes.count + 2))
        return error_no_memory(error);
    stacks->nodes.count += !stacks->nodes.count; /* the root */
    struct stack_node *nodes = stacks->nodes.items;
    struct stack_node child = {
        .parent = *at, .frame = (uint32_t)frame, .depth = nodes[*at].depth + 1};
    uint64_t hash = (uint64_t)child.parent << 32 | child.frame;
    size_t step = 0;
    for (uint32_t known; (known = hash_table_next(&stacks->children, hash, &step));) {
        if (nodes[known].parent == child.parent && nodes[known].frame == child.frame) {
            *at = known;
            return 0;
        }
    }
    if (child.depth > STACKS_MAX_DEPTH)
        return error_set(error, E2BIG, "a stack is over %d frames deep", STACKS_MAX_DEPTH);
    if (stacks->nodes.count >= STACKS_MAX_NODES)
        return error_set(error, E2BIG, "the stacks have over %d call paths", STACKS_MAX_NODES);
    if (!hash_table_add(&stacks->children, hash, stacks->nodes.count))
        return error_no_memory(error);
    *at = (uint32_t)stacks->nodes.count++;
    nodes[*at] = child;
    return 0;
}

static int add_count(struct stacks *stacks, uint32_t at, uint64_t count, struct js_error *error)
{
    if (count > UINT64_MAX - stacks->total)
        return error_set(error, E2BIG, "the counts add up to more than 64 bits hold");
    struct stack_node *nodes = stacks->nodes.items;
    for (nodes[at].self += count; at; at = nodes[at].parent)
        nodes[at].total += count;
    nodes[0].total = stacks->total += count;
    return 0;
}

int stacks_add(struct stacks *stacks, const char *const *frames, size_t n_frames, uint64_t count,
               struct js_error *error)
{
    uint32_t at = 0;
    int result = n_frames ? 0 : descend(stacks, &at, "", 0, error);
    for (size_t i = 0; i < n_frames && !result; i++)
        result = descend(stacks, &at, frames[i], strlen(frames[i]), error);
    return result ? result : add_count(stacks, at, count, error);
}

int stacks_add_folded(struct stacks *stacks, const char *folded, size_t length, uint64_t count,
                      struct js_error *error)
{
    uint32_t at = 0;
    for (const char *end = folded + length;;) {
        const char *mark = memchr(folded, ';', (size_t)(end - folded));
        int result = descend(stacks, &at, folded, (size_t)((mark ? mark : end) - folded), error);
        if (result || !mark)
            return result ? result : add_count(stacks, at, count, error);
        folded = mark + 1;
    }
}

int stacks_merge(struct stacks *stacks, const struct stacks *from, const char *under,
                 uint32_t *places, struct js_error *error)
{
    if (!from->nodes.count)
        return 0;
    uint32_t *place = places ? places : malloc(from->nodes.count * sizeof *place);
    if (!place)
        return error_no_memory(error);
    place[0] = 0;
    int result = under ? descend(stacks, place, under, strlen(under), error) : 0;
    for (size_t i = 1; i < from->nodes.count && !result; i++) {
        const char *name = stacks_name(from, i);
        place[i] = place[from->nodes.items[i].parent];
        result = descend(stacks, &place[i], name, strlen(name), error);
        if (!result && from->nodes.items[i].self)
            result = add_count(stacks, place[i], from->nodes.items[i].self, error);
    }
    if (!places)
        free(place);
    return result;
}

void stacks_free(struct stacks *stacks)
{
    names_free(&stacks->frames);
    free(stacks->nodes.items);
    hash_table_free(&stacks->children);
    *stacks = (struct stacks){0};
}
