/* Commands as text. Quotes and backslashes group words as in a shell, and nothing is expanded. */
#ifndef PROBES_COMPARE_WORDS_H
#define PROBES_COMPARE_WORDS_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

/* *words ends with NULL, and has room for one more. What only a shell could do is refused. */
int words_split(const char *text, struct arena *arena, char ***words, struct js_error *error);

/* The text that splits into these words. NULL without memory. */
char *words_join(char *const *words, struct arena *arena);

/* Whether a shell would take it as one word, as it is. */
bool words_is_plain(const char *word);

#endif
