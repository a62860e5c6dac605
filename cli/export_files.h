/* The files and folders that `jobstats export` makes. Each function gives 0, or an exit status
 * after a message. */
#ifndef CLI_EXPORT_FILES_H
#define CLI_EXPORT_FILES_H

#include "cli/cli.h"
#include "render/export/export.h"

/* Writes export->run, whole or not at all. A NULL path is standard output. */
int export_to_path(struct export *export, export_fn *write, const char *path);

/* Writes the pickles of the runs that the command line chooses. */
int export_nightly(const struct invocation *invocation, const struct export *export,
                   struct js_archive *archive, const char *folder);

#endif
