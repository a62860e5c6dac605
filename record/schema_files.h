/* The files of schemas/, built into the programs, and those that a site adds to them. */
#ifndef RECORD_SCHEMA_FILES_H
#define RECORD_SCHEMA_FILES_H

#include "base/inifile.h"

struct schema_file {
    const char *path, *text;
};

/* Generated. It ends with a NULL path. */
extern const struct schema_file schema_builtin_files[];

/* Passes on every entry of the built-in schemas/GROUP/NAME.ini, then of
 * CONFIG_DIR/schemas/GROUP/NAME.ini in name order. `config_dir` may be NULL or missing. */
int schema_files_read(const char *group, const char *config_dir, ini_entry_fn *take, void *context,
                      struct js_error *error);

/* The same without the built-in ones. */
int schema_site_files_read(const char *group, const char *config_dir, ini_entry_fn *take,
                           void *context, struct js_error *error);

/* For the section "KIND NAME", NAME; NULL if the entry's section is of another kind. */
const char *schema_section_name(const struct ini_entry *entry, const char *kind);

#endif
