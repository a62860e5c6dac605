/* Call stacks with counts, kept as a tree so that each name and each shared start is held once.
 * A zeroed table is empty. probes/stacks/flame.h draws one. Functions that fail give -errno. */
#ifndef PROBES_STACKS_STACKS_H
#define PROBES_STACKS_STACKS_H

#include <stdio.h>

#include "base/error.h"
#include "base/hash_table.h"
#include "base/names.h"

enum {
    STACKS_MAX_DEPTH = 4096,
    STACKS_MAX_NAME = 16384, /* bytes of a frame's name */
    STACKS_MAX_NODES = 20000000
};

struct stack_node {
    uint32_t parent; /* a lower index */
    uint32_t frame;  /* an index of frames.list */
    uint32_t depth;
    uint64_t self, total; /* the counts that end here, and that pass through or end here */
};

struct stacks {
    struct names frames;
    ARRAY(struct stack_node) nodes; /* the first is the root, which has no frame */
    uint64_t total;
    struct hash_table children; /* nodes, by parent and frame */
};

/* Adds `count` to a stack of one frame or more, outermost first. Folded text cannot hold every
 * name, so ';' becomes ':', a line break a space, and "" [unknown]; a name past the limit is cut.
 */
int stacks_add(struct stacks *stacks, const char *const *frames, size_t n_frames, uint64_t count,
               struct js_error *error);

/* Adds all of `from`, below one more outermost frame if `under` is not NULL. If `places` is not
 * NULL, it gets the index in `stacks` of each node of `from`, of whose counts only `self` is read.
 */
int stacks_merge(struct stacks *stacks, const struct stacks *from, const char *under,
                 uint32_t *places, struct js_error *error);

void stacks_free(struct stacks *stacks);

static inline const char *stacks_name(const struct stacks *stacks, size_t node)
{
    return node ? stacks->frames.list.items[stacks->nodes.items[node].frame] : "all";
}

/* The indices of all nodes, each before its children and siblings by name. The caller frees them.
 * NULL if memory ran out. */
uint32_t *stacks_order(const struct stacks *stacks);

/* Returns 0 to go on. */
typedef int stack_fn(void *context, const char *const *frames, size_t n_frames, uint64_t count);

/* Calls `take` for each stack that has a count, in that order. 0, -ENOMEM, or what stopped it. */
int stacks_each(const struct stacks *stacks, stack_fn *take, void *context);

struct stack_function {
    const char *name;     /* borrowed from the table */
    uint64_t self, total; /* a recursive call counts once */
};

/* frames.list.count functions, largest `self` first. The caller frees them. NULL without memory. */
struct stack_function *stacks_functions(const struct stacks *stacks);

/* Folded text: a line "main;solve;dot 42" for each stack. The caller checks the stream. */
int stacks_write(FILE *out, const struct stacks *stacks, struct js_error *error);

/* These add to the table. `file` is for messages. */
int stacks_parse(struct stacks *stacks, const char *file, const char *text, struct js_error *error);
int stacks_read(struct stacks *stacks, const char *path, struct js_error *error);

/* Adds one stack that is spelt "main;solve;dot". */
int stacks_add_folded(struct stacks *stacks, const char *folded, size_t length, uint64_t count,
                      struct js_error *error);

#endif
