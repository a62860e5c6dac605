/* Accounting says the same of one run many times over. A booking is all that it says, once. */
#ifndef READER_RUNS_BOOKINGS_H
#define READER_RUNS_BOOKINGS_H

#include "reader/runs/ledger.h"

struct bookings {
    ARRAY(struct accounting_record) list; /* by id, then time */
};

/* The bookings of these jobs, or of all for NULL. They borrow from the ledger. 0 or -ENOMEM. */
int bookings_find(const struct ledger *ledger, const struct names *jobs, struct bookings *bookings);

#endif
