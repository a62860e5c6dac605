#include "serve/http.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "serve/queue.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

enum {
    MOST_CONNECTIONS = 512, /* on each socket */
    CONNECTION_MEMORY = 32 << 10,
    IDLE_SECONDS = 30,
    ACCEPTED_AT_ONCE = 16,
    MOST_LOG_LINES = 10 /* in a second */
};

struct connection {
    struct task task; /* first, so that a task leads here */
    struct caller caller;
    struct quota *owner; /* NULL for the proxy, whose requests are of many users */
    struct MHD_Connection *handle;
    int fd;
    bool is_queued, is_dropped;
    uint64_t unsent;
    int64_t last_active;
};

struct server {
    struct service *service;
    struct queue *queue;
    struct MHD_Daemon *daemon;
    struct quotas quotas;
    ARRAY(struct connection *) connections;
    struct connection *accepted; /* until the daemon says that it has it */
    bool is_stopping;
    int64_t log_second;
    size_t n_log_lines;
};

/* ---- Answers ---- */

static void add_headers(struct MHD_Response *response, const struct request *request)
{
    char text[400];
    MHD_add_response_header(response, "Content-Type", request->type);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy",
                            "default-src 'none'; script-src 'self'; style-src 'self'; "
                            "connect-src 'self'; img-src data:; base-uri 'none'; "
                            "form-action 'none'; frame-ancestors 'none'");
    if (request->status == 405)
        MHD_add_response_header(response, "Allow", "GET, HEAD");
    if (request->status == 429)
        MHD_add_response_header(response, "Retry-After", "1");
    snprintf(text, sizeof text, "%zu", request->n_warnings);
    if (request->n_warnings)
        MHD_add_response_header(response, "Jobstats-Warnings", text);
    if (request->warning)
        MHD_add_response_header(response, "Jobstats-Warning",
                                text_printable(text, sizeof text, request->warning));
}

static void log_sparingly(struct server *server, const char *text)
{
    int64_t second = clock_steady() / NS_PER_SECOND;
    server->n_log_lines = second == server->log_second ? server->n_log_lines + 1 : 1;
    server->log_second = second;
    if (server->n_log_lines <= MOST_LOG_LINES)
        log_line("%s", text);
}

