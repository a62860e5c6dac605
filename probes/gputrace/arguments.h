/* The arguments of a HIP call. */
#ifndef PROBES_GPUTRACE_ARGUMENTS_H
#define PROBES_GPUTRACE_ARGUMENTS_H

#include <stddef.h>

struct argument {
    char *value; /* NULL if there is none */
    size_t length;
};

/* Turns `a=1, b={c=2, d=3}` into `a(1) b({c=2, d=3})`, the older form, which it leaves as it is.
 * `out` has room for twice the text. Returns the end of what it wrote. */
char *arguments_rewrite(const char *text, char *out);

/* In the rewritten form. Quotes around the value are left out. */
struct argument arguments_find(char *text, const char *key);

#endif
