#include "render/format/messages.h"

#include <stdarg.h>
#include <stdio.h>

static void pass_on(void (*take)(void *context, const char *text), void *context,
                    const char *format, va_list arguments)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    take(context, text);
}

void messages_warn(const struct messages *messages, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (messages && messages->warn)
        pass_on(messages->warn, messages->context, format, arguments);
    va_end(arguments);
}

void messages_problem(const struct messages *messages, const struct js_problem *problem)
{
    messages_warn(messages, "%s: %s%s%s", problem->file, problem->place,
                  *problem->place ? ": " : "", problem->cause);
}

void messages_progress(const struct messages *messages, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (messages && messages->progress)
        pass_on(messages->progress, messages->context, format, arguments);
    va_end(arguments);
}

void messages_end_progress(const struct messages *messages)
{
    if (messages && messages->progress)
        messages->progress(messages->context, NULL);
}
