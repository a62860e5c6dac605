/* jobstats.conf, which all the programs share. Each takes its own sections from it.
 * `given` is the file that an option names, or NULL. */
#ifndef BASE_CONFIG_FILE_H
#define BASE_CONFIG_FILE_H

#include "base/arena.h"
#include "base/inifile.h"

#define CONFIG_DEFAULT_PATH JS_CONFIG_DIR "/jobstats.conf"

/* `given`, else $JOBSTATS_CONFIG, else the installed file. */
const char *config_file_path(const char *given);

/* 1 if a file was read, or -errno. 0 for /dev/null, and if none is named and none is installed. */
int config_file_read(const char *given, ini_entry_fn *take, void *context, struct js_error *error);

/* The folder whose schemas/ go with the file: its own, or for /dev/null the installed one. NULL
 * without memory. */
const char *config_file_folder(const char *given, struct arena *memory);

/* An environment variable; NULL if it is unset or empty. */
const char *config_variable(const char *name);

/* A section's keys are a table of these, ended by {0}. */
struct config_key {
    const char *name;
    int (*set)(void *context, const char *value, struct js_error *error);
};

/* Calls the key's function. The error for an unknown key names the nearest ones. */
int config_set_key(const char *section, const struct config_key *keys, void *context,
                   const char *name, const char *value, struct js_error *error);

/* Sets *field to a copy of the value. */
int config_set_text(struct arena *memory, const char **field, const char *value,
                    struct js_error *error);

#endif
