/* What a writer has to say beside its output. The caller decides where that goes.
 * Failures are returned as -errno, and described in a struct js_error, which must not be NULL. */
#ifndef RENDER_FORMAT_MESSAGES_H
#define RENDER_FORMAT_MESSAGES_H

#include "jobstats.h"

/* Either function may be NULL, and so may a pointer to the struct. The text is not made safe for a
 * terminal. */
struct messages {
    void (*warn)(void *context, const char *text);
    void (*progress)(void *context, const char *text); /* NULL text: the step is over */
    void *context;
};

void messages_warn(const struct messages *messages, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void messages_problem(const struct messages *messages, const struct js_problem *problem);

void messages_progress(const struct messages *messages, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void messages_end_progress(const struct messages *messages);

#endif
