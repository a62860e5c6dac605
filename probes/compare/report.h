/* The parts of `jobstats compare`. Those that fail give a message and return an exit status. */
#ifndef PROBES_COMPARE_REPORT_H
#define PROBES_COMPARE_REPORT_H

#include "cli/results.h"

struct compared {
    struct comparison comparison;
    const char *labels[2]; /* of before and after */
    bool of_jobs;
    struct arena arena;
};

/* Fills both sides from the archive. Each argument is a job, or several with commas. */
int compare_load_jobs(const struct invocation *invocation, struct compared *compared);

void compare_warn(const struct compared *compared);
void compare_report(enum format format, const struct compared *compared);

/* The functions that changed most, in text, and the flame graph if --flame-graph asks for it. */
int compare_profiles(const struct invocation *invocation, const struct compared *compared);

/* The same for two files of folded stacks. */
int compare_folded(const struct invocation *invocation);

#endif
