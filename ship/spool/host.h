/* One host's folder in the spool: its records, and how far each has got. */
#ifndef SHIP_SPOOL_HOST_H
#define SHIP_SPOOL_HOST_H

#include "base/names.h"
#include "ship/spool/folder.h"
#include "ship/spool/state.h"

struct record {
    uint64_t start, size, modified; /* as in struct progress */
    bool packed;
    bool growing; /* the daemon may still append to it */
    struct progress *progress;
};

struct host {
    const char *name;
    struct folder folder;
    struct ship_state state;
    struct js_error state_error;  /* why the state was lost; its code is 0 if it was not */
    ARRAY(struct record) records; /* oldest first; of one START, the live file first */
    bool has_namesakes;           /* START-N.jsp, which are not among them */
};

/* The names of the spool's folders. */
int host_names(const struct folder *spool, struct names *names, struct js_error *error);

/* Loads the state, and forgets what it says of any destination but this one, unless that is "".
 * Nothing is written. Close it after any result. */
int host_open(struct host *host, const struct folder *spool, const char *name,
              const char *destination, struct js_error *error);
void host_close(struct host *host);

/* Looks at the folder again. No record is found `growing` by its lock: see host_is_written. */
int host_list(struct host *host, struct js_error *error);

/* Whether a daemon has the file open. Asking can make one that is just starting pass it over. */
bool host_is_written(const struct host *host, const struct record *record);

/* Whether its START has both a live and a packed file. Packing settles that. */
bool host_has_both_forms(const struct host *host, const struct record *record);

int host_save(const struct host *host, struct js_error *error);

/* Makes the receipts, by which the daemon knows what it may delete, agree with the state. */
void host_update_receipts(const struct host *host);

bool record_is_confirmed(const struct record *record);
void record_describe(struct record *record, const struct stat *status);

static inline struct spool_name record_name(const struct record *record)
{
    return spool_record_name(record->start, record->packed);
}

#endif
