#include "render/format/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "render/format/spell.h"

/* <, > and & are escaped too, so that the output can lie inside an HTML script element. */
static bool is_plain(char c)
{
    return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<' && c != '>' && c != '&';
}

static void write_string(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text) {
        if (is_plain(*text)) {
            putc_unlocked(*text++, out);
            continue;
        }
        uint32_t c = 0xfffd;
        size_t length = text_decode(text, &c);
        bool reorders = c >= 0x2028 && c <= 0x2069;
        if (c == '"' || c == '\\')
            fprintf(out, "\\%c", (char)c);
        else if (!length || c < 0xa0 || reorders)
            fprintf(out, "\\u%04" PRIx32, c);
        else
            fwrite(text, 1, length, out);
        text += length ? length : 1;
    }
    putc('"', out);
}

static void start_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc(',', json->out);
    json->needs_comma = true;
    if (key) {
        write_string(json->out, key);
        putc(':', json->out);
    }
}

static void write_literal(struct json *json, const char *key, const char *literal)
{
    start_value(json, key);
    fputs(literal, json->out);
}

void json_open(struct json *json, const char *key, char bracket)
{
    start_value(json, key);
    putc(bracket, json->out);
    json->needs_comma = false;
    json->depth++;
}

void json_close(struct json *json, char bracket)
{
    putc(bracket, json->out);
    json->needs_comma = --json->depth > 0;
    if (!json->depth)
        putc('\n', json->out);
}

void json_text(struct json *json, const char *key, const char *text)
{
    write_literal(json, key, text ? "" : "null");
    if (text)
        write_string(json->out, text);
}

void json_count(struct json *json, const char *key, uint64_t count)
{
    start_value(json, key);
    print_integer(json->out, count);
}

void json_thousandths(struct json *json, const char *key, uint64_t count)
{
    json_count(json, key, count / 1000);
    if (count % 1000)
        fprintf(json->out, ".%03u", (unsigned)(count % 1000));
}

void json_number(struct json *json, const char *key, double number)
{
    write_literal(json, key, isfinite(number) ? spell_decimal(number).text : "null");
}

void json_time(struct json *json, const char *key, int64_t nanoseconds)
{
    write_literal(json, key, spell_seconds(nanoseconds).text);
}

void json_bool(struct json *json, const char *key, bool value)
{
    write_literal(json, key, value ? "true" : "false");
}
