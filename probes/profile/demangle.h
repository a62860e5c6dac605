/* C++ names as people write them, by libstdc++, if that is installed. */
#ifndef PROBES_PROFILE_DEMANGLE_H
#define PROBES_PROFILE_DEMANGLE_H

#include "base/arena.h"

enum {
    DEMANGLE_CPU_SECONDS = 2
};

/* Replaces those of the names that it can with text in `memory`. A short name can spell out to any
 * length, so the work is done in a child process with a limit on its time. 0 or -ENOMEM. */
int demangle_all(const char **names, size_t count, struct arena *memory);

#endif
