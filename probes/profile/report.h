/* What `jobstats profile` says of a profile. */
#ifndef PROBES_PROFILE_REPORT_H
#define PROBES_PROFILE_REPORT_H

#include <math.h>

#include "probes/profile/groups.h"
#include "probes/profile/profile.h"
#include "render/format/messages.h"
#include "render/format/table.h"

enum {
    PROFILE_MOST_WARNINGS = 12
};

struct profile_report {
    const struct profile *profile;
    const struct groups *groups;
    const struct messages *messages;
    enum format format;
    size_t most_functions;
    bool full_names; /* in text and pictures too */
    int64_t window;
    char title[256];

    /* Set by profile_report_warn. The list ends with NULL. */
    const char *warnings[PROFILE_MOST_WARNINGS + 1];
    char texts[PROFILE_MOST_WARNINGS][512];
    char hint[512]; /* about code with no symbols, or "" */
};

static inline double seconds_of(const struct profile *profile, uint64_t samples)
{
    return (double)samples * profile->seconds_per_sample;
}

static inline double share_of(const struct profile *profile, uint64_t samples)
{
    return profile->stacks.total ? (double)samples / (double)profile->stacks.total : NAN;
}

/* NULL for a frame that is a program's name, or a mark. */
static inline const char *file_of(const struct profile *profile, const char *frame)
{
    return profile->files.items[names_find(&profile->stacks.frames, frame)];
}

/* Warns of the ways in which the profile falls short, and keeps that for the files. */
void profile_report_warn(struct profile_report *report);

/* Each gives 0 or -errno. */
int profile_write_table(FILE *out, const struct profile_report *report, struct js_error *error);
int profile_write_folded(FILE *out, const struct profile_report *report, struct js_error *error);
int profile_write_flame_graph(FILE *out, const struct profile_report *report,
                              struct js_error *error);

#endif
