/* INI files through inih, with errors that name the file, the line and the key. */
#ifndef BASE_INIFILE_H
#define BASE_INIFILE_H

#include <stdbool.h>

#include "base/error.h"

struct ini_entry {
    const char *file;
    int line;
    const char *section, *name, *value;
    bool opens_section; /* the first entry after a [section] line */
};

/* Returns 0, or -errno with the cause in *error; the caller adds the file, line and key. */
typedef int ini_entry_fn(void *context, const struct ini_entry *entry, struct js_error *error);

/* Lines hold at most 190 characters. A line that ends in a backslash goes on in the next one.
 * Indentation means nothing. A comment starts with # or ;, first in a line or after a space.
 * Double quotes around a whole value are dropped. */
int inifile_parse(const char *file, const char *text, ini_entry_fn *take, void *context,
                  struct js_error *error);

/* /dev/null, or a link to it, is an empty file. */
int inifile_read(const char *path, ini_entry_fn *take, void *context, struct js_error *error);

#endif
