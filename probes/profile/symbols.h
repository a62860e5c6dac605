/* Functions by address. A zeroed table is empty. Functions that fail give -ENOMEM. */
#ifndef PROBES_PROFILE_SYMBOLS_H
#define PROBES_PROFILE_SYMBOLS_H

#include "base/arena.h"
#include "base/array.h"
#include "probes/profile/libdw.h"

enum {
    SYMBOLS_MAX_COUNT = 8000000,
    SYMBOLS_MAX_NAME = 4096,
    SYMBOLS_MAX_BYTES = 512 << 20,
};

struct symbols {
    ARRAY(struct symbol) list;
    struct arena text;
};

/* From the first that exists of the file's full table, that of `debug_fd` (or -1), and its dynamic
 * and compressed ones. Both descriptors stay the caller's. -E2BIG past a limit. */
int symbols_read_elf(struct symbols *symbols, const struct libdw *dw, int fd, int debug_fd);

/* From the text of /proc/kallsyms. */
int symbols_parse_kernel(struct symbols *symbols, const char *text);

/* From the text of a perf-PID.map. Of two lines for one address, the later holds. */
int symbols_parse_perf_map(struct symbols *symbols, const char *text);

/* The name, without a version or the suffixes of a compiler's clones; NULL if there is none. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);

void symbols_free(struct symbols *symbols);

#endif
