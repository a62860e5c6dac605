/* Runs requests side by side, and again after a failure that may pass. */
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/transfer.h"

/* Milliseconds. */
enum {
    FIRST_PAUSE = 250,
    LONGEST_PAUSE = 30000,
    LONGEST_WAIT = 1000
};

struct slot {
    struct transfer transfer; /* first, so that libcurl's pointer to it is one to the slot */
    unsigned n_failures;
    int64_t not_before;
};

struct request_batch {
    struct server *server;
    CURLM *session;
    const struct request *requests;
    size_t n_requests, n_started, n_done;
    answer_fn *take;
    void *context;
    struct slot *slots;
    size_t n_slots;
};

/* After a fork the connections are the parent's: even closing them would speak on them. */
static CURLM *take_session(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    if (server->idle_owner != getpid())
        server->idle.count = 0;
    server->idle_owner = getpid();
    CURLM *session = server->idle.count ? server->idle.items[--server->idle.count] : NULL;
    pthread_mutex_unlock(&server->lock);
    if (!session && (session = server->libraries.curl_multi_init()))
        server->libraries.curl_multi_setopt(session, CURLMOPT_MAXCONNECTS,
                                            (long)server->settings.connections);
    return session;
}

static void return_session(struct server *server, CURLM *session)
{
    pthread_mutex_lock(&server->lock);
    bool kept = ARRAY_PUSH(server->idle, session);
    pthread_mutex_unlock(&server->lock);
    if (!kept)
        server->libraries.curl_multi_cleanup(session);
}

/* Doubles each time, and half of it is chance, so that clients who failed together part. */
static int64_t pause_after(const struct slot *slot)
{
    uint16_t chance = 0;
    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) < 0)
        chance = (uint16_t)getpid();
    int64_t pause = (int64_t)FIRST_PAUSE << (slot->n_failures - 1);
    int64_t asked = slot->transfer.retry_after * INT64_C(1000);
    pause = pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE;
    return (asked < LONGEST_PAUSE ? asked : LONGEST_PAUSE) + pause / 2 + chance % (pause / 2);
}

static void detach(struct request_batch *batch, struct slot *slot)
{
    if (!slot->transfer.handle)
        return;
    batch->server->libraries.curl_multi_remove_handle(batch->session, slot->transfer.handle);
    transfer_end(&slot->transfer);
}

/* Shortens *wait to the time until the next one is due. */
static int start_due(struct request_batch *batch, int64_t *wait, struct js_error *error)
{
    int64_t now = clock_ms(CLOCK_MONOTONIC);
    for (struct slot *slot = batch->slots; slot < batch->slots + batch->n_slots; slot++) {
        struct transfer *transfer = &slot->transfer;
        if (!transfer->request && batch->n_started < batch->n_requests)
            *slot = (struct slot){.transfer = {.server = batch->server,
                                               .request = &batch->requests[batch->n_started++]}};
        if (!transfer->request || transfer->handle)
            continue;
        if (slot->not_before > now) {
            *wait = slot->not_before - now < *wait ? slot->not_before - now : *wait;
            continue;
        }
        if (transfer_begin(transfer, error) < 0 ||
            batch->server->libraries.curl_multi_add_handle(batch->session, transfer->handle))
            return error_no_memory(error);
    }
    return 0;
}

static int finish(struct request_batch *batch, struct slot *slot, CURLcode code,
                  struct js_error *error)
{
    struct transfer *transfer = &slot->transfer;
    struct js_error cause;
    int result = transfer_conclude(transfer, code, &cause);
    detach(batch, slot);
    if (result == TRANSFER_REDIRECTED)
        return 0;
    if (result == -EAGAIN && slot->n_failures++ < batch->server->settings.retries) {
        slot->not_before = clock_ms(CLOCK_MONOTONIC) + pause_after(slot);
        transfer->redirected_to = NULL;
        transfer->n_redirects = 0;
        return 0;
    }
    if (result == -EAGAIN && slot->n_failures > 1)
        return error_set(error, EAGAIN, "%s (tried %u times)", cause.message, slot->n_failures);
    if (result < 0)
        return error_set(error, -result, "%s", cause.message);
    result = batch->take(batch->context, (size_t)(transfer->request - batch->requests),
                         &transfer->answer, error);
    transfer_free(transfer);
    *slot = (struct slot){0};
    batch->n_done++;
    return result;
}

static int step(struct request_batch *batch, struct js_error *error)
{
    const struct libraries *curl = &batch->server->libraries;
    int64_t wait = LONGEST_WAIT;
    int n_running = 0, n_left, result = start_due(batch, &wait, error);
    if (!result && curl->curl_multi_perform(batch->session, &n_running))
        result = error_no_memory(error);
    for (CURLMsg *done; !result && (done = curl->curl_multi_info_read(batch->session, &n_left));) {
        char *slot = NULL;
        curl->curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &slot);
        result = finish(batch, (void *)slot, done->data.result, error);
        wait = 0;
    }
    if (result < 0 || !wait)
        return result;
    if (!n_running)
        nanosleep(&(struct timespec){wait / 1000, wait % 1000 * 1000000}, NULL);
    else if (curl->curl_multi_wait(batch->session, NULL, 0, (int)wait, NULL))
        return error_no_memory(error);
    return 0;
}

int server_ask(struct server *server, const struct request *requests, size_t n_requests,
               answer_fn *take, void *context, struct js_error *error)
{
    size_t connections = server->settings.connections;
    struct request_batch batch = {.server = server,
                                  .session = take_session(server),
                                  .requests = requests,
                                  .n_requests = n_requests,
                                  .take = take,
                                  .context = context,
                                  .n_slots = n_requests < connections ? n_requests : connections};
    batch.slots = calloc(batch.n_slots + 1, sizeof *batch.slots);
    int result = batch.session && batch.slots ? 0 : error_no_memory(error);
    while (!result && batch.n_done < n_requests)
        result = step(&batch, error);
    for (size_t i = 0; batch.slots && i < batch.n_slots; i++) {
        detach(&batch, &batch.slots[i]);
        transfer_free(&batch.slots[i].transfer);
    }
    free(batch.slots);
    if (batch.session)
        return_session(server, batch.session);
    return result;
}

static int keep_answer(void *context, size_t index, struct answer *answer, struct js_error *error)
{
    (void)index, (void)error;
    struct answer *kept = context, old = *kept;
    *kept = *answer;
    *answer = old;
    return 0;
}

int server_ask_one(struct server *server, struct request request, struct answer *answer,
                   struct js_error *error)
{
    return server_ask(server, &request, 1, keep_answer, answer, error);
}
