/* HTTP, through libmicrohttpd. One thread has all the connections, and never waits for any. */
#ifndef SERVE_HTTP_H
#define SERVE_HTTP_H

#include "serve/routes.h"
#include "serve/sockets.h"

/* Serves until the descriptor `stop` can be read. */
int http_serve(struct service *service, const struct sockets *sockets, int stop,
               struct js_error *error);

/* For a service that cannot start. systemd keeps its sockets open, and their callers would wait. */
void http_refuse_waiting(const struct sockets *sockets);

#endif
