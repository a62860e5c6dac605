#include "serve/body.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_IN_MEMORY = 128 << 10
};

static int move_to_file(struct body *body)
{
    int fd = file_open_nameless(NULL, NULL);
    if (fd < 0)
        return fd;
    body->fd = fd;
    int result = file_write_all(fd, body->bytes.data, body->size);
    free(body->bytes.data);
    body->bytes = (struct bytes){0};
    return result;
}

static int add(struct body *body, const char *data, size_t size)
{
    if (body->size + size > body->largest)
        return -EFBIG;
    if (body->size + size > MOST_IN_MEMORY) {
        int result = body->fd < 0 ? move_to_file(body) : 0;
        return result < 0 ? result : file_write_all(body->fd, data, size);
    }
    if (bytes_reserve(&body->bytes, body->size + size) < 0)
        return -ENOMEM;
    memcpy(body->bytes.data + body->size, data, size);
    bytes_finish(&body->bytes, body->size + size);
    return 0;
}

static ssize_t append(void *cookie, const char *data, size_t size)
{
    struct body *body = cookie;
    if (body->failure || (body->failure = -add(body, data, size)))
        return 0;
    body->size += size;
    return (ssize_t)size;
}

FILE *body_open(struct body *body, uint64_t largest)
{
    *body = (struct body){.fd = -1, .largest = largest};
    return fopencookie(body, "w", (cookie_io_functions_t){.write = append});
}

void body_free(struct body *body)
{
    free(body->bytes.data);
    if (body->fd >= 0)
        close(body->fd);
    *body = (struct body){.fd = -1};
}
