/* Time summed by patterns of frame names. A zeroed set is empty. */
#ifndef PROBES_PROFILE_GROUPS_H
#define PROBES_PROFILE_GROUPS_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "probes/stacks/stacks.h"

enum {
    GROUPS_MAX = 64,
    GROUPS_MAX_NAME = 100
};

struct group {
    char name[GROUPS_MAX_NAME + 1];
    pcre2_code *pattern;
    uint64_t self;  /* samples whose innermost frame in any group is in this one */
    uint64_t total; /* samples with any frame in this one */
};

struct groups {
    struct group list[GROUPS_MAX];
    size_t count;
    uint64_t others; /* samples with no frame in any */
};

/* From "NAME=PATTERN". */
int groups_add(struct groups *groups, const char *text, struct js_error *error);

/* A frame that several groups match is in them all, but its own time goes to the first. */
int groups_sum(struct groups *groups, const struct stacks *stacks, struct js_error *error);

void groups_free(struct groups *groups);

#endif
