/* What types, keys, metrics and rules mean. */
#ifndef RENDER_TABLES_SCHEMA_H
#define RENDER_TABLES_SCHEMA_H

#include "jobstats.h"
#include "render/format/table.h"

/* The keys of a run, or of the archive's catalog if `run` is NULL. A NULL `type` gives all types.
 */
int schema_write_keys(FILE *out, enum format format, const struct js_archive *archive,
                      struct js_run *run, const char *type, struct js_error *error);

/* `only` names one metric, or is NULL. */
void schema_write_metrics(FILE *out, enum format format, const struct js_archive *archive,
                          const char *only);
void schema_write_rules(FILE *out, enum format format, const struct js_archive *archive);

#endif
