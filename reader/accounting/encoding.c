#include "reader/accounting/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <sys/types.h>

#include "base/text.h"

enum {
    MOST_GROWTH = 3 /* bytes of UTF-8 for a byte of either encoding */
};

/* Returns the length written, or -errno. */
static ssize_t to_utf8(const char *encoding, const char *text, size_t size, char *out)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return -EILSEQ;
    char *in = (char *)text, *end = out;
    size_t room = size * MOST_GROWTH;
    /* EINVAL is a last character that was cut short. */
    bool sound = iconv(converter, &in, &size, &end, &room) != (size_t)-1 || errno == EINVAL;
    iconv_close(converter);
    return sound ? end - out : -EILSEQ;
}

static const char *wide_encoding(const struct contents *contents)
{
    const char *text = contents->data;
    if (contents->size < 4)
        return NULL;
    if (text_starts(text, "\xff\xfe") || (text[0] && !text[1] && text[2] && !text[3]))
        return "UTF-16LE";
    return text_starts(text, "\xfe\xff") ? "UTF-16BE" : NULL;
}

int encoding_normalise(struct contents *contents, struct bytes *converted)
{
    const char *wide = wide_encoding(contents);
    bool only_returns = !memchr(contents->data, '\n', contents->size) &&
                        memchr(contents->data, '\r', contents->size);
    if (wide || only_returns) {
        if (bytes_reserve(converted, contents->size * (wide ? MOST_GROWTH : 1)) < 0)
            return -ENOMEM;
        ssize_t size = (ssize_t)contents->size;
        if (!wide)
            memcpy(converted->data, contents->data, contents->size);
        else if ((size = to_utf8(wide, contents->data, contents->size, converted->data)) < 0)
            return (int)size;
        bytes_finish(converted, (size_t)size);
        for (char *at = converted->data; only_returns && (at = strchr(at, '\r'));)
            *at = '\n';
        contents->data = converted->data;
        contents->size = converted->size;
    }
    if (text_starts(contents->data, "\xef\xbb\xbf")) {
        contents->data += 3;
        contents->size -= 3;
    }
    return wide || only_returns;
}

const char *encoding_repair(const char *text, struct arena *memory)
{
    const char *at = text;
    uint32_t code_point;
    for (size_t length; *at && (length = text_decode(at, &code_point));)
        at += length;
    if (!*at)
        return text;
    char *copy = arena_alloc(memory, strlen(text) + 1, MOST_GROWTH);
    return copy && to_utf8("CP1252", text, strlen(text), copy) < 0 ? text : copy;
}
