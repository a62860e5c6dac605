/* The form of requests and of the packets of `jobstats run`: MESSAGE_VERSION and then the fields,
 * each a MessagePack string or unsigned integer. In version 1, which the state file uses, there is
 * no such first byte, and every field is text that ends in a NUL. */
#ifndef RECORD_MESSAGE_H
#define RECORD_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    MESSAGE_VERSION = 2
};

/* The caller checks the stream. */
struct message_writer {
    FILE *out;
    int version;
};

struct message_writer message_begin(FILE *out, int version);
void message_put_text(struct message_writer writer, const char *text);
void message_put_number(struct message_writer writer, uint64_t number);

/* It allocates nothing. After the first failure `broken` stays set, and reads give "" and 0. */
struct message {
    char *next, *end;
    int version;
    bool broken;
};

/* Reading changes the data, and texts point into it. */
struct message message_open(char *data, size_t size);
const char *message_get_text(struct message *message);
uint64_t message_get_number(struct message *message, uint64_t most);

#endif
