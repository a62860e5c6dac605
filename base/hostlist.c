#include "base/hostlist.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"

enum {
    MOST_DIGITS = 18
};

struct number_range {
    uint64_t first, last;
    int width; /* 007 keeps its zeros */
    int longest;
};

static const char *scan_number(const char *at, uint64_t *number, int *digits)
{
    size_t length = strspn(at, "0123456789");
    if (!length || length > MOST_DIGITS)
        return NULL;
    *number = strtoull(at, NULL, 10);
    *digits = (int)length;
    return at + length;
}

/* Reads 7 or 01-04, and returns the comma or bracket after it; NULL if it is anything else. */
static const char *scan_range(const char *at, struct number_range *range)
{
    *range = (struct number_range){0};
    at = scan_number(at, &range->first, &range->width);
    range->last = range->first;
    range->longest = range->width;
    if (at && *at == '-')
        at = scan_number(at + 1, &range->last, &range->longest);
    if (range->longest < range->width)
        range->longest = range->width;
    return at && (*at == ',' || *at == ']') && range->first <= range->last ? at : NULL;
}

static uint64_t capped(uint64_t count)
{
    return count > HOSTLIST_MAX_HOSTS ? HOSTLIST_MAX_HOSTS + 1 : count;
}

/* Returns the end of the pattern that starts at `at`, or NULL if it is malformed. */
static const char *measure(const char *at, uint64_t *count, size_t *length)
{
    *count = 1;
    *length = 0;
    for (; *at && !strchr(SEPARATORS, *at); at++) {
        if (*at != '[') {
            if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
                return NULL;
            ++*length;
            continue;
        }
        uint64_t choices = 0;
        int longest = 0;
        do {
            struct number_range range;
            at = scan_range(at + 1, &range);
            if (!at)
                return NULL;
            choices = capped(choices + range.last - range.first + 1);
            longest = range.longest > longest ? range.longest : longest;
        } while (*at == ',');
        *count = capped(*count * choices);
        *length += (size_t)longest;
    }
    return at;
}

int hostlist_count(const char *list, struct js_error *error)
{
    uint64_t total = 0;
    for (const char *at = list; *(at += strspn(at, SEPARATORS));) {
        uint64_t count;
        size_t length;
        const char *end = measure(at, &count, &length);
        if (!end)
            return error_set(error, EINVAL, "'%.60s' is not a list of hosts such as n[01-04],m7",
                             at);
        if (length > HOSTLIST_MAX_NAME)
            return error_set(error, E2BIG, "the host name '%.60s...' is over %d characters", at,
                             HOSTLIST_MAX_NAME);
        total += count;
        if (total > HOSTLIST_MAX_HOSTS)
            return error_set(error, E2BIG, "'%.60s' names more than %d hosts", list,
                             HOSTLIST_MAX_HOSTS);
        at = end;
    }
    return (int)total;
}

struct expansion {
    hostlist_fn *take;
    void *context;
    struct js_error *error;
    char name[HOSTLIST_MAX_NAME + 1];
};

/* Completes the first `length` characters of the name in every way that the pattern allows. */
static int complete(struct expansion *expansion, const char *at, size_t length)
{
    size_t plain = strcspn(at, "[" SEPARATORS);
    memcpy(expansion->name + length, at, plain);
    length += plain;
    at += plain;
    expansion->name[length] = '\0';
    if (*at != '[')
        return expansion->take(expansion->context, expansion->name, expansion->error);
    const char *rest = strchr(at, ']') + 1;
    struct number_range range;
    while (*at != ']' && (at = scan_range(at + 1, &range)))
        for (uint64_t number = range.first; number <= range.last; number++) {
            int digits = snprintf(expansion->name + length, sizeof expansion->name - length,
                                  "%0*llu", range.width, (unsigned long long)number);
            int result = complete(expansion, rest, length + (size_t)digits);
            if (result < 0)
                return result;
        }
    return 0;
}

int hostlist_expand(const char *list, hostlist_fn *take, void *context, struct js_error *error)
{
    struct expansion expansion = {take, context, error, ""};
    int result = hostlist_count(list, error);
    for (const char *at = list; result >= 0 && at && *(at += strspn(at, SEPARATORS));) {
        uint64_t count;
        size_t length;
        result = complete(&expansion, at, 0);
        at = measure(at, &count, &length);
    }
    return result < 0 ? result : 0;
}
