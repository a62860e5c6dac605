/* What single cells of accounting mean. Any cell may be NULL. */
#ifndef READER_ACCOUNTING_CELLS_H
#define READER_ACCOUNTING_CELLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DIGITS "0123456789"
#define KIB 1024.0
#define MIB (KIB * KIB)

/* Empty, or a word such as Unknown or UNLIMITED. */
bool cell_is_blank(const char *cell);

/* The length of the Slurm job id at the start (7, 4_1, 7+0, 30_[2-9%1]), or 0. */
size_t cell_job_id_length(const char *cell);

/* Whether this is what follows the job's id in that of a step: .0, .batch, .exte+ */
bool cell_is_step_suffix(const char *suffix);

/* Reads 12, 1.50K or 1993mb at the start, in powers of 1024; a bare number counts `bare_unit`.
 * Returns its end, or NULL. */
const char *cell_scan_size(const char *cell, double bare_unit, double *size);

/* A whole number, perhaps as 2.0, 1,024 or 1.50K. */
bool cell_to_count(const char *cell, double *count);

/* The first word in upper case, with sacct's abbreviations undone. False if it is no word. */
bool cell_to_state(const char *cell, char *state, size_t size);

/* The amount of a resource in "cpu=4,mem=8G,gres/gpu:a100=2", or 0. */
double cell_resource(const char *cell, const char *name);

/* In seconds; a plain count, such as 3,600, is of `bare_unit` seconds. */
bool cell_to_duration(const char *cell, int bare_unit, int64_t *seconds);

/* Whether it is like 1:30, which may be minutes and seconds, or hours and minutes. */
bool cell_is_short_clock(const char *cell);

#endif
