#include "store/server.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "store/url.h"

#define DEFAULT_REGION "us-east-1"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define KEPT_IN_URLS "/%!$&'()*+,;=:@?"

static bool is_http(const struct url *url)
{
    return text_equal(url->scheme, "http") || text_equal(url->scheme, "https");
}

static int aim_at_web(struct server *server, const struct url *url, struct arena *memory)
{
    server->host = url->host;
    server->origin = arena_printf(memory, "%s://%s", url->scheme, url->host);
    server->root = url_encode(memory, url->path, KEPT_IN_URLS);
    server->query = url->query ? url_encode(memory, url->query, KEPT_IN_URLS) : NULL;
    return server->origin && server->root && (server->query || !url->query) ? 0 : -ENOMEM;
}

/* Amazon wants the bucket in the host's name, where its certificate allows no further dots. */
static int aim_at_s3(struct server *server, const struct url *url, struct arena *memory,
                     struct js_error *error)
{
    struct store_settings *settings = &server->settings;
    const char *bucket = url->host;
    const char *region = settings->region = settings->region ? settings->region : DEFAULT_REGION;
    if (url->query || strpbrk(bucket, ":[]") || (*url->path && !store_name_is_safe(url->path + 1)))
        return server_fail(server, "", error, EINVAL,
                           "expected s3://BUCKET/PREFIX; the server is named by endpoint under "
                           "[store], or $AWS_ENDPOINT_URL");
    if (region[strspn(region, LETTERS "0123456789-_")])
        return server_fail(server, "", error, EINVAL, "the region is not a name like eu-west-1");
    bool in_path = settings->endpoint || strchr(bucket, '.');
    const char *text = settings->endpoint
                           ? settings->endpoint
                           : arena_printf(memory, "https://%s%ss3.%s.amazonaws.com",
                                          in_path ? "" : bucket, in_path ? "" : ".", region);
    struct url endpoint;
    int result = text ? url_split(text, &endpoint, memory) : -ENOMEM;
    if (result == -EINVAL ||
        (!result && (!is_http(&endpoint) || endpoint.userinfo || endpoint.query)))
        return server_fail(server, "", error, EINVAL, "the endpoint must be http(s)://HOST[:PORT]");
    if (result < 0 || aim_at_web(server, &endpoint, memory) < 0)
        return error_no_memory(error);
    const char *prefix = url_encode(memory, url->path, "/");
    server->bucket_path = in_path ? arena_printf(memory, "%s/%s", server->root, bucket) : "";
    server->key_prefix = *url->path ? arena_printf(memory, "%s/", url->path + 1) : "";
    if (!prefix || !server->bucket_path || !server->key_prefix ||
        !(server->root = arena_printf(memory, "%s%s", server->bucket_path, prefix)))
        return error_no_memory(error);
    return 0;
}

static int find_credentials(struct server *server, char *userinfo, struct arena *memory,
                            struct js_error *error)
{
    struct credentials *credentials = &server->credentials;
    int result = 0;
    if (userinfo) {
        char *user = strsep(&userinfo, ":");
        *credentials = (struct credentials){user, userinfo ? userinfo : "", NULL, "the URL"};
        if (!url_decode(user, false) || (userinfo && !url_decode(userinfo, false)))
            result = server_fail(server, "", error, EINVAL, "the user or password holds a NUL");
    } else {
        result = credentials_find(credentials, server->location, server->is_s3,
                                  server->settings.credentials, memory, error);
    }
    return result ? result : credentials_check(credentials, server->is_s3, error);
}

int server_open(struct store *store, const char *location, const char *config,
                struct js_error *error)
{
    struct arena *memory = &store->memory;
    struct server *server = store->server = arena_alloc(memory, 1, sizeof *server);
    if (!server)
        return error_no_memory(error);
    pthread_mutex_init(&server->lock, NULL);
    server->location = store->location;
    struct url url;
    int result = url_split(location, &url, memory);
    if (result == -ENOMEM)
        return error_no_memory(error);
    if (result < 0 || (!is_http(&url) && !text_equal(url.scheme, "s3")))
        return server_fail(server, "", error, EINVAL,
                           "expected http(s)://HOST/PATH or s3://BUCKET/PREFIX, with any /, ? or # "
                           "in a password and any later @ percent-encoded");
    server->is_s3 = !is_http(&url);
    store->kind = server->is_s3 ? &store_in_s3 : &store_on_web;
    result = store_settings_read(&server->settings, config, memory, error);
    if (!result && server->is_s3)
        result = aim_at_s3(server, &url, memory, error);
    else if (!result && aim_at_web(server, &url, memory) < 0)
        result = error_no_memory(error);
    if (!result)
        result = find_credentials(server, url.userinfo, memory, error);
    return result ? result : libraries_load(&server->libraries, error);
}

