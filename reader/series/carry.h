/* The last readings of counters that are absent where a window ends. However long they stay away,
 * a later window counts on from those. */
#ifndef READER_SERIES_CARRY_H
#define READER_SERIES_CARRY_H

#include "base/lookup.h"
#include "reader/series/table.h"

struct carried_counter {
    uint64_t device, key; /* hashes of their names */
    struct last_reading reading;
};

/* Of one type. A zeroed one is empty. */
struct carry {
    ARRAY(struct carried_counter) list;
    struct lookup places; /* from 1 */
};

/* Its time is 0 if there is none. */
struct last_reading carry_get(const struct carry *carry, const char *device, const char *key);

/* These give false if memory ran out. */
bool carry_set(struct carry *carry, const char *device, const char *key,
               struct last_reading reading);
bool carry_index(struct carry *carry); /* after the list has been filled directly */

/* Notes that a device, or all for "", started again from 0. A counter that is in none of a window's
 * samples would miss that. */
void carry_restart(struct carry *carry, const char *device, int64_t time);
void carry_free(struct carry *carry);

/* A series that was carried has its reading in row 0, though it is older. Gives by how many
 * seconds, and the next row with a value; or 0 if it was not carried, or has no such row. */
double carried_seconds(const struct js_table *table, const struct js_series *series, size_t *next);

#endif
