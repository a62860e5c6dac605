#include "store/transfer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "store/listings.h"
#include "store/sigv4.h"
#include "store/url.h"

enum {
    MOST_REDIRECTS = 5,
    SLOWEST = 100, /* bytes a second; less, for as long as the timeout, is a stall */
    LONGEST_COMPLAINT = 16 << 10,
    MOST_HEADER_BYTES = 256 << 10,
    WORTH_ASKING_FIRST = 1 << 20 /* whether the server will take a body */
};

static void forget_answer(struct transfer *transfer)
{
    transfer->answer = (struct answer){.body = transfer->answer.body, .file.size = SIZE_UNKNOWN};
    transfer->answer.body.size = 0;
    transfer->retry_after = 0;
    transfer->range_start = SIZE_UNKNOWN;
}

/* bytes FIRST-LAST/SIZE */
static void take_range(struct transfer *transfer, char *value)
{
    char *last = strchr(value, '-'), *size = strchr(value, '/');
    if (!text_starts(value, "bytes ") || !last || !size)
        return;
    *last = '\0';
    text_to_u64(value + strlen("bytes "), &transfer->range_start);
    text_to_u64(size + 1, &transfer->answer.file.size);
}

static void take_field(struct transfer *transfer, const char *name, char *value)
{
    struct answer *answer = &transfer->answer;
    uint64_t seconds;
    if (!strcasecmp(name, "content-length") && answer->status != 206)
        text_to_u64(value, &answer->file.size);
    else if (!strcasecmp(name, "content-range") && answer->status == 206)
        take_range(transfer, value);
    else if (!strcasecmp(name, "etag"))
        answer->file.version = etag_version(value);
    else if (!strcasecmp(name, "last-modified"))
        answer->file.modified = server_time(value);
    else if (!strcasecmp(name, "date"))
        answer->file.examined = server_time(value);
    else if (!strcasecmp(name, "retry-after") && text_to_u64(value, &seconds) && seconds < INT_MAX)
        transfer->retry_after = (long)seconds;
    else if (!strcasecmp(name, "x-amz-bucket-region"))
        snprintf(answer->region, sizeof answer->region, "%.*s",
                 (int)strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-"), value);
}

static size_t take_header(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    char line[512], *value = line;
    transfer->header_bytes += size;
    if (transfer->header_bytes > MOST_HEADER_BYTES)
        return 0;
    snprintf(line, sizeof line, "%.*s", (int)size, data);
    line[strcspn(line, "\r\n")] = '\0';
    if (text_starts(line, "HTTP/")) {
        forget_answer(transfer);
        transfer->answer.status = strtol(line + strcspn(line, " "), NULL, 10);
    } else if (strsep(&value, ":") && value) {
        take_field(transfer, line, value + strspn(value, " \t"));
    }
    return size;
}

static size_t take_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    const struct request *request = transfer->request;
    struct bytes *body = &transfer->answer.body;
    long status = transfer->answer.status;
    bool is_wanted = status / 100 == 2 && (request->size || request->limit);
    size_t most = !is_wanted ? LONGEST_COMPLAINT : request->size ? request->size : request->limit;
    size_t skipped = 0;
    if (status == 200 && transfer->received < request->offset) /* it ignored the range */
        skipped = request->offset - transfer->received < size
                      ? (size_t)(request->offset - transfer->received)
                      : size;
    transfer->received += size;
    size_t taken = size - skipped < most - body->size ? size - skipped : most - body->size;
    uint64_t declared = transfer->answer.file.size;
    if (is_wanted && !request->size &&
        (taken < size || (declared != SIZE_UNKNOWN && declared > most)))
        transfer->failure = EFBIG;
    else if (bytes_reserve(body, body->size + taken) < 0)
        transfer->failure = ENOMEM;
    if (transfer->failure)
        return 0;
    memcpy(body->data + body->size, data + skipped, taken);
    body->size += taken;
    transfer->has_enough = skipped + taken < size;
    return transfer->has_enough ? 0 : size;
}

static size_t give_body(char *out, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    size_t left = transfer->request->body_size - transfer->sent;
    size = size < left ? size : left;
    if (size)
        memcpy(out, (const char *)transfer->request->body + transfer->sent, size);
    transfer->sent += size;
    return size;
}

