/* A run as nested maps and arrays: the one shape of the JSON and MessagePack exports. */
#ifndef RENDER_EXPORT_DOCUMENT_H
#define RENDER_EXPORT_DOCUMENT_H

#include "render/export/export.h"

/* In an array, and at the top, `key` is NULL. */
struct encoder {
    void *state;
    void (*open)(void *state, const char *key, char bracket, size_t n_items);
    void (*close)(void *state, char bracket);
    void (*text)(void *state, const char *key, const char *text); /* NULL gives null */
    void (*count)(void *state, const char *key, uint64_t count);
    void (*number)(void *state, const char *key, double number);
    void (*time)(void *state, const char *key, int64_t nanoseconds);
    void (*flag)(void *state, const char *key, bool value);
};

int export_document(struct export *export, struct encoder encoder, struct js_error *error);

/* The same as JSON, without the hosts. */
void export_json_identity(const struct export *export, FILE *out);

enum {
    N_IDENTITY_ITEMS = 7
};

/* Writes that many items of a map that is open. */
void export_identity(const struct export *export, const struct encoder *to);

#endif
