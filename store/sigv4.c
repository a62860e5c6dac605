#include "store/sigv4.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

enum {
    DIGEST = SHA256_DIGEST_LENGTH
};

struct hex {
    char text[2 * DIGEST + 1];
};

static struct hex to_hex(const unsigned char *digest)
{
    struct hex hex;
    for (size_t i = 0; i < DIGEST; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", digest[i]);
    return hex;
}

/* Each text is authenticated with the result for the one before as its key. */
static bool chain(const struct libraries *libraries, const char *secret, const char *const *texts,
                  size_t n_texts, unsigned char *out)
{
    unsigned char key[DIGEST];
    for (size_t i = 0; i < n_texts; i++) {
        if (!libraries->HMAC(libraries->EVP_sha256(), i ? (const void *)key : secret,
                             i ? DIGEST : (int)strlen(secret), (const unsigned char *)texts[i],
                             strlen(texts[i]), out, NULL))
            return false;
        memcpy(key, out, DIGEST);
    }
    return true;
}

bool sigv4_sign(const struct libraries *libraries, const struct credentials *credentials,
                const struct sigv4_request *request, const char *headers[SIGV4_MOST_HEADERS],
                struct arena *memory)
{
    char day[16], moment[24];
    struct tm utc;
    gmtime_r(&request->time, &utc);
    strftime(day, sizeof day, "%Y%m%d", &utc);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &utc);
    struct hex body = to_hex(request->body_hash);
    const char *token = credentials->token;
    const char *names = token ? "host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
                              : "host;x-amz-content-sha256;x-amz-date";
    headers[1] = arena_printf(memory, "x-amz-content-sha256:%s", body.text);
    headers[2] = arena_printf(memory, "x-amz-date:%s", moment);
    headers[3] = token ? arena_printf(memory, "x-amz-security-token:%s", token) : NULL;
    if (!headers[1] || !headers[2] || (token && !headers[3]))
        return false;

    unsigned char digest[DIGEST];
    const char *canonical =
        arena_printf(memory, "%s\n%s\n%s\nhost:%s\n%s\n%s\n%s%s\n%s\n%s", request->method,
                     request->path, request->query, request->host, headers[1], headers[2],
                     token ? headers[3] : "", token ? "\n" : "", names, body.text);
    const char *scope = arena_printf(memory, "%s/%s/s3/aws4_request", day, request->region);
    const char *secret = arena_printf(memory, "AWS4%s", credentials->password);
    if (!canonical || !scope || !secret ||
        !libraries->SHA256((const unsigned char *)canonical, strlen(canonical), digest))
        return false;
    const char *to_sign =
        arena_printf(memory, ALGORITHM "\n%s\n%s\n%s", moment, scope, to_hex(digest).text);
    const char *texts[] = {day, request->region, "s3", "aws4_request", to_sign};
    if (!to_sign || !chain(libraries, secret, texts, COUNT_OF(texts), digest))
        return false;
    headers[0] = arena_printf(
        memory, "Authorization: " ALGORITHM " Credential=%s/%s,SignedHeaders=%s,Signature=%s",
        credentials->user, scope, names, to_hex(digest).text);
    return headers[0];
}
