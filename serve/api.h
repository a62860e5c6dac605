/* The routes under /v1. docs/service.md describes them. */
#ifndef SERVE_API_H
#define SERVE_API_H

#include "serve/request.h"

int api_me(struct request *request, struct js_error *error);
int api_status(struct request *request, struct js_error *error);
int api_jobs(struct request *request, struct js_error *error);
int api_audit(struct request *request, struct js_error *error);
int api_usage(struct request *request, struct js_error *error);
int api_top(struct request *request, struct js_error *error);
int api_nodes(struct request *request, struct js_error *error);
int api_job(struct request *request, struct js_error *error);
int api_page(struct request *request, struct js_error *error);
int api_library(struct request *request, struct js_error *error);

#endif
