/* Secrets, from the environment or a protected file. No message ever quotes one. */
#ifndef STORE_CREDENTIALS_H
#define STORE_CREDENTIALS_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

/* Any may be NULL. */
struct credentials {
    const char *user, *password; /* for S3, the access key's id and its secret */
    const char *token;           /* a bearer token, or S3's session token */
    const char *origin;          /* where they are from, or why there are none, for messages */
};

/* Fills zeroed credentials from the first place that has some. `file` may be NULL. */
int credentials_find(struct credentials *credentials, const char *location, bool for_s3,
                     const char *file, struct arena *memory, struct js_error *error);

/* Refuses what is incomplete, or could break out of a header. */
int credentials_check(const struct credentials *credentials, bool for_s3, struct js_error *error);

#endif
