/* Files on a server, which HTTP and S3 treat alike. */
#include <stdlib.h>
#include <string.h>

#include "store/server.h"

enum {
    LARGEST_REQUEST = 8 << 20,
    WORTH_SKIPPING = 1024 /* bytes between two ranges; a request's own cost is about as many */
};

static int ask(struct store *store, struct request request, struct answer *answer,
               struct js_error *error)
{
    int result = server_ask_one(store->server, request, answer, error);
    return result ? result : answer_check(store->server, &request, answer, error);
}

int object_examine(struct store *store, const char *name, struct stored_file *file,
                   struct js_error *error)
{
    struct answer answer = {0};
    int result = ask(store, (struct request){.method = "HEAD", .name = name}, &answer, error);
    free(answer.body.data);
    *file = answer.file;
    file->path = name;
    if (!result && file->size == SIZE_UNKNOWN)
        return server_fail(store->server, name, error, EPROTO, "the server does not say its size");
    return result;
}

int object_get(struct store *store, const char *name, size_t limit, struct bytes *out,
               struct js_error *error)
{
    struct answer answer = {.body = *out};
    int result =
        ask(store, (struct request){.method = "GET", .name = name, .limit = limit}, &answer, error);
    *out = answer.body;
    if (!result && answer.status != 200)
        return server_fail(store->server, name, error, EPROTO,
                           "the server answered GET with HTTP %ld", answer.status);
    return result;
}

int object_put(struct store *store, const char *name, const void *data, size_t size, mode_t mode,
               struct js_error *error)
{
    (void)mode;
    struct answer answer = {0};
    struct request request = {.method = "PUT", .name = name, .body = data, .body_size = size};
    int result = ask(store, request, &answer, error);
    free(answer.body.data);
    return result < 0 && answer.status == 409 && !store->server->is_s3 ? -ENOENT : result;
}

int store_post(struct store *store, const char *name, const void *data, size_t size,
               struct js_error *error)
{
    if (store->kind != &store_on_web || !store_name_is_safe(name))
        return error_set(error, EINVAL, "%s: it is not a web server", store->location);
    struct answer answer = {0};
    struct request request = {.method = "POST", .name = name, .body = data, .body_size = size};
    int result = ask(store, request, &answer, error);
    free(answer.body.data);
    return result;
}

int object_remove(struct store *store, const char *name, struct js_error *error)
{
    struct answer answer = {0};
    int result = ask(store, (struct request){.method = "DELETE", .name = name}, &answer, error);
    free(answer.body.data);
    return result == -ENOENT ? 0 : result;
}

struct range_reading {
    struct server *server;
    ARRAY(struct store_range) pieces;
    ARRAY(struct request) requests;
    ARRAY(size_t) first_piece; /* of each request, and then their number */
};

static int by_place(const void *left, const void *right)
{
    const struct store_range *a = left, *b = right;
    return a->file != b->file ? ORDER((uintptr_t)a->file, (uintptr_t)b->file)
                              : ORDER(a->offset, b->offset);
}

static bool cut_up(struct range_reading *reading, struct store_range range, size_t largest)
{
    while (range.size) {
        struct store_range piece = range;
        piece.size = range.size < largest ? range.size : largest;
        if (!ARRAY_PUSH(reading->pieces, piece))
            return false;
        range = (struct store_range){range.file, range.offset + piece.size, range.size - piece.size,
                                     (char *)range.out + piece.size};
    }
    return true;
}

/* A server that ignores ranges sends each file from its start, so it is asked once for each. */
static bool plan(struct range_reading *reading, const struct store_range *ranges, size_t n_ranges)
{
    bool once = reading->server->ignores_ranges, good = true;
    for (size_t i = 0; good && i < n_ranges; i++)
        good = cut_up(reading, ranges[i], once ? SIZE_MAX : LARGEST_REQUEST);
    ARRAY_SORT(reading->pieces, by_place);
    for (size_t i = 0; good && i < reading->pieces.count; i++) {
        const struct store_range *piece = &reading->pieces.items[i];
        struct request *last = i ? &reading->requests.items[reading->requests.count - 1] : NULL;
        size_t reach = last ? (size_t)(piece->offset + piece->size - last->offset) : 0;
        if (last && piece[-1].file == piece->file &&
            (once || (piece->offset <= last->offset + last->size + WORTH_SKIPPING &&
                      reach <= LARGEST_REQUEST)))
            last->size = reach > last->size ? reach : last->size;
        else
            good = ARRAY_PUSH(reading->first_piece, i) &&
                   ARRAY_PUSH(reading->requests, (struct request){.method = "GET",
                                                                  .name = piece->file->path,
                                                                  .offset = piece->offset,
                                                                  .size = piece->size});
    }
    return good && ARRAY_PUSH(reading->first_piece, reading->pieces.count);
}

static bool is_same_version(const struct stored_file *was, const struct stored_file *is)
{
    if (is->size != SIZE_UNKNOWN && is->size != was->size)
        return false;
    if (was->version && is->version)
        return was->version == is->version;
    return !was->modified || !is->modified || was->modified == is->modified;
}

static int take_ranges(void *context, size_t index, struct answer *answer, struct js_error *error)
{
    const struct range_reading *reading = context;
    const struct request *request = &reading->requests.items[index];
    const struct store_range *piece = reading->pieces.items + reading->first_piece.items[index];
    const struct store_range *end = reading->pieces.items + reading->first_piece.items[index + 1];
    int result = answer_check(reading->server, request, answer, error);
    if (result < 0)
        return result;
    if (!is_same_version(piece->file, &answer->file))
        return server_fail(reading->server, request->name, error, ESTALE,
                           "it changed while it was being read");
    if (answer->body.size != request->size)
        return server_fail(reading->server, request->name, error, EAGAIN,
                           "the server sent %zu of %zu bytes", answer->body.size, request->size);
    for (; piece < end; piece++)
        memcpy(piece->out, answer->body.data + (piece->offset - request->offset), piece->size);
    return 0;
}

int object_read(struct store *store, const struct store_range *ranges, size_t n_ranges,
                struct js_error *error)
{
    struct range_reading reading = {.server = store->server};
    int result = plan(&reading, ranges, n_ranges)
                     ? server_ask(store->server, reading.requests.items, reading.requests.count,
                                  take_ranges, &reading, error)
                     : error_no_memory(error);
    free(reading.pieces.items);
    free(reading.requests.items);
    free(reading.first_piece.items);
    return result;
}
