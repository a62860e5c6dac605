/* One host's values as a TACC Stats file. docs/export.md describes the comment lines that it adds.
 */
#ifndef CLI_TACC_TEXT_H
#define CLI_TACC_TEXT_H

#include "cli/export.h"

/* False if memory ran out. */
bool tacc_text_write(FILE *out, const struct js_run_info *run, const struct export_host *host);

#endif
