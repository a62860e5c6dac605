/* A mail of plain text, and its way to sendmail. */
#ifndef MAIL_MESSAGE_H
#define MAIL_MESSAGE_H

#include <stdio.h>

#include "mail/config.h"

/* The subject may hold anything. The body is UTF-8 that is safe for a terminal. */
struct message {
    const char *to; /* addresses, with commas between them */
    const char *subject, *body;
};

/* Whether it can be nothing but an address, to a header and to sendmail. */
bool address_is_plain(const char *address);

/* As a person reads it. */
void message_print(FILE *out, const struct message *message);

/* 0 if sendmail took it. -EINPROGRESS if it may have, since it was killed or did not end. After any
 * other -errno it has not been sent; -EDESTADDRREQ is for an address that is not plain. */
int message_send(const struct mail_config *config, const struct message *message,
                 struct js_error *error);

#endif
