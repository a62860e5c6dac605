/* What a summary rests on, in terms that packing, shipping, copying and upgrading do not change. */
#ifndef READER_SUMMARIES_FINGERPRINT_H
#define READER_SUMMARIES_FINGERPRINT_H

#include "reader/core/archive.h"
#include "reader/runs/run_record.h"

/* A digest of the summaries of fixed samples. tests/e2e/test_arithmetic.py fails, and gives the
 * new one, when the code finds something else. */
#define ARITHMETIC_DIGEST UINT64_C(0x5fb70b08b077b3b6)

/* It reads the site's schemas, so make it when they are loaded. */
int rules_fingerprint_new(const char *config_dir, struct rules_fingerprint **fingerprint,
                          struct js_error *error);

/* Of the arithmetic, and of all in the schemas that bears on figures. 0 if memory ran out. */
uint64_t rules_fingerprint(const struct js_archive *archive);

/* Whether a summary with this fingerprint was made by the rules that hold now. */
bool rules_are_current(const struct js_archive *archive, uint64_t fingerprint);

uint64_t samples_fingerprint(const struct run_record *run);

#endif
