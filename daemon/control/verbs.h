/* What begin, end, collect, mark and rotate do, and who may ask for them. */
#ifndef DAEMON_CONTROL_VERBS_H
#define DAEMON_CONTROL_VERBS_H

#include <sys/socket.h>

#include "daemon/control/request.h"
#include "daemon/sampling/sampler.h"

/* Root, and the daemon's own user. */
bool verbs_trust(uid_t uid);

/* Whether a sample must be taken before the request, to keep the order of one job's marks. */
bool verbs_must_wait(const struct sampler *sampler, const struct request *request);

/* The job whose counters the request may borrow. A job's first loan counts as a mark. */
int verbs_find_borrower(struct sampler *sampler, const struct request *request, struct ucred peer,
                        struct job **job, struct js_error *error);

/* Prepares the next sample, which the caller then takes. */
int verbs_apply(struct sampler *sampler, const struct request *request, struct ucred peer,
                struct js_error *error);

/* Counts the bytes that a mark took in the spool against its user, unless that user is trusted. */
void verbs_charge(struct sampler *sampler, uid_t uid, size_t bytes);

#endif
