/* A set of strings, numbered from 0 in the order they were added. A zeroed one is empty. */
#ifndef BASE_NAMES_H
#define BASE_NAMES_H

#include <stdint.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/hash_table.h"

struct names {
    ARRAY(const char *) list;
    struct hash_table table;
    struct arena text;
};

/* The name's number, or -1 if it is not in the set. */
ssize_t names_find(const struct names *names, const char *name);

/* The name's number, after adding a copy if it is new; -1 if memory ran out. */
ssize_t names_add(struct names *names, const char *name);

void names_free(struct names *names);

/* FNV-1a. */
uint64_t names_hash(const char *name);

#endif
