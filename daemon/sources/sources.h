/* The table of sources. A source's file includes this, for its own descriptor's declaration. */
#ifndef DAEMON_SOURCES_SOURCES_H
#define DAEMON_SOURCES_SOURCES_H

#include "daemon/source_api/source.h"

#define SOURCE(descriptor) extern const struct source_class descriptor;
#include "daemon/sources/list.h"
#undef SOURCE

enum {
#define SOURCE(descriptor) INDEX_OF_##descriptor,
#include "daemon/sources/list.h"
#undef SOURCE
    N_SOURCES
};

/* It ends with NULL. */
extern const struct source_class *const source_classes[];

/* NULL if there is none. */
const struct source_class *source_class_named(const char *name);

#endif
