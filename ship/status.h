/* Whether shipping is behind, from the spool alone. Nothing is changed, and no server is asked. */
#ifndef SHIP_STATUS_H
#define SHIP_STATUS_H

#include "ship/config.h"

enum status_form {
    STATUS_TEXT,
    STATUS_JSON,  /* an object a line, a host each */
    STATUS_DOCTOR /* the lines of daemon/doctor/doctor.h */
};

/* Returns the exit status: 1 if shipping is behind. */
int ship_status(const struct ship_options *options, enum status_form form);

#endif
