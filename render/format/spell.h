/* Numbers and times as text. The result lasts to the end of the statement: spell_x(...).text. */
#ifndef RENDER_FORMAT_SPELL_H
#define RENDER_FORMAT_SPELL_H

#include <stdint.h>
#include <stdio.h>

#include "base/quantity.h"
#include "jobstats.h"

/* For programs. */
struct spelt spell_decimal(double number);       /* 15 digits, with no exponent unless it is vast */
struct spelt spell_seconds(int64_t nanoseconds); /* to the microsecond, with no trailing zeros */
const char *spell_bound(enum js_bound bound);    /* "lower", "upper", "estimate", or NULL */
const char *spell_subject(enum js_subject subject); /* "job", "step", "array" or "host" */

/* For people. */
struct spelt spell_time(int64_t nanoseconds); /* 2013-10-01 21:31:10, in the local zone */

/* The ending of a noun after this count. */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* In decimal; printf takes most of a large output's time otherwise. */
void print_integer(FILE *out, uint64_t count);

/* Writes text from users or files so that it cannot drive a terminal. */
void print_safely(FILE *out, const char *text);

/* How many columns print_safely takes, if each character takes one. */
size_t printed_width(const char *text);

#endif
