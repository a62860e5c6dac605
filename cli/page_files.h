/* The files that `jobstats report` makes. Each function gives 0, or an exit status after a message.
 */
#ifndef CLI_PAGE_FILES_H
#define CLI_PAGE_FILES_H

#include "cli/cli.h"
#include "render/page/page.h"

/* The page of the one job that is named. */
int page_files_write_job(const struct invocation *invocation, struct js_archive *archive,
                         const struct job_page_options *options);

/* A folder with a page for each job that is named or chosen, and a table of them. */
int page_files_write_site(const struct invocation *invocation, struct js_archive *archive,
                          const struct job_page_options *options);

#endif
