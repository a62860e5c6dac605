/* What the daemon and the shipper agree on in a spool. See docs/formats.md.
 *
 * Whoever appends to a live file holds an exclusive flock on it, and checks after taking the lock
 * that the file still has its name. The shipper holds a shared one from before it reads a finished
 * file until it has removed it. So nothing is ever appended to a file that has been packed. */
#ifndef RECORD_SPOOL_NAMES_H
#define RECORD_SPOOL_NAMES_H

#include <stdbool.h>
#include <stdint.h>

/* In the spool's top folder. It is made when a job has ended; the shipper removes it, then ships.
 */
#define SPOOL_SHIP_NOW ".ship-now"

struct spool_name {
    char text[48];
};

/* START.jsl or START.jsp. */
struct spool_name spool_record_name(uint64_t start, bool packed);

/* An empty file that exists for as long as the record is known to be whole in the archive. */
struct spool_name spool_receipt_name(uint64_t start, bool packed);

/* False for any name that those do not give. */
bool spool_parse_name(const char *name, uint64_t *start, bool *packed);
bool spool_parse_receipt_name(const char *name, uint64_t *start, bool *packed);

/* START-N.jsp: a further packed file of one START. */
bool spool_parse_namesake(const char *name, uint64_t *start);

#endif