static mhd_result send_answer(struct server *server, struct connection *connection)
{
    struct request *request = connection->task.request;
    struct body *body = &request->body;
    struct js_error error;
    /* Requests that were let in together could otherwise fill the disk. */
    if (body->fd >= 0 && connection->task.quota &&
        quota_check_unsent(connection->task.quota, &server->service->config, &error))
        request_refuse(request, &error);
    if (request->log_text)
        log_sparingly(server, request->log_text);
    struct MHD_Response *response =
        body->fd >= 0
            ? MHD_create_response_from_fd64(body->size, body->fd)
            : MHD_create_response_from_buffer(body->size, body->bytes.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    body->fd = -1;
    if (connection->task.quota)
        connection->task.quota->unsent += connection->unsent = body->size;
    add_headers(response, request);
    mhd_result result = MHD_queue_response(connection->handle, request->status, response);
    MHD_destroy_response(response);
    return result;
}

/* ---- Requests ---- */

struct request_reading {
    struct request *request;
    const char *user_header;
    size_t n_names;
    bool has_body, out_of_memory;
};

static mhd_result take_value(void *context, enum MHD_ValueKind kind, const char *name,
                             const char *value)
{
    struct request_reading *reading = context;
    struct request *request = reading->request;
    value = value ? value : "";
    if (kind == MHD_GET_ARGUMENT_KIND) {
        reading->out_of_memory |= !(name = arena_strdup(&request->memory, name)) ||
                                  !(value = arena_strdup(&request->memory, value)) ||
                                  (*name && !pairs_add(&request->query, name, value));
    } else if (request->caller.is_proxy && strcasecmp(name, reading->user_header) == 0) {
        request->caller.name = reading->n_names++ ? NULL : arena_strdup(&request->memory, value);
    } else {
        reading->has_body |= strcasecmp(name, "Transfer-Encoding") == 0 ||
                             (strcasecmp(name, "Content-Length") == 0 && !text_equal(value, "0"));
    }
    return MHD_YES;
}

static int read_request(const struct server *server, struct connection *connection,
                        const char *path, const char *method, struct js_error *error)
{
    const struct serve_config *config = &server->service->config;
    struct request *request = connection->task.request;
    struct request_reading reading = {.request = request, .user_header = config->user_header};
    request->caller = connection->caller;
    request->deadline = clock_steady() + (int64_t)config->timeout * NS_PER_SECOND;
    MHD_get_connection_values(connection->handle, MHD_HEADER_KIND, take_value, &reading);
    MHD_get_connection_values(connection->handle, MHD_GET_ARGUMENT_KIND, take_value, &reading);
    if (!(request->path = arena_strdup(&request->memory, path)) || reading.out_of_memory)
        return error_set(error, EBUSY, "the service is out of memory");
    return reading.has_body || (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
               ? error_set(error, EROFS, "the service takes only GET and HEAD, with no body")
               : 0;
}

static int enqueue(struct server *server, struct connection *connection, struct js_error *error)
{
    if (server->is_stopping)
        return error_set(error, EBUSY, "the service is stopping");
    struct quota *quota = quotas_get(&server->quotas, &connection->task.request->caller);
    int result = quota ? quota_admit(quota, &server->service->config, error)
                       : error_set(error, EBUSY, "the service is out of memory");
    if (result < 0)
        return result;
    connection->task.quota = quota;
    connection->is_queued = true;
    MHD_suspend_connection(connection->handle);
    queue_add(server->queue, &connection->task);
    return 0;
}

/* It is called when the headers have come, when the request is whole, and when it is answered. */
static mhd_result on_request(void *context, struct MHD_Connection *handle, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **state) /* NOLINT: as the library has it */
{
    struct server *server = context;
    struct connection *connection =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct js_error error;
    (void)version, (void)upload, (void)upload_size;
    if (!connection)
        return MHD_NO;
    connection->last_active = clock_steady();
    if (!*state) {
        if (!(connection->task.request = request_new()))
            return MHD_NO;
        *state = connection;
        if (read_request(server, connection, path, method, &error) == 0)
            return MHD_YES;
    } else if (connection->task.quota) {
        return send_answer(server, connection);
    } else if (enqueue(server, connection, &error) == 0) {
        return MHD_YES;
    }
    request_refuse(connection->task.request, &error);
    return send_answer(server, connection);
}

static void end_request(struct connection *connection)
{
    struct quota *quota = connection->task.quota;
    if (quota) {
        quota->n_requests--;
        quota->unsent -= connection->unsent;
    }
    request_free(connection->task.request);
    connection->task = (struct task){0};
    connection->unsent = 0;
}

static void on_completed(void *context, struct MHD_Connection *handle, void **state,
                         enum MHD_RequestTerminationCode how)
{
    (void)context, (void)handle, (void)how;
    if (*state)
        end_request(*state);
    *state = NULL;
}

static void resume_done(struct server *server)
{
    for (struct task *task = queue_take_done(server->queue); task; task = task->next) {
        struct connection *connection = (struct connection *)task;
        connection->is_queued = false;
        MHD_resume_connection(connection->handle);
    }
}

/* ---- Connections ---- */

static void on_connection(void *context, struct MHD_Connection *handle, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;
    bool starts = event == MHD_CONNECTION_NOTIFY_STARTED;
    struct connection *connection = starts ? server->accepted : *state;
    if (!connection)
        return;
    if (starts) {
        server->accepted = NULL;
        *state = server->connections.items[server->connections.count++] = connection;
        connection->handle = handle;
        if (connection->owner)
            connection->owner->n_connections++;
        return;
    }
    for (size_t i = 0; i < server->connections.count; i++)
        if (server->connections.items[i] == connection)
            server->connections.items[i] = server->connections.items[--server->connections.count];
    end_request(connection);
    if (connection->owner)
        connection->owner->n_connections--;
    free(connection);
}

/* Where the socket is full, the connection that has been still for longest gives way. So it does
 * not help to hold connections under many user ids, which anyone with subuids has. */
static bool make_room(const struct server *server, bool is_proxy)
{
    struct connection *oldest = NULL;
    size_t count = 0;
    for (size_t i = 0; i < server->connections.count; i++) {
        struct connection *one = server->connections.items[i];
        if (one->caller.is_proxy != is_proxy || one->is_dropped)
            continue;
        count++;
        if (!one->is_queued && (!oldest || one->last_active < oldest->last_active))
            oldest = one;
    }
    if (count >= MOST_CONNECTIONS && oldest) {
        oldest->is_dropped = true;
        shutdown(oldest->fd, SHUT_RDWR);
    }
    return count < MOST_CONNECTIONS || oldest;
}

/* With no regard to what it asks. */
static void turn_away(int fd, bool may_retry, const char *message)
{
    char body[200], text[400];
    int size = snprintf(body, sizeof body, "{\"error\":\"%s\",\"errno\":%d,\"message\":\"%s\"}\n",
                        may_retry ? "too_many" : "busy", may_retry ? EAGAIN : EBUSY, message);
    size =
        snprintf(text, sizeof text,
                 "HTTP/1.1 %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
                 "Content-Length: %d\r\n\r\n%s",
                 may_retry ? "429 Too Many Requests\r\nRetry-After: 1" : "503 Service Unavailable",
                 size, body);
    send(fd, text, (size_t)size, MSG_NOSIGNAL);
    close(fd);
}

void http_refuse_waiting(const struct sockets *sockets)
{
    for (size_t i = 0; i < N_SOCKETS; i++)
        for (int fd, left = SOMAXCONN;
             left-- && (fd = accept4(sockets->fds[i], NULL, NULL, SOCK_CLOEXEC)) >= 0;)
            turn_away(fd, false, "the service cannot start; its log says why");
}

static void take_connection(struct server *server, int fd, bool is_proxy)
{
    struct ucred peer;
    struct connection made = {.fd = fd, .last_active = clock_steady()};
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0) {
        close(fd);
        return;
    }
    made.caller = (struct caller){.uid = peer.uid, .is_proxy = is_proxy};
    made.owner = is_proxy ? NULL : quotas_get(&server->quotas, &made.caller);
    if (made.owner && made.owner->n_connections >= server->service->config.user_requests) {
        turn_away(fd, true, "you have as many connections as the service allows");
    } else if ((!is_proxy && !made.owner) || !make_room(server, is_proxy) ||
               !ARRAY_RESERVE(server->connections, server->connections.count + 1) ||
               !(server->accepted = malloc(sizeof made))) {
        turn_away(fd, true, "the service has as many connections as it can hold");
    } else {
        struct sockaddr address = {.sa_family = AF_UNIX};
        *server->accepted = made;
        MHD_add_connection(server->daemon, fd, &address, sizeof address);
        free(server->accepted);
        server->accepted = NULL;
    }
}

/* False if it is out of descriptors or memory, and should wait. */
static bool accept_some(struct server *server, int listener, bool is_proxy)
{
    for (int i = 0; i < ACCEPTED_AT_ONCE; i++) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
        take_connection(server, fd, is_proxy);
    }
    return true;
}