/* libcurl starts again if a connection that it had kept turns out to be closed. */
static int rewind_body(void *context, curl_off_t offset, int origin)
{
    struct transfer *transfer = context;
    transfer->sent = 0;
    return !offset && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static bool add_header(struct transfer *transfer, const char *line)
{
    struct curl_slist *longer =
        line ? transfer->server->libraries.curl_slist_append(transfer->headers, line) : NULL;
    transfer->headers = longer ? longer : transfer->headers;
    return longer;
}

#define ADD_HEADER(...) add_header(transfer, arena_printf(&transfer->memory, __VA_ARGS__))
#define SET(option, value) \
    (transfer->server->libraries.curl_easy_setopt(transfer->handle, CURLOPT_##option, value) == 0)

static bool sign(struct transfer *transfer, const char *path, const unsigned char *body_hash)
{
    const struct server *server = transfer->server;
    const struct request *request = transfer->request;
    const char *headers[SIGV4_MOST_HEADERS];
    struct sigv4_request signed_part = {.method = request->method,
                                        .host = server->host,
                                        .region = server->settings.region,
                                        .path = path,
                                        .query = request->query ? request->query : "",
                                        .body_hash = body_hash,
                                        .time = time(NULL)};
    bool good = ADD_HEADER("Host: %s", server->host) &&
                sigv4_sign(&server->libraries, &server->credentials, &signed_part, headers,
                           &transfer->memory);
    for (size_t i = 0; good && i < SIGV4_MOST_HEADERS && headers[i]; i++)
        good = add_header(transfer, headers[i]);
    return good;
}

static bool authorise(struct transfer *transfer, const char *path, const unsigned char *body_hash)
{
    const struct credentials *credentials = &transfer->server->credentials;
    if (transfer->server->is_s3)
        return !credentials->user || sign(transfer, path, body_hash);
    if (credentials->token)
        return ADD_HEADER("Authorization: Bearer %s", credentials->token);
    return !credentials->user ||
           (SET(USERNAME, credentials->user) && SET(PASSWORD, credentials->password));
}

static bool is_own_url(const struct server *server, const char *url)
{
    size_t length = strlen(server->origin);
    return strncasecmp(url, server->origin, length) == 0 && url[length] == '/';
}

static const char *path_of(struct transfer *transfer)
{
    const struct server *server = transfer->server;
    const struct request *request = transfer->request;
    if (request->query)
        return *server->bucket_path ? server->bucket_path : "/";
    const char *name = url_encode(&transfer->memory, request->name, "/");
    bool needs_slash = *request->name ? *request->name != '/' : !*server->root;
    return name ? arena_printf(&transfer->memory, "%s%s%s", server->root, needs_slash ? "/" : "",
                               name)
                : NULL;
}

static bool aim(struct transfer *transfer, const unsigned char *body_hash)
{
    const struct server *server = transfer->server;
    const char *target = transfer->redirected_to, *path = path_of(transfer);
    if (target && !is_own_url(server, target))
        return SET(URL, target);
    const char *query = transfer->request->query ? transfer->request->query : server->query;
    query = target && strchr(target, '?') ? NULL : query;
    const char *url =
        path ? arena_printf(&transfer->memory, "%s%s%s%s", target ? target : server->origin,
                            target ? "" : path, query ? "?" : "", query ? query : "")
             : NULL;
    return url && SET(URL, url) && authorise(transfer, path, body_hash);
}

static bool set_method(struct transfer *transfer, const unsigned char *body_hash)
{
    const struct request *request = transfer->request;
    unsigned char base64[2 * SHA256_DIGEST_LENGTH];
    if (text_equal(request->method, "HEAD"))
        return SET(NOBODY, 1L);
    bool is_put = text_equal(request->method, "PUT"), good = SET(CUSTOMREQUEST, request->method);
    if (good && (is_put || request->body))
        good = SET(UPLOAD, 1L) && SET(INFILESIZE_LARGE, (curl_off_t)request->body_size) &&
               SET(READFUNCTION, give_body) && SET(READDATA, transfer) &&
               SET(SEEKFUNCTION, rewind_body) && SET(SEEKDATA, transfer);
    if (good && request->body_size < WORTH_ASKING_FIRST)
        good = add_header(transfer, "Expect:");
    if (good && is_put && !transfer->server->is_s3) {
        transfer->server->libraries.EVP_EncodeBlock(base64, body_hash, SHA256_DIGEST_LENGTH);
        good = ADD_HEADER("Repr-Digest: sha-256=:%s:", base64);
    }
    if (good && text_equal(request->method, "PROPFIND"))
        good = add_header(transfer, "Depth: 1") &&
               add_header(transfer, "Content-Type: application/xml");
    if (good && request->size)
        good = ADD_HEADER("Range: bytes=%" PRIu64 "-%" PRIu64, request->offset,
                          request->offset + request->size - 1);
    return good;
}

static bool set_policy(struct transfer *transfer)
{
    const struct store_settings *settings = &transfer->server->settings;
    return SET(NOSIGNAL, 1L) && SET(USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION) &&
           SET(ERRORBUFFER, transfer->curl_error) && SET(SSL_VERIFYPEER, 1L) &&
           SET(SSL_VERIFYHOST, 2L) && SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           (!settings->ca_file || SET(CAINFO, settings->ca_file)) &&
           SET(CONNECTTIMEOUT, (long)settings->timeout) && SET(LOW_SPEED_LIMIT, (long)SLOWEST) &&
           SET(LOW_SPEED_TIME, (long)settings->timeout) && SET(HEADERFUNCTION, take_header) &&
           SET(HEADERDATA, transfer) && SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, transfer) &&
           SET(PRIVATE, transfer);
}

int transfer_begin(struct transfer *transfer, struct js_error *error)
{
    const struct libraries *libraries = &transfer->server->libraries;
    const struct request *request = transfer->request;
    unsigned char body_hash[SHA256_DIGEST_LENGTH];
    forget_answer(transfer);
    transfer->sent = transfer->received = transfer->header_bytes = 0;
    transfer->has_enough = false;
    *transfer->curl_error = '\0';
    transfer->handle = libraries->curl_easy_init();
    bool good =
        transfer->handle &&
        libraries->SHA256(request->body ? request->body : "", request->body_size, body_hash) &&
        set_policy(transfer) && set_method(transfer, body_hash) && aim(transfer, body_hash) &&
        SET(HTTPHEADER, transfer->headers);
    return good ? 0 : error_no_memory(error);
}

static int fail_transport(const struct transfer *transfer, CURLcode code, struct js_error *error)
{
    const struct server *server = transfer->server;
    const char *name = transfer->request->name, *cause = transfer->curl_error;
    /* After a redirect, libcurl's words may quote what the server chose. */
    if (!*cause || transfer->redirected_to)
        cause = server->libraries.curl_easy_strerror(code);
    switch (code) {
    case CURLE_OUT_OF_MEMORY:
        return error_no_memory(error);
#if LIBCURL_VERSION_NUM < 0x073e00 /* from 7.62, these two are one */
    case CURLE_SSL_CACERT:
#endif
    case CURLE_PEER_FAILED_VERIFICATION:
        return server_fail(server, name, error, EPROTO,
                           "the server's certificate is not trusted (%s); for a private CA, set "
                           "ca_file under [store]",
                           cause);
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_URL_MALFORMAT:
        return server_fail(server, name, error, EINVAL, "%s", cause);
    case CURLE_WRITE_ERROR:
        return server_fail(server, name, error, EPROTO, "the server sent over %d KiB of headers",
                           MOST_HEADER_BYTES >> 10);
    case CURLE_UNSUPPORTED_PROTOCOL:
        return server_fail(server, name, error, EPROTO, "the server does not speak HTTP");
    default:
        return server_fail(server, name, error, EAGAIN, "%s", cause);
    }
}

/* A request that changes something goes on only where the server says that it may be repeated. */
static int follow(struct transfer *transfer, const char *target, struct js_error *error)
{
    const struct server *server = transfer->server;
    const char *name = transfer->request->name, *method = transfer->request->method;
    const char *from = transfer->redirected_to ? transfer->redirected_to : server->origin;
    bool only_reads =
        text_equal(method, "GET") || text_equal(method, "HEAD") || text_equal(method, "PROPFIND");
    if (!only_reads && transfer->answer.status != 307 && transfer->answer.status != 308)
        return 0;
    if (strncasecmp(target, "https://", 8) != 0 &&
        (strncasecmp(target, "http://", 7) != 0 || strncasecmp(from, "http://", 7) != 0))
        return server_fail(server, name, error, EPROTO,
                           "the server redirects to a URL that is not https");
    if (++transfer->n_redirects > MOST_REDIRECTS)
        return server_fail(server, name, error, EPROTO, "the server redirects over %d times",
                           MOST_REDIRECTS);
    transfer->redirected_to = arena_strdup(&transfer->memory, target);
    return transfer->redirected_to ? TRANSFER_REDIRECTED : error_no_memory(error);
}

int transfer_conclude(struct transfer *transfer, CURLcode code, struct js_error *error)
{
    struct server *server = transfer->server;
    const struct request *request = transfer->request;
    struct answer *answer = &transfer->answer;
    char *target = NULL;
    if (transfer->failure == EFBIG)
        return server_fail(server, request->name, error, EFBIG, "the answer is over %zu bytes",
                           request->limit);
    if (transfer->failure || bytes_reserve(&answer->body, answer->body.size) < 0)
        return error_no_memory(error);
    if (code && !transfer->has_enough)
        return fail_transport(transfer, code, error);
    bytes_finish(&answer->body, answer->body.size);
    server_describe(server, &answer->file,
                    answer->file.examined ? answer->file.examined
                                          : time(NULL) * INT64_C(1000000000));
    server->libraries.curl_easy_getinfo(transfer->handle, CURLINFO_REDIRECT_URL, &target);
    if (target && !server->is_s3)
        return follow(transfer, target, error);
    if (answer->status == 206 && (!request->size || transfer->range_start != request->offset))
        return server_fail(server, request->name, error, EPROTO,
                           "the server sent another range than was asked for");
    if (answer->status == 200 && request->size && answer->file.size != request->size)
        server->ignores_ranges = true;
    return answer_check(server, request, answer, error) == -EAGAIN ? -EAGAIN : 0;
}

void transfer_end(struct transfer *transfer)
{
    transfer->server->libraries.curl_easy_cleanup(transfer->handle);
    transfer->server->libraries.curl_slist_free_all(transfer->headers);
    transfer->handle = NULL;
    transfer->headers = NULL;
}

void transfer_free(struct transfer *transfer)
{
    free(transfer->answer.body.data);
    arena_free(&transfer->memory);
}
