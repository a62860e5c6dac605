#include "store/url.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

int url_split(const char *text, struct url *url, struct arena *memory)
{
    char *copy = arena_strdup(memory, text), *rest = copy ? strstr(copy, "://") : NULL;
    if (!rest)
        return copy ? -EINVAL : -ENOMEM;
    *url = (struct url){.scheme = copy};
    *rest = '\0';
    rest += strlen("://");
    for (char *c = copy; *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    /* A late @ may end a password that has a /, ? or #, whose start would pass for the host. */
    size_t authority = strcspn(rest, "/?#");
    bool is_bucket = text_equal(copy, "s3") && !memchr(rest, ':', authority);
    if (!is_bucket && strchr(rest + authority, '@'))
        return -EINVAL;
    rest[strcspn(rest, "#")] = '\0';
    char *query = rest;
    strsep(&query, "?");
    url->query = query && *query ? query : NULL;
    char *at = memrchr(rest, '@', authority);
    if (at) {
        *at = '\0';
        url->userinfo = rest;
        rest = at + 1;
    }
    for (size_t n = strlen(rest); n && rest[n - 1] == '/'; n--)
        rest[n - 1] = '\0';
    size_t length = strcspn(rest, "/");
    url->path = rest + length;
    if (!length || strspn(rest, UNRESERVED ":[]") != length)
        return -EINVAL;
    return (url->host = arena_strndup(memory, rest, length)) ? 0 : -ENOMEM;
}

char *url_encode(struct arena *memory, const char *text, const char *kept)
{
    char *encoded = arena_alloc(memory, strlen(text) + 1, 3);
    for (char *out = encoded; out && *text; text++) {
        if (strchr(UNRESERVED, *text) || strchr(kept, *text))
            *out++ = *text;
        else
            out += sprintf(out, "%%%02X", (unsigned char)*text);
    }
    return encoded;
}

static int hex_value(char c)
{
    if (text_is_digit(c))
        return c - '0';
    return (c | ' ') >= 'a' && (c | ' ') <= 'f' ? (c | ' ') - 'a' + 10 : -1;
}

bool url_decode(char *text, bool plus_is_space)
{
    char *out = text;
    for (; *text; text++, out++) {
        if (*text == '%' && hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0) {
            *out = (char)(hex_value(text[1]) * 16 + hex_value(text[2]));
            text += 2;
        } else {
            *out = (char)(plus_is_space && *text == '+' ? ' ' : *text);
        }
        if (!*out)
            return false;
    }
    *out = '\0';
    return true;
}
