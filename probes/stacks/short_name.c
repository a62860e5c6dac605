#include "probes/stacks/short_name.h"

#include "base/text.h"

#define DOTS "..."
#define UNNAMED "(anonymous namespace)::"

enum {
    DEEPEST = 4,
    LONGEST = 4096
};

/* The brackets in operator<< and operator() are no brackets. */
static size_t operator_length(const char *at)
{
    size_t length = strlen("operator");
    if (*at != 'o' || !text_starts(at, "operator"))
        return 0;
    if (text_starts(at + length, "()") || text_starts(at + length, "[]"))
        return length + 2;
    length += strspn(at + length, "<>=-");
    return length + (at[length] == ' ');
}

/* Returns where the name begins after a return type. */
static const char *fold(const char *at, int most_depth, char *out)
{
    const char *start = out, *end = out + LONGEST - 32;
    bool has_parameters = false;
    for (int depth = 0; *at && out < end;) {
        size_t plain = operator_length(at);
        if (text_starts(at, UNNAMED)) {
            at += strlen(UNNAMED);
        } else if (plain) {
            out = depth <= most_depth ? mempcpy(out, at, plain < 16 ? plain : 16) : out;
            at += plain;
        } else {
            depth -= depth && strchr(">)}]", *at);
            if (depth <= most_depth)
                *out++ = *at;
            has_parameters |= !depth && *at == '(';
            if (!depth && *at == ' ' && !has_parameters && !strchr("<([", at[1]))
                start = out;
            if (strchr("<({[", *at) && depth++ == most_depth && !strchr(">)}]", at[1]))
                out = stpcpy(out, DOTS);
            at++;
        }
    }
    *out = '\0';
    return start;
}

const char *short_name(const char *name, struct short_name *out)
{
    char folded[LONGEST];
    if (strlen(name) <= SHORT_NAME_LENGTH)
        return name;
    memset(folded, 0, sizeof folded);
    const char *rest = folded;
    for (int depth = DEEPEST; depth >= 0; depth--) {
        const char *after_type = fold(name, depth, folded);
        rest = strlen(folded) <= SHORT_NAME_LENGTH || !strchr(folded, '(') ? folded : after_type;
        if (strlen(rest) <= SHORT_NAME_LENGTH)
            break;
    }
    size_t length = strlen(rest), head = length, tail = length;
    if (length > SHORT_NAME_LENGTH) {
        head = SHORT_NAME_LENGTH / 2;
        tail = length - (SHORT_NAME_LENGTH - head - strlen(DOTS));
    }
    while (head && (rest[head] & 0xc0) == 0x80) /* not within a character */
        head--;
    while ((rest[tail] & 0xc0) == 0x80)
        tail++;
    char *end = mempcpy(out->text, rest, head);
    stpcpy(stpcpy(end, head < tail ? DOTS : ""), rest + tail);
    return out->text;
}
