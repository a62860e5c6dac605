/* Writes JSON as it goes, a line for each outermost value. It is not jansson, which cannot hold
 * unsigned 64-bit integers. In an array, and at the top, `key` is NULL. */
#ifndef RENDER_FORMAT_JSON_H
#define RENDER_FORMAT_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start with {.out = FILE}. */
struct json {
    FILE *out;
    unsigned depth;
    bool needs_comma;
};

void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

void json_text(struct json *json, const char *key, const char *text); /* NULL gives null */
void json_count(struct json *json, const char *key, uint64_t count);
void json_thousandths(struct json *json, const char *key, uint64_t count); /* exactly */
void json_number(struct json *json, const char *key, double number);       /* NaN gives null */
void json_time(struct json *json, const char *key, int64_t nanoseconds);   /* in seconds */
void json_bool(struct json *json, const char *key, bool value);

#endif
