/* libpfm4, which turns event names into codes. Its tables take 2 MiB, so it is loaded only for as
 * long as that takes. It has global state: one thread at a time gets past libpfm_load. */
#ifndef DAEMON_PERF_LIBPFM_H
#define DAEMON_PERF_LIBPFM_H

#include "daemon/perf/events.h"

/* NULL if it is not installed. The other functions accept that. */
struct libpfm *libpfm_load(void);
void libpfm_unload(struct libpfm *libpfm);

/* The core PMU that it recognises from the CPU's id, or "". The kernel may still have none. */
const char *libpfm_core_pmu(const struct libpfm *libpfm);

/* NULL, or why the name could not be encoded. Text lasts until libpfm_unload. */
const char *libpfm_encode(const struct libpfm *libpfm, const char *name, struct perf_code *code);

#endif
