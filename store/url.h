/* The parts of URLs, and their percent-encoding. */
#ifndef STORE_URL_H
#define STORE_URL_H

#include <stdbool.h>

#include "base/arena.h"

struct url {
    const char *scheme; /* in lower case */
    char *userinfo;     /* NULL if there is none */
    const char *host;   /* with the port */
    const char *path;   /* "" or from a slash, with none at the end */
    const char *query;  /* NULL if there is none */
};

/* 0, -EINVAL or -ENOMEM. */
int url_split(const char *text, struct url *url, struct arena *memory);

/* Encodes all but the unreserved characters and those in `kept`. NULL without memory. */
char *url_encode(struct arena *memory, const char *text, const char *kept);

/* In place. False if the text would hold a NUL. */
bool url_decode(char *text, bool plus_is_space);

#endif
