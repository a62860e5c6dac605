/* Where a file format is written. The caller opens the stream, and checks it when closing it. */
#ifndef RENDER_FORMAT_OUTPUT_H
#define RENDER_FORMAT_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct output {
    FILE *stream;
    const char *name; /* for messages */
    const char *path; /* of the stream's file, if a writer may open it itself; else NULL */
};

/* In any letter case. */
static inline bool path_has_ending(const char *path, const char *ending)
{
    return strlen(path) >= strlen(ending) &&
           strcasecmp(path + strlen(path) - strlen(ending), ending) == 0;
}

#endif
