/* What fuzz targets share. A failure of these aborts. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A folder of this process's own, which goes at exit. */
const char *fuzz_folder(void);

/* Empties it. */
void fuzz_clear(void);

/* The path of a name in it. The last four results stay valid. */
const char *fuzz_path(const char *name);

/* Writes a file there, with the folders that lead to it, and gives its path. */
const char *fuzz_write(const char *name, const void *data, size_t size);

/* Writes several: each follows a line "@@ NAME". A name that is not plain is passed over. */
void fuzz_write_bundle(const char *under, const uint8_t *data, size_t size);

/* A copy with a zero byte after it, for the caller to free. */
char *fuzz_copy(const uint8_t *data, size_t size);

#endif
