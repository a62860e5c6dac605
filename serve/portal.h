/* The portal's files, and the routes that only its scripts ask. They are not versioned. */
#ifndef SERVE_PORTAL_H
#define SERVE_PORTAL_H

#include "serve/request.h"

int portal_index(struct request *request, struct js_error *error);
int portal_script(struct request *request, struct js_error *error);
int portal_style(struct request *request, struct js_error *error);

/* Rows of the job table. It takes the filters of a list, and offset, limit and rule. */
int portal_jobs(struct request *request, struct js_error *error);

/* A small plot, or null, for each of the jobs in id=A,B,C. */
int portal_plots(struct request *request, struct js_error *error);

#endif
