#include "base/memory_stream.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

struct sink {
    char **text;
    size_t *size, capacity;
    bool lost;
};

static ssize_t append(void *cookie, const char *data, size_t size)
{
    struct sink *sink = cookie;
    size_t needed = *sink->size + size + 1;
    if (!sink->lost && needed > sink->capacity) {
        char *larger = realloc(*sink->text, 2 * needed);
        sink->lost = !larger;
        *sink->text = larger ? larger : *sink->text;
        sink->capacity = 2 * needed;
    }
    if (sink->lost)
        return 0;
    memcpy(*sink->text + *sink->size, data, size);
    *sink->size += size;
    (*sink->text)[*sink->size] = '\0';
    return (ssize_t)size;
}

static int finish(void *cookie)
{
    bool lost = ((struct sink *)cookie)->lost;
    free(cookie);
    if (lost)
        errno = ENOMEM;
    return lost ? EOF : 0;
}

FILE *memory_stream_open(char **text, size_t *size)
{
    *size = 0;
    *text = calloc(FIRST_CAPACITY, 1);
    struct sink *sink = *text ? malloc(sizeof *sink) : NULL;
    FILE *stream = NULL;
    if (sink) {
        *sink = (struct sink){text, size, FIRST_CAPACITY, false};
        stream = fopencookie(sink, "w", (cookie_io_functions_t){.write = append, .close = finish});
    }
    if (!stream) {
        free(sink);
        free(*text);
        *text = NULL;
    }
    return stream;
}
