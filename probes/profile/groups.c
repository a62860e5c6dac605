#include "probes/profile/groups.h"

#include <stdlib.h>

#include "base/text.h"

int groups_add(struct groups *groups, const char *text, struct js_error *error)
{
    size_t length = strcspn(text, "=");
    if (!length || !text[length] || !text[length + 1])
        return error_set(error, EINVAL, "it must be NAME=PATTERN, such as 'mpi=^P?MPI_'");
    if (length > GROUPS_MAX_NAME)
        return error_set(error, E2BIG, "a name may have at most %d bytes", GROUPS_MAX_NAME);
    if (groups->count == GROUPS_MAX)
        return error_set(error, E2BIG, "there may be at most %d groups", GROUPS_MAX);
    struct group group = {0};
    memcpy(group.name, text, length);
    for (size_t i = 0; i < groups->count; i++)
        if (text_equal(groups->list[i].name, group.name))
            return error_set(error, EINVAL, "the name is taken; join the patterns with |");
    int code;
    PCRE2_SIZE offset;
    PCRE2_UCHAR why[256];
    group.pattern = pcre2_compile((PCRE2_SPTR)text + length + 1, PCRE2_ZERO_TERMINATED, 0, &code,
                                  &offset, NULL);
    if (!group.pattern) {
        pcre2_get_error_message(code, why, sizeof why);
        return error_set(error, EINVAL, "%s, at character %zu of the pattern", (const char *)why,
                         offset + 1);
    }
    groups->list[groups->count++] = group;
    return 0;
}

/* Sets a bit for each group that the name is in. */
static int match(const struct groups *groups, const char *name, pcre2_match_data *scratch,
                 uint64_t *bits, struct js_error *error)
{
    for (size_t i = 0; i < groups->count; i++) {
        int found = pcre2_match(groups->list[i].pattern, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0,
                                0, scratch, NULL);
        if (found < 0 && found != PCRE2_ERROR_NOMATCH)
            return error_set(error, EINVAL, "the pattern of group %s cannot be matched against %s",
                             groups->list[i].name, name);
        *bits |= (uint64_t)(found >= 0) << i;
    }
    return 0;
}

/* The groups of the frames from the root to a node. */
struct reached {
    uint64_t all, innermost;
};

static void sum_nodes(struct groups *groups, const struct stacks *stacks, const uint64_t *of_frames,
                      struct reached *reached)
{
    for (size_t i = 1; i < stacks->nodes.count; i++) {
        const struct stack_node *node = &stacks->nodes.items[i];
        struct reached above = reached[node->parent];
        uint64_t own = of_frames[node->frame];
        reached[i] = (struct reached){above.all | own, own ? own : above.innermost};
        for (uint64_t entered = own & ~above.all; entered; entered &= entered - 1)
            groups->list[__builtin_ctzll(entered)].total += node->total;
        if (reached[i].innermost)
            groups->list[__builtin_ctzll(reached[i].innermost)].self += node->self;
        else
            groups->others += node->self;
    }
}

int groups_sum(struct groups *groups, const struct stacks *stacks, struct js_error *error)
{
    uint64_t *of_frames = calloc(stacks->frames.list.count + 1, sizeof *of_frames);
    struct reached *reached = calloc(stacks->nodes.count + 1, sizeof *reached);
    pcre2_match_data *scratch = pcre2_match_data_create(1, NULL);
    int result = of_frames && reached && scratch ? 0 : error_no_memory(error);
    for (size_t i = 0; !result && i < stacks->frames.list.count; i++)
        result = match(groups, stacks->frames.list.items[i], scratch, &of_frames[i], error);
    if (!result)
        sum_nodes(groups, stacks, of_frames, reached);
    pcre2_match_data_free(scratch);
    free(reached);
    free(of_frames);
    return result;
}

void groups_free(struct groups *groups)
{
    while (groups->count)
        pcre2_code_free(groups->list[--groups->count].pattern);
}
