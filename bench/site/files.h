/* Files of the simulation. Any failure ends the program with a message. */
#ifndef BENCH_SITE_FILES_H
#define BENCH_SITE_FILES_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* Ends the program with errno's message, unless `is_good`. */
static inline void need(bool is_good, const char *what)
{
    if (is_good)
        return;
    perror(what);
    exit(1);
}

/* As fopen, but it makes the folder. NULL only if a file to read does not exist. */
FILE *files_open(const char *mode, const char *format, ...) __attribute__((format(printf, 2, 3)));

void files_read(FILE *file, void *data, size_t size);
void files_write(FILE *file, const void *data, size_t size);
void files_close(FILE *file);

#endif
