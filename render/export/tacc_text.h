/* One host's values as a TACC Stats file. docs/export.md describes the comment lines that it adds.
 */
#ifndef RENDER_EXPORT_TACC_TEXT_H
#define RENDER_EXPORT_TACC_TEXT_H

#include "render/export/export.h"

/* False if memory ran out. */
bool tacc_text_write(FILE *out, const struct js_run_info *run, const struct export_host *host);

/* HOST/START, which is its place in an archive. 300 bytes are enough. */
void tacc_file_name(const struct export_host *host, char *out, size_t size);

#endif
