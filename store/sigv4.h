/* AWS Signature Version 4. libcurl has none before 7.75, and that of 7.88 does not put the
 * path and query in canonical form. */
#ifndef STORE_SIGV4_H
#define STORE_SIGV4_H

#include <time.h>

#include "store/credentials.h"
#include "store/libraries.h"

enum {
    SIGV4_MOST_HEADERS = 4
};

struct sigv4_request {
    const char *method, *host, *region;
    const char *path, *query; /* encoded, and the query sorted */
    const unsigned char *body_hash;
    time_t time;
};

/* Fills in the headers to add; the last may be NULL. False if memory ran out. */
bool sigv4_sign(const struct libraries *libraries, const struct credentials *credentials,
                const struct sigv4_request *request, const char *headers[SIGV4_MOST_HEADERS],
                struct arena *memory);

#endif
