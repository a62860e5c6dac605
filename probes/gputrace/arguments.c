#include "probes/gputrace/arguments.h"

#include <ctype.h>

#include "base/text.h"

/* How far it is to the first `stop` outside brackets and quotes, or to the end. */
static size_t span_to(const char *text, char stop)
{
    size_t depth = 0, at = 0;
    for (bool quoted = false; text[at]; at++) {
        char c = text[at];
        quoted ^= c == '"';
        if (quoted)
            continue;
        if (!depth && c == stop)
            break;
        if (c == '(' || c == '{')
            depth++;
        else if (depth && (c == ')' || c == '}'))
            depth--;
    }
    return at;
}

static size_t key_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

char *arguments_rewrite(const char *text, char *out)
{
    for (size_t key; (key = key_length(text)) && text[key] == '=';) {
        const char *value = text + key + 1;
        size_t length = span_to(value, ',');
        out = mempcpy(out, text, key);
        *out++ = '(';
        out = mempcpy(out, value, length);
        *out++ = ')';
        text = value + length + strspn(value + length, ", ");
        if (*text)
            *out++ = ' ';
    }
    return stpcpy(out, text);
}

struct argument arguments_find(char *text, const char *key)
{
    if (!strstr(text, key))
        return (struct argument){0};
    for (size_t name; *(text += strspn(text, ", ")) && text[name = key_length(text)] == '(';) {
        struct argument found = {text + name + 1, span_to(text + name + 1, ')')};
        if (name == strlen(key) && text_starts(text, key)) {
            bool quoted =
                found.length > 1 && *found.value == '"' && found.value[found.length - 1] == '"';
            return (struct argument){found.value + quoted, found.length - 2 * (size_t)quoted};
        }
        text = found.value + found.length + (found.value[found.length] != 0);
    }
    return (struct argument){0};
}
