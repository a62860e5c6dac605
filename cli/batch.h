/* Command lines for a shell, and handing them to Slurm. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include <stdint.h>
#include <stdio.h>

/* Writes a space and the word, which a shell will take as it is. */
void batch_quote(FILE *out, const char *word);

/* Runs `arguments`, which start with "sbatch" and hold --parsable, with no shell. 0, or an exit
 * status after a message. */
int batch_submit(const char *const *arguments, uint64_t *job);

#endif