void server_close(struct server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < server->idle.count && server->idle_owner == getpid(); i++)
        server->libraries.curl_multi_cleanup(server->idle.items[i]);
    free(server->idle.items);
    pthread_mutex_destroy(&server->lock);
}

int server_fail(const struct server *server, const char *name, struct js_error *error, int code,
                const char *format, ...)
{
    char cause[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return error_set(error, code, "%s%s%.400s: %s", server->location,
                     *name && *name != '/' ? "/" : "", name, cause);
}

static bool holds_secret(const struct credentials *credentials, const char *text)
{
    const char *secrets[] = {credentials->user, credentials->password, credentials->token};
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        if (secrets[i] && *secrets[i] && strstr(text, secrets[i]))
            return true;
    return false;
}

/* Only S3's one word for the failure is passed on: the rest may repeat the request's secrets. */
static void spell_status(const struct server *server, const struct answer *answer, char *out,
                         size_t size)
{
    const char *code =
        server->is_s3 && answer->body.size ? strstr(answer->body.data, "<Code>") : NULL;
    char word[64] = "";
    if (code && sscanf(code, "<Code>%63[A-Za-z0-9]", word) == 1 &&
        holds_secret(&server->credentials, word))
        *word = '\0';
    snprintf(out, size, "HTTP %ld%s%s", answer->status, *word ? " " : "", word);
}

static int fail_refused(const struct server *server, const struct request *request,
                        const char *status, struct js_error *error)
{
    const struct credentials *credentials = &server->credentials;
    const char *origin = credentials->origin;
    if (credentials->user || credentials->token)
        return server_fail(server, request->name, error, EACCES,
                           "the server refused %s (%s), with the credentials from %s",
                           request->method, status, origin ? origin : "a file");
    return server_fail(server, request->name, error, EACCES,
                       "the server refused %s (%s), and there are no credentials: %s",
                       request->method, status,
                       origin          ? origin
                       : server->is_s3 ? "set credentials under [store], or $AWS_ACCESS_KEY_ID"
                                       : "set credentials under [store], or $JOBSTATS_HTTP_TOKEN");
}

int answer_check(const struct server *server, const struct request *request,
                 const struct answer *answer, struct js_error *error)
{
    const char *name = request->name;
    long code = answer->status;
    char status[96];
    if (code / 100 == 2)
        return 0;
    spell_status(server, answer, status, sizeof status);
    if (server->is_s3 && code < 500 && code != 403 && code != 404 && *answer->region &&
        !text_equal(answer->region, server->settings.region))
        return server_fail(server, name, error, EINVAL,
                           "%s: the bucket is in %s; set region under [store], or $AWS_REGION",
                           status, answer->region);
    if (code == 401 || code == 403)
        return fail_refused(server, request, status, error);
    if (text_ends(status, "NoSuchBucket"))
        return server_fail(server, "", error, ENXIO, "there is no such bucket (%s)", status);
    if (code == 404 || code == 410)
        return server_fail(server, name, error, ENOENT, "it is not there (%s)", status);
    if (code == 416)
        return server_fail(server, name, error, ESTALE, "it changed while it was being read");
    if (code == 405 || code == 501)
        return server_fail(server, name, error, ENOTSUP,
                           "the server does not allow %s (%s); in nginx, see dav_methods",
                           request->method, status);
    if (code == 413)
        return server_fail(server, name, error, EFBIG,
                           "it is too large for the server (%s); in nginx, see "
                           "client_max_body_size",
                           status);
    return server_fail(server, name, error,
                       code >= 500 || code == 408 || code == 429 ? EAGAIN : EPROTO,
                       "the server answered %s with %s", request->method, status);
}

/* S3's ETag follows the contents. A web server's may follow only the second of the last change,
 * so there `changed` lets callers doubt a file that is brand new. */
void server_describe(const struct server *server, struct stored_file *file, int64_t now)
{
    file->mode = S_ISDIR(file->mode) ? S_IFDIR | 0700 : S_IFREG | 0600;
    file->examined = now;
    if (file->version && (server->is_s3 || !file->modified))
        file->changed = 0;
    else
        file->changed = file->modified ? file->modified : now;
}
