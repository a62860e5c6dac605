/* Puts an archive through the public interface, and aborts if an answer breaks a promise. */
#ifndef TESTS_FUZZ_ASK_H
#define TESTS_FUZZ_ASK_H

#include "jobstats.h"

/* With one thread and no index. `name` and `value` are one more option, or NULL. NULL if it fails.
 */
struct js_archive *ask_open(const char *path, const char *name, const char *value);

/* Lists runs, and reads the first few whole. */
void ask_about_runs(struct js_archive *archive, const char *const *filter);

/* Writes archive/n1/ in the scratch folder, with job 1 in it. */
void ask_write_job(void);

#endif
