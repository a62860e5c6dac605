/* A store on a web server, which lists its folders by WebDAV or as nginx's JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/text.h"
#include "store/listings.h"
#include "store/server.h"
#include "store/url.h"

#define WHAT_TO_ENABLE \
    "the server must offer WebDAV's PROPFIND, or nginx's `autoindex on; autoindex_format json;`"

enum listing_method {
    NOT_YET_KNOWN,
    BY_WEBDAV,
    BY_AUTOINDEX
};

enum {
    MOST_FOLDERS = 1000 * 1000
};

static const char wanted_properties[] =
    "<?xml version=\"1.0\" encoding=\"utf-8\"?><propfind xmlns=\"DAV:\"><prop><resourcetype/>"
    "<getcontentlength/><getlastmodified/><getetag/></prop></propfind>";

struct web_walk {
    struct server *server;
    const char *prefix;
    enum store_depth depth;
    enum listing_method method;
    struct listing *listing;
    ARRAY(struct request) level, below;
    size_t n_folders;
    struct arena memory;
};

static struct request listing_request(enum listing_method method, const char *folder)
{
    struct request request = {.method = "GET", .name = folder, .limit = LARGEST_PAGE};
    if (method != BY_AUTOINDEX) {
        request.method = "PROPFIND";
        request.body = wanted_properties;
        request.body_size = sizeof wanted_properties - 1;
    }
    return request;
}

static int parse(const struct web_walk *walk, const char *folder, const struct answer *answer,
                 struct page *page, struct js_error *error)
{
    const struct bytes *body = &answer->body;
    if (walk->method == BY_AUTOINDEX)
        return page_parse_autoindex(body->data, body->size, page, error);
    char *root = arena_strdup(&page->memory, walk->server->root);
    const char *path = root && url_decode(root, false)
                           ? arena_printf(&page->memory, "%s%s%.*s", root, *folder ? "/" : "",
                                          (int)strlen(folder) - (*folder != '\0'), folder)
                           : root;
    return path ? page_parse_webdav(&walk->server->libraries, body->data, body->size, path, page,
                                    error)
                : error_no_memory(error);
}

static int take_entry(struct web_walk *walk, struct stored_file file, struct js_error *error)
{
    if (!text_starts(file.path, walk->prefix) || !store_name_is_listed(file.path))
        return 0;
    if (!S_ISDIR(file.mode) || walk->depth == STORE_SHALLOW)
        return listing_add(walk->listing, file, error);
    if (++walk->n_folders > MOST_FOLDERS)
        return error_set(error, E2BIG, "the listing has over %d folders", MOST_FOLDERS);
    const char *folder = arena_printf(&walk->memory, "%s/", file.path);
    return folder && ARRAY_PUSH(walk->below, listing_request(walk->method, folder))
               ? 0
               : error_no_memory(error);
}

static int take_page(struct web_walk *walk, const char *name, const struct answer *answer,
                     struct js_error *error)
{
    const char *folder = name + (*name == '/');
    struct page page = {0};
    struct js_error cause;
    int result = parse(walk, folder, answer, &page, &cause);
    for (size_t i = 0; !result && i < page.entries.count; i++) {
        struct stored_file file = page.entries.items[i];
        file.path = arena_printf(&page.memory, "%s%s", folder, file.path);
        server_describe(walk->server, &file, answer->file.examined);
        result = file.path ? take_entry(walk, file, &cause) : error_no_memory(&cause);
    }
    page_free(&page);
    if (result == -EPROTO && !walk->server->listing_method)
        return server_fail(walk->server, name, error, ENOTSUP,
                           "cannot use the server's listing: %s; " WHAT_TO_ENABLE, cause.message);
    if (result < 0)
        return server_fail(walk->server, name, error, -result,
                           "cannot use the server's listing: %s", cause.message);
    walk->server->listing_method = (int)walk->method;
    return 0;
}

static int take_folder(void *context, size_t index, struct answer *answer, struct js_error *error)
{
    struct web_walk *walk = context;
    const struct request *request = &walk->level.items[index];
    int result = answer_check(walk->server, request, answer, error);
    if (result == -ENOENT)
        return server_fail(walk->server, request->name, error, ESTALE,
                           "it vanished while it was being listed");
    return result ? result : take_page(walk, request->name, answer, error);
}

/* The first answer shows which way the server lists. */
static int list_top(struct web_walk *walk, const char *folder, struct js_error *error)
{
    struct server *server = walk->server;
    struct answer answer = {0};
    struct js_error cause;
    enum listing_method known = (enum listing_method)server->listing_method;
    struct request request = listing_request(walk->method = known ? known : BY_WEBDAV, folder);
    int result = server_ask_one(server, request, &answer, error);
    long first_status = answer.status;
    if (!result && !known && answer.status != 207) {
        request = listing_request(walk->method = BY_AUTOINDEX, folder);
        result = server_ask_one(server, request, &answer, error);
    }
    if (!result && (result = answer_check(server, &request, &answer, &cause)) < 0) {
        bool has_no_way = !known && answer.status == 403 && first_status != 403;
        error_format(error, -result, "%s%s", cause.message,
                     has_no_way ? "; or it lists no folders: " WHAT_TO_ENABLE : "");
    }
    if (!result)
        result = take_page(walk, folder, &answer, error);
    free(answer.body.data);
    return result == -ENOENT && *folder != '/' ? 0 : result;
}

static int list(struct store *store, const char *prefix, const char *after, enum store_depth depth,
                struct listing *listing, struct js_error *error)
{
    (void)after;
    struct web_walk walk = {
        .server = store->server, .prefix = prefix, .depth = depth, .listing = listing};
    const char *slash = strrchr(prefix, '/');
    const char *top =
        slash ? arena_strndup(&walk.memory, prefix, (size_t)(slash + 1 - prefix)) : "/";
    int result = top ? list_top(&walk, top, error) : error_no_memory(error);
    for (int level = 0; !result && walk.below.count && level < STORE_DEEPEST; level++) {
        free(walk.level.items);
        walk.level = walk.below;
        walk.below = (__typeof__(walk.below)){0};
        result =
            server_ask(walk.server, walk.level.items, walk.level.count, take_folder, &walk, error);
    }
    free(walk.level.items);
    free(walk.below.items);
    arena_free(&walk.memory);
    return result;
}

/* Whether each is there already or cannot be made, the next PUT tells. */
static int make_folders(struct store *store, const char *name, struct js_error *error)
{
    struct answer answer = {0};
    int result = server_ask_one(store->server, (struct request){.method = "MKCOL", .name = "/"},
                                &answer, error);
    for (const char *slash = name; !result && (slash = strchr(slash, '/')); slash++) {
        char folder[STORE_LONGEST_NAME + 1];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash + 1 - name), name);
        result = server_ask_one(store->server, (struct request){.method = "MKCOL", .name = folder},
                                &answer, error);
    }
    free(answer.body.data);
    return result;
}

static int put(struct store *store, const char *name, const void *data, size_t size, mode_t mode,
               struct js_error *error)
{
    int result = object_put(store, name, data, size, mode, error);
    if (result == -ENOENT && (result = make_folders(store, name, error)) == 0)
        result = object_put(store, name, data, size, mode, error);
    if (result == -ENOENT)
        return server_fail(store->server, name, error, ENOTSUP,
                           "the server does not make its folder; allow MKCOL, or in nginx set "
                           "`create_full_put_path on;`");
    return result;
}

const struct store_kind store_on_web = {
    .list = list,
    .examine = object_examine,
    .read = object_read,
    .get = object_get,
    .put = put,
    .remove = object_remove,
};
