/* One request, as a route's function sees it. */
#ifndef SERVE_REQUEST_H
#define SERVE_REQUEST_H

#include "jobstats.h"
#include "render/format/messages.h"
#include "serve/body.h"
#include "serve/viewer.h"

/* Names and values in turn. The last item is NULL, and is not counted. A zeroed one has none. */
struct pairs {
    ARRAY(const char *) list;
};

/* It borrows both. False if memory ran out. */
bool pairs_add(struct pairs *pairs, const char *name, const char *value);

struct request {
    /* What was asked. */
    struct caller caller;
    const char *path;
    struct pairs query;
    int64_t deadline; /* by clock_steady */

    /* For the route's function. */
    const struct serve_config *config;
    struct viewer viewer;
    struct js_archive *archive; /* it sees only what the viewer may, and has the limits */
    FILE *out;
    const char *type; /* of the answer; the route's own, unless the function changes it */
    struct messages messages;
    struct arena memory;

    /* The answer. */
    unsigned status;
    struct body body;
    size_t n_warnings;
    const char *warning;  /* the first, for staff; or NULL */
    const char *log_text; /* what the service's log should say, or NULL */
};

/* NULL without memory. */
struct request *request_new(void);
void request_free(struct request *request);

/* The last value that the query gives this name, or NULL. */
const char *request_value(const struct request *request, const char *name);

/* All its values, ending with NULL. NULL without memory. */
const char *const *request_values(struct request *request, const char *name);

/* Leaves *count as it is if the query lacks the name. */
int request_count(const struct request *request, const char *name, uint64_t *count,
                  struct js_error *error);

/* The query as a filter for js_archive_list, which lasts as long as the request. It leaves out the
 * names in `own`, turns me=yes into the viewer's name, and adds the pairs in `more`. Both lists end
 * with NULL, or are NULL. A NULL value in `more` adds nothing. */
int request_filter(struct request *request, const char *const *own, const char *const *more,
                   const char *const **filter, struct js_error *error);

/* The subject that the query names with id, since and until. */
int request_find(struct request *request, struct js_run **run, struct js_error *error);

/* Replaces the answer with a refusal, whose status follows from the error's code. */
void request_refuse(struct request *request, const struct js_error *error);

#endif
