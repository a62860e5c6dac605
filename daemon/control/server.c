#include "daemon/control/server.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/memory_stream.h"
#include "daemon/control/socket.h"
#include "daemon/control/status.h"
#include "daemon/control/verbs.h"

static int watch(struct control *control, int fd)
{
    return epoll_ctl(control->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

int control_open(struct control *control, struct sampler *sampler, struct js_error *error)
{
    *control = (struct control){.sampler = sampler, .ready = epoll_create1(EPOLL_CLOEXEC)};
    loans_update_jobs(&control->loans, &sampler->jobs);
    control->listener = socket_listen(sampler->spool, error);
    if (control->listener < 0)
        return control->listener;
    return watch(control, control->listener) < 0 ? error_from_errno(error, "epoll") : 0;
}

void control_close(struct control *control)
{
    for (size_t i = 0; i < control->n_clients; i++)
        close(control->clients[i].fd);
    loans_free(&control->loans);
    if (control->listener >= 0) {
        socket_remove(control->sampler->spool);
        close(control->listener);
    }
    close(control->ready);
}

static void close_client(struct client *client)
{
    close(client->fd);
    client->fd = -1;
    client->served = false;
}

static void reply(struct client *client, char outcome, const char *text)
{
    struct iovec parts[] = {{&outcome, 1}, {(char *)text, strnlen(text, REPLY_MAX_SIZE - 1)}};
    sendmsg(client->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)},
            MSG_NOSIGNAL);
    close_client(client);
}

static void drop_closed_clients(struct control *control)
{
    size_t kept = 0;
    for (size_t i = 0; i < control->n_clients; i++)
        if (control->clients[i].fd >= 0)
            control->clients[kept++] = control->clients[i];
    control->n_clients = kept;
}

/* Users who connect and say nothing must not keep the scheduler out. */
static void make_room(struct control *control)
{
    size_t oldest = 0;
    while (oldest < MOST_CLIENTS && verbs_trust(control->clients[oldest].peer.uid))
        oldest++;
    close_client(&control->clients[oldest % MOST_CLIENTS]);
    drop_closed_clients(control);
}

static void accept_clients(struct control *control)
{
    if (control->n_clients == MOST_CLIENTS)
        make_room(control);
    while (control->n_clients < MOST_CLIENTS) {
        struct client client = {
            .fd = accept4(control->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)};
        socklen_t size = sizeof client.peer;
        if (client.fd < 0)
            return;
        if (getsockopt(client.fd, SOL_SOCKET, SO_PEERCRED, &client.peer, &size) < 0 ||
            watch(control, client.fd) < 0)
            close(client.fd);
        else
            control->clients[control->n_clients++] = client;
    }
}

static void sample_and_reply(struct control *control)
{
    struct js_error error;
    int result = sampler_sample(control->sampler, REQUEST_READ_TIMEOUT, -1, &error);
    size_t n_served = 0;
    for (size_t i = 0; i < control->n_clients; i++)
        n_served += control->clients[i].served;
    for (size_t i = 0; n_served && i < control->n_clients; i++) {
        struct client *client = &control->clients[i];
        if (!client->served)
            continue;
        if (!result)
            verbs_charge(control->sampler, client->peer.uid,
                         control->sampler->last_size / n_served);
        reply(client, result < 0 ? REPLY_FAILED : REPLY_DONE, result < 0 ? error.message : "");
    }
}

static void reply_with_status(struct control *control, struct client *client)
{
    char *text = NULL;
    size_t size;
    FILE *out = memory_stream_open(&text, &size);
    if (out)
        status_print(out, control->sampler);
    if (out && fclose(out) == 0)
        reply(client, REPLY_DONE, text);
    else
        reply(client, REPLY_FAILED, "out of memory");
    free(text);
}

static bool waits_to_borrow(const struct control *control, const struct job *job)
{
    for (size_t i = 0; i < control->n_clients; i++)
        if (control->clients[i].served && control->clients[i].borrower == job->serial)
            return true;
    return false;
}

/* The counters are let go in a sample, which only a job's first loan needs. epoll goes on watching
 * the connection for as long as the loan's copy of it is open. */
static void lend(struct control *control, struct client *client, const struct request *request)
{
    struct js_error error;
    struct job *job;
    int result = verbs_find_borrower(control->sampler, request, client->peer, &job, &error);
    bool is_lent = !result && job_borrows(job) && !waits_to_borrow(control, job);
    if (!result)
        result = loans_add(&control->loans, &control->sampler->jobs, job, client->fd,
                           client->peer.uid, &error);
    if (result < 0) {
        reply(client, REPLY_FAILED, error.message);
    } else if (is_lent) {
        reply(client, REPLY_DONE, "");
    } else {
        jobs_mark(&control->sampler->jobs, job);
        client->borrower = job->serial;
        client->served = true;
    }
}

static void read_request(struct control *control, struct client *client)
{
    char packet[REQUEST_MAX_SIZE];
    ssize_t size = recv(client->fd, packet, sizeof packet, 0);
    if (size <= 0) {
        if (!size || errno != EAGAIN)
            close_client(client);
        return;
    }
    struct request request;
    struct js_error error;
    int result = request_decode(&request, packet, (size_t)size, &error);
    if (!result && (request.verb == VERB_STATUS || request.verb == VERB_DOCTOR)) {
        reply_with_status(control, client);
        return;
    }
    if (!result && request.verb == VERB_BORROW) {
        lend(control, client, &request);
        return;
    }
    if (!result && verbs_trust(client->peer.uid) && verbs_must_wait(control->sampler, &request))
        sample_and_reply(control);
    if (!result)
        result = verbs_apply(control->sampler, &request, client->peer, &error);
    if (result < 0)
        reply(client, REPLY_FAILED, error.message);
    else
        client->served = true;
}

void control_serve(struct control *control)
{
    accept_clients(control);
    bool needs_sample = loans_end_closed(&control->loans, &control->sampler->jobs);
    for (size_t i = 0; i < control->n_clients; i++) {
        read_request(control, &control->clients[i]);
        needs_sample |= control->clients[i].served;
    }
    if (needs_sample)
        sample_and_reply(control);
    drop_closed_clients(control);
}
