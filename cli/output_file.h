/* An output file that appears whole or not at all, even if a signal ends the program. */
#ifndef CLI_OUTPUT_FILE_H
#define CLI_OUTPUT_FILE_H

#include "base/atomic_file.h"
#include "render/format/output.h"

enum {
    OUTPUT_MAX_OPEN = 16
};

struct output_file {
    struct output output;
    char *target;              /* its name, through symbolic links */
    struct atomic_file atomic; /* it has no draft for a pipe or a device */
};

/* A path of "-" or NULL is standard output. 0, or an exit status after a message. */
int output_file_open(struct output_file *file, const char *path);

/* If `status` is 0, puts the file in its place; otherwise discards it, and leaves what was there.
 * Returns `status`, or a failure after a message if writing failed. */
int output_file_close(struct output_file *file, int status);

/* The same for several, none of which appears unless all were written. Zeroed ones are skipped. */
int output_files_close(struct output_file *files, size_t count, int status);

/* Removes a temporary folder with all that is in it. */
void output_remove_folder(const char *path);

#endif
