/* What schemas/programs/ says of programs: which only start others, and their applications. */
#ifndef READER_CORE_APPLICATIONS_H
#define READER_CORE_APPLICATIONS_H

#include "base/arena.h"
#include "base/array.h"
#include "jobstats.h"

struct program_pattern {
    const char *pattern;
    const char *application; /* NULL for a launcher */
};

struct applications {
    ARRAY(struct program_pattern) patterns;
    uint64_t launchers_hash; /* summaries rest on the launchers, but not on the applications */
    struct arena memory;
};

/* Fills a zeroed one. Free it even after a failure. */
int applications_load(struct applications *applications, const char *config_dir,
                      struct js_error *error);
void applications_free(struct applications *applications);

bool program_is_launcher(const struct applications *applications, const char *program);

/* A program that has no application is its own. NULL gives NULL. */
const char *program_application(const struct applications *applications, const char *program);

#endif
