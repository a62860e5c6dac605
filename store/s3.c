/* A store in an S3 bucket. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/names.h"
#include "base/text.h"
#include "store/listings.h"
#include "store/server.h"
#include "store/url.h"

enum {
    MOST_PAGES = 100000
};

struct paging {
    struct server *server;
    const char *prefix, *after;
    enum store_depth depth;
    struct names tokens; /* the last asks for the next page */
    bool is_done;
    struct answer answer;
};

/* Its parameters are in the order that the signature needs. */
static const char *page_query(const struct paging *paging, struct arena *memory)
{
    size_t n_tokens = paging->tokens.list.count;
    const char *token =
        url_encode(memory, n_tokens ? paging->tokens.list.items[n_tokens - 1] : "", "");
    const char *root = url_encode(memory, paging->server->key_prefix, "");
    const char *prefix = url_encode(memory, paging->prefix, "");
    /* MinIO refuses to start outside the prefix. */
    bool skips = !n_tokens && *paging->after && text_starts(paging->after, paging->prefix);
    const char *after = url_encode(memory, skips ? paging->after : "", "");
    if (!token || !root || !prefix || !after)
        return NULL;
    return arena_printf(memory, "%s%s%s%sencoding-type=url&list-type=2&prefix=%s%s%s%s%s",
                        n_tokens ? "continuation-token=" : "", token, n_tokens ? "&" : "",
                        paging->depth == STORE_SHALLOW ? "delimiter=%2F&" : "", root, prefix,
                        skips ? "&start-after=" : "", skips ? root : "", after);
}

static int take_page(struct paging *paging, const struct page *page, struct listing *listing,
                     struct js_error *error)
{
    const struct server *server = paging->server;
    size_t skipped = strlen(server->key_prefix);
    int result = 0;
    for (size_t i = 0; !result && i < page->entries.count; i++) {
        struct stored_file file = page->entries.items[i];
        if (!text_starts(file.path, server->key_prefix) ||
            !text_starts(file.path + skipped, paging->prefix))
            return error_set(error, EPROTO, "a key lies outside the prefix");
        file.path += skipped;
        if (S_ISDIR(file.mode) && text_ends(file.path, "/"))
            *strrchr(file.path, '/') = '\0';
        server_describe(server, &file, paging->answer.file.examined);
        result = listing_add(listing, file, error);
    }
    paging->is_done = !page->next;
    if (result < 0 || paging->is_done)
        return result;
    if (names_find(&paging->tokens, page->next) >= 0 || paging->tokens.list.count >= MOST_PAGES)
        return error_set(error, EPROTO, "its pages repeat, or are over %d", MOST_PAGES);
    return names_add(&paging->tokens, page->next) < 0 ? error_no_memory(error) : 0;
}

static int list_page(struct paging *paging, struct listing *listing, struct js_error *error)
{
    struct server *server = paging->server;
    struct answer *answer = &paging->answer;
    struct page page = {0};
    struct js_error cause;
    struct request request = {.method = "GET",
                              .name = paging->prefix,
                              .query = page_query(paging, &page.memory),
                              .limit = LARGEST_PAGE};
    int result =
        request.query ? server_ask_one(server, request, answer, error) : error_no_memory(error);
    if (!result && (result = answer_check(server, &request, answer, error)) == -ENOENT)
        result = server_fail(server, "", error, ENXIO, "there is no such bucket (HTTP 404)");
    if (!result &&
        (page_parse_s3(&server->libraries, answer->body.data, answer->body.size, &page, &cause) ||
         take_page(paging, &page, listing, &cause)))
        result = server_fail(server, paging->prefix, error, cause.code,
                             "cannot use the server's listing: %s", cause.message);
    page_free(&page);
    return result;
}

static int list(struct store *store, const char *prefix, const char *after, enum store_depth depth,
                struct listing *listing, struct js_error *error)
{
    struct paging paging = {
        .server = store->server, .prefix = prefix, .after = after, .depth = depth};
    int result = 0;
    while (!result && !paging.is_done)
        result = list_page(&paging, listing, error);
    names_free(&paging.tokens);
    free(paging.answer.body.data);
    return result;
}

const struct store_kind store_in_s3 = {
    .list = list,
    .examine = object_examine,
    .read = object_read,
    .get = object_get,
    .put = object_put,
    .remove = object_remove,
};
