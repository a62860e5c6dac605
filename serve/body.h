/* An answer's bytes. A large one lies in a nameless file, so a slow reader holds no memory. */
#ifndef SERVE_BODY_H
#define SERVE_BODY_H

#include <stdio.h>

#include "base/file.h"

struct body {
    struct bytes bytes; /* while it is small */
    int fd;             /* after that; else -1 */
    uint64_t size, largest;
    int failure; /* an errno value: EFBIG if it would have been over `largest` */
};

/* Starts an empty body, and gives a stream that fills it; or NULL. */
FILE *body_open(struct body *body, uint64_t largest);

void body_free(struct body *body);

#endif
