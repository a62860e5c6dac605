/* A verb, on its way from the command line to whichever process owns the spool. */
#ifndef DAEMON_CONTROL_REQUEST_H
#define DAEMON_CONTROL_REQUEST_H

#include <stdio.h>

#include "daemon/jobs/jobs.h"
#include "record/message.h"

enum {
    REQUEST_MAX_SIZE = 65536,
    REQUEST_MAX_FACTS = 32,
    REQUEST_MAX_TEXT = 4096
};

#define REQUEST_NOT_UNDERSTOOD "the daemon does not understand the request"

enum verb {
    VERB_BEGIN,
    VERB_END,
    VERB_COLLECT,
    VERB_MARK,
    VERB_ROTATE,
    VERB_STATUS,
    VERB_DOCTOR,
    VERB_CALIBRATE,
    VERB_BORROW, /* only for jobstats: see cli/borrow.c */
    N_VERBS
};

extern const char *const verb_names[N_VERBS];

/* N_VERBS if there is none. */
enum verb verb_named(const char *name);

/* No string is NULL. */
struct request {
    enum verb verb;
    int64_t sent; /* steady time */
    const char *job;
    const char *likely_job; /* if `job` is empty: the one that the environment names */
    const char *text;
    struct rec_fact facts[REQUEST_MAX_FACTS];
    size_t n_facts;
};

int request_check(const struct request *request, struct js_error *error);

/* `version` is that of message.h. Returns the size, or 0 if it does not fit. */
size_t request_encode(const struct request *request, int version, char out[REQUEST_MAX_SIZE]);

/* The request points into the data, which this changes. It is checked. */
int request_decode(struct request *request, char *data, size_t size, struct js_error *error);

#endif
