/* One attempt at one request, as a libcurl handle. */
#ifndef STORE_TRANSFER_H
#define STORE_TRANSFER_H

#include "store/server.h"

/* With the server and the request set, and otherwise zeroed, it is ready. */
struct transfer {
    struct server *server;
    const struct request *request;
    const char *redirected_to;
    int n_redirects;
    struct answer answer;
    long retry_after; /* seconds, if the server says */

    CURL *handle;
    struct curl_slist *headers;
    uint64_t sent, received, header_bytes, range_start;
    bool has_enough; /* so it was stopped on purpose */
    int failure;
    char curl_error[CURL_ERROR_SIZE];
    struct arena memory;
};

/* Makes the handle. The transfer must not move until it is ended. */
int transfer_begin(struct transfer *transfer, struct js_error *error);

enum {
    TRANSFER_REDIRECTED = 1
};

/* 0: it has an answer. TRANSFER_REDIRECTED or -EAGAIN: it may begin again, once ended. */
int transfer_conclude(struct transfer *transfer, CURLcode code, struct js_error *error);

void transfer_end(struct transfer *transfer);
void transfer_free(struct transfer *transfer);

#endif
