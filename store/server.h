/* An HTTP or S3 server, and requests to it. */
#ifndef STORE_SERVER_H
#define STORE_SERVER_H

#include <pthread.h>
#include <stdatomic.h>

#include "store/backend.h"
#include "store/credentials.h"
#include "store/libraries.h"
#include "store/settings.h"

#define SIZE_UNKNOWN UINT64_MAX

struct server {
    const char *location;
    bool is_s3;
    const char *origin, *host; /* https://HOST and HOST, with any port */
    const char *root;          /* the encoded path of the location, with no final slash */
    const char *query;         /* HTTP: of the location, so perhaps a secret; or NULL */
    const char *bucket_path;   /* S3: the encoded path of the bucket */
    const char *key_prefix;    /* S3: "", or the location's with a final slash */
    struct store_settings settings;
    struct credentials credentials;
    struct libraries libraries;

    /* What its answers have shown. */
    atomic_bool ignores_ranges;
    atomic_int listing_method;

    pthread_mutex_t lock;
    ARRAY(CURLM *) idle; /* each keeps its connections open */
    pid_t idle_owner;
};

/* Sets store->server, which must be closed even after a failure, and store->kind. */
int server_open(struct store *store, const char *location, const char *config,
                struct js_error *error);
void server_close(struct server *server);

struct request {
    const char *method;
    const char
        *name; /* "" for the location; a folder's ends with a slash, and "/" is the top one */
    const char *query; /* S3: makes it a request to the bucket; sorted and encoded */
    const void *body;
    size_t body_size;
    uint64_t offset;
    size_t size;  /* only so many bytes are wanted, from `offset`; 0: all */
    size_t limit; /* of all; more fails with -EFBIG */
};

struct answer {
    long status;
    struct bytes body;       /* may be swapped for another */
    struct stored_file file; /* with no path; the size is that of the whole, or SIZE_UNKNOWN */
    char region[32];         /* S3: where the bucket is, if it says */
};

typedef int answer_fn(void *context, size_t index, struct answer *answer, struct js_error *error);

/* Makes the requests in parallel, with retries and redirects, until one fails. `take` gets each
 * final answer, whatever its status, in the calling thread. */
int server_ask(struct server *server, const struct request *requests, size_t n_requests,
               answer_fn *take, void *context, struct js_error *error);

/* The same for one. Free the zeroed answer's body even after a failure. */
int server_ask_one(struct server *server, struct request request, struct answer *answer,
                   struct js_error *error);

/* 0 if the status is a success; otherwise the failure that it stands for. */
int answer_check(const struct server *server, const struct request *request,
                 const struct answer *answer, struct js_error *error);

/* As error_set, with the request's URL in front. */
int server_fail(const struct server *server, const char *name, struct js_error *error, int code,
                const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Completes what a server said of a file at the time `now`, by its own clock. */
void server_describe(const struct server *server, struct stored_file *file, int64_t now);

/* The parts of a store_kind that HTTP and S3 have in common. */
int object_examine(struct store *store, const char *name, struct stored_file *file,
                   struct js_error *error);
int object_read(struct store *store, const struct store_range *ranges, size_t n_ranges,
                struct js_error *error);
int object_get(struct store *store, const char *name, size_t limit, struct bytes *out,
               struct js_error *error);
int object_put(struct store *store, const char *name, const void *data, size_t size, mode_t mode,
               struct js_error *error);
int object_remove(struct store *store, const char *name, struct js_error *error);

#endif