static void run(struct server *server, const struct sockets *sockets, int stop)
{
    int events = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    struct pollfd watched[] = {{sockets->fds[SOCKET_USERS], POLLIN, 0},
                               {sockets->fds[SOCKET_PROXY], POLLIN, 0},
                               {events, POLLIN, 0},
                               {queue_descriptor(server->queue), POLLIN, 0},
                               {stop, POLLIN, 0}};
    while (!watched[COUNT_OF(watched) - 1].revents) {
        MHD_UNSIGNED_LONG_LONG wait;
        bool has_timeout = MHD_get_timeout(server->daemon, &wait) == MHD_YES;
        if (poll(watched, COUNT_OF(watched), has_timeout ? (int)wait : -1) < 0)
            continue;
        resume_done(server);
        MHD_run(server->daemon); /* first, so that connections that have closed do not count */
        for (int i = 0; i < N_SOCKETS; i++)
            if (watched[i].revents && !accept_some(server, watched[i].fd, i == SOCKET_PROXY))
                poll(NULL, 0, 10);
    }
    queue_stop(server->queue);
    server->is_stopping = true;
    resume_done(server);
    MHD_run(server->daemon);
}

int http_serve(struct service *service, const struct sockets *sockets, int stop,
               struct js_error *error)
{
    struct server server = {.service = service};
    int result = queue_start(service, &server.queue, error);
    if (!result)
        server.daemon = MHD_start_daemon(
            MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
            on_request, &server, MHD_OPTION_NOTIFY_CONNECTION, on_connection, &server,
            MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_CONNECTION_LIMIT,
            (unsigned)(2 * N_SOCKETS * MOST_CONNECTIONS), MHD_OPTION_CONNECTION_MEMORY_LIMIT,
            (size_t)CONNECTION_MEMORY, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
            MHD_OPTION_END);
    if (server.daemon) {
        run(&server, sockets, stop);
        MHD_stop_daemon(server.daemon);
    } else if (!result) {
        result = error_set(error, EIO, "libmicrohttpd could not start");
    }
    queue_free(server.queue);
    quotas_free(&server.quotas);
    free(server.connections.items);
    return result;
}
