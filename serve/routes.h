/* From a request to its answer, with no HTTP in between. */
#ifndef SERVE_ROUTES_H
#define SERVE_ROUTES_H

#include "serve/request.h"

struct service {
    struct serve_config config;
    struct js_archive *archive;
    struct slurm_roles roles;
};

/* Gives the request its status and body, whatever happens. Any thread may call it. */
void routes_answer(struct service *service, struct request *request);

#endif
