#include "probes/compare/words.h"

#include <string.h>

static const char BLANKS[] = " \t\r\n";

/* Copies one word from *text to *out, and moves both on. */
static int take_word(const char **text, char **out, struct js_error *error)
{
    char quote = 0;
    const char *at = *text;
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == quote)
            quote = 0;
        else if (!quote && strchr("'\"", *at))
            quote = *at;
        else if (!quote && (strchr("|&;<>$`*?", *at) || (*at == '~' && at == *text)))
            return error_set(error, EINVAL,
                             "no shell runs the command, so %c means nothing: quote it, or write "
                             "sh -c 'SCRIPT' sh {}",
                             *at);
        else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            *(*out)++ = *++at;
        else
            *(*out)++ = *at;
    }
    *(*out)++ = '\0';
    *text = at;
    return quote ? error_set(error, EINVAL,
                             "the quote %c is not closed (in a file, ; or # after a space starts "
                             "a comment)",
                             quote)
                 : 0;
}

int words_split(const char *text, struct arena *arena, char ***words, struct js_error *error)
{
    size_t length = strlen(text), count = 0;
    char *out = arena_alloc(arena, length + 1, 1);
    if (!out || !(*words = arena_alloc(arena, length / 2 + 3, sizeof **words)))
        return error_no_memory(error);
    for (text += strspn(text, BLANKS); *text; text += strspn(text, BLANKS)) {
        (*words)[count++] = out;
        int result = take_word(&text, &out, error);
        if (result)
            return result;
    }
    return count ? 0 : error_set(error, EINVAL, "the command is empty");
}

bool words_is_plain(const char *word)
{
    for (const char *c = word; *c; c++)
        if (strchr(" \t\r\n'\"\\|&;<>()$`*?~#![]", *c))
            return false;
    return *word;
}

char *words_join(char *const *words, struct arena *arena)
{
    size_t size = 1;
    for (size_t i = 0; words[i]; i++)
        size += 4 * strlen(words[i]) + 3;
    char *text = arena_alloc(arena, size, 1), *end = text;
    for (size_t i = 0; text && words[i]; i++) {
        const char *quote = words_is_plain(words[i]) ? "" : "'";
        end = stpcpy(stpcpy(end, i ? " " : ""), quote);
        for (const char *c = words[i]; *c; c++)
            end = *c == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, c, 1);
        end = stpcpy(end, quote);
    }
    return text;
}
