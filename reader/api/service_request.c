/* One HTTP request on the service's socket. Loading libcurl would take longer than most answers. */
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "reader/api/service.h"

#define FIRST_PAUSE (10 * NS_PER_MS)
#define LAST_PAUSE (3 * NS_PER_SECOND)

enum {
    PATIENCE = 660, /* seconds; more than any service's timeout */
    LONGEST_QUERY = 24 << 10,
    READ_AT_ONCE = 64 << 10
};

void service_add(struct service_query *query, const char *name, const char *value)
{
    struct bytes *text = &query->text;
    if (!value || (query->out_of_memory |=
                   bytes_reserve(text, text->size + 3 * (strlen(name) + strlen(value)) + 2) < 0))
        return;
    char *next = text->data + text->size;
    for (int part = 0; part < 2; part++) {
        *next++ = part ? '=' : '&';
        for (const char *at = part ? value : name; *at; at++)
            if (text_is_digit(*at) || (*at >= 'a' && *at <= 'z') || strchr("._-,", *at))
                *next++ = *at;
            else
                next += sprintf(next, "%%%02X", (unsigned char)*at);
    }
    bytes_finish(text, (size_t)(next - text->data));
}

void service_add_number(struct service_query *query, const char *name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    service_add(query, name, text);
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval patience = {.tv_sec = PATIENCE};
    if (strlen(path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) == 0)
        return fd;
    int code = errno;
    close(fd);
    return -code;
}

/* A service that has no room answers without reading, so a failure to send is none. */
static int exchange(const char *path, const char *request, struct bytes *answer)
{
    int fd = connect_to(path), result = 0;
    if (fd < 0)
        return fd;
    for (ssize_t sent = 0; sent >= 0 && *(request += sent);)
        sent = TEMP_FAILURE_RETRY(send(fd, request, strlen(request), MSG_NOSIGNAL));
    answer->size = 0;
    for (ssize_t count = 1; count > 0;) {
        if ((result = bytes_reserve(answer, answer->size + READ_AT_ONCE)) < 0)
            break;
        count = TEMP_FAILURE_RETRY(recv(fd, answer->data + answer->size, READ_AT_ONCE, 0));
        if (count < 0 && !(errno == ECONNRESET && answer->size))
            result = errno == EAGAIN ? -ETIMEDOUT : -errno;
        bytes_finish(answer, answer->size + (size_t)(count > 0 ? count : 0));
    }
    close(fd);
    return result;
}

/* Gives the status, or 0 if the answer is not whole. */
static long parse_head(const struct bytes *answer, size_t *head_size)
{
    static const char field[] = "\r\nContent-Length: ";
    const char *text = answer->data, *end = strstr(text, "\r\n\r\n");
    const char *length = end ? memmem(text, (size_t)(end - text), field, strlen(field)) : NULL;
    if (!length || !text_starts(text, "HTTP/1."))
        return 0;
    *head_size = (size_t)(end - text) + 4;
    return strtoull(length + strlen(field), NULL, 10) == answer->size - *head_size
               ? strtol(text + strlen("HTTP/1.1"), NULL, 10)
               : 0;
}

/* Trouble with the service itself is -EREMOTEIO, so that a caller gives up on other runs too. */
static int read_refusal(const char *path, long status, const char *body, struct js_error *error)
{
    json_t *refusal = json_loads(body, 0, NULL);
    const char *message = json_string_value(json_object_get(refusal, "message"));
    int code = (int)json_integer_value(json_object_get(refusal, "errno"));
    int result = !message || code <= 0
                     ? error_set(error, EREMOTEIO, "%s: HTTP status %ld", path, status)
                 : code == EAGAIN || code == EBUSY || code == ENOKEY || code == EPROTO
                     ? error_set(error, EREMOTEIO, "%s: %s", path, message)
                     : error_set(error, code, "%s", message);
    json_decref(refusal);
    return result;
}

static int fetch(const char *path, const char *request, struct reply *reply, struct js_error *error)
{
    for (int64_t pause = FIRST_PAUSE;; pause *= 2) {
        size_t head_size = 0;
        int result = exchange(path + strlen(SERVICE_PREFIX), request, &reply->bytes);
        if (result < 0)
            return result == -ENOMEM ? error_no_memory(error)
                                     : error_set(error, EREMOTEIO, "%s: cannot ask the service: %s",
                                                 path, strerror(-result));
        long status = parse_head(&reply->bytes, &head_size);
        if (!status || (status == 200 && !reply_open(reply, head_size)))
            return error_set(error, EREMOTEIO, "%s: this is no whole answer of jobstats-serve",
                             path);
        if (status == 200)
            return 0;
        if (status != 429 || pause > LAST_PAUSE)
            return read_refusal(path, status, reply->bytes.data + head_size, error);
        struct timespec length = clock_timespec(pause);
        nanosleep(&length, NULL);
    }
}

int service_ask(const struct js_archive *archive, const char *call, struct service_query *query,
                struct arena *memory, struct wire_reader *in, struct js_error *error)
{
    struct reply *reply = calloc(1, sizeof *reply);
    struct arena scratch = {0};
    service_add(query, "call", call);
    service_add(query, "cluster", archive->view.cluster);
    const char *request =
        query->out_of_memory
            ? NULL
            : arena_printf(&scratch,
                           "GET /v1/library?version=" WIRE_VERSION ".%s%s HTTP/1.0\r\n\r\n",
                           shapes_checksum, query->text.data);
    if (reply)
        reply->references = 1;
    int result = !reply || !request ? error_no_memory(error)
                 : query->text.size > LONGEST_QUERY
                     ? error_set(error, E2BIG, "the question is too long for the service")
                     : fetch(archive->path, request, reply, error);
    free(query->text.data);
    arena_free(&scratch);
    if (result < 0)
        reply_unref(reply);
    else
        *in = wire_read(reply, memory);
    return result;
}

int service_done(struct wire_reader *in, struct js_error *error)
{
    reply_unref(in->reply);
    return wire_result(in, error);
}
