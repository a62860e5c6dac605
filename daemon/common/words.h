/* Strings laid end to end, each with its NUL: the form of requests, replies and the state file. */
#ifndef DAEMON_COMMON_WORDS_H
#define DAEMON_COMMON_WORDS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

void words_put(FILE *out, const char *word);
void words_put_number(FILE *out, uint64_t number);

/* The first failure sticks, and later reads give "" and 0. */
struct words {
    const char *next, *end;
    bool broken;
};

const char *words_get(struct words *words);
uint64_t words_get_number(struct words *words, uint64_t most);

#endif
