#include "render/format/messages.h"

#include <stdarg.h>
#include <stdio.h>

void messages_warn(const struct messages *messages, const char *format, ...)
{
    if (!messages || !messages->warn)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    messages->warn(messages->context, text);
}

void messages_problem(const struct messages *messages, const struct js_problem *problem)
{
    messages_warn(messages, "%s: %s%s%s", problem->file, problem->place,
                  *problem->place ? ": " : "", problem->cause);
}

void messages_progress(const struct messages *messages, const char *format, ...)
{
    if (!messages || !messages->progress)
        return;
    char text[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    messages->progress(messages->context, text);
}

void messages_end_progress(const struct messages *messages)
{
    if (messages && messages->progress)
        messages->progress(messages->context, NULL);
}
