#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cli/cli.h"
#include "cli/program_names.h"
#include "cli/progress.h"

static void say(const char *prefix, const char *format, va_list arguments)
{
    char message[2048];
    vsnprintf(message, sizeof message, format, arguments);
    progress_erase();
    log_line("%s%s", prefix, message);
}

void cli_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("warning: ", format, arguments);
    va_end(arguments);
}

void cli_warn_problem(const struct js_problem *problem)
{
    messages_problem(&cli_messages, problem);
}

int cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

int cli_fail_usage(const struct invocation *invocation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
    fprintf(stderr,
            "usage: " JS_COMMAND_NAME " %s [OPTION...] %s\nSee " JS_COMMAND_NAME " %s --help.\n",
            invocation->command->name, invocation->command->arguments, invocation->command->name);
    return EXIT_USAGE;
}

int cli_status(int result, const struct js_error *error)
{
    return result < 0 ? cli_fail("%s", error->message) : 0;
}

static void take_warning(void *context, const char *text)
{
    (void)context;
    cli_warn("%s", text);
}

static void take_progress(void *context, const char *text)
{
    (void)context;
    if (text)
        progress_show(text);
    else
        progress_erase();
}

const struct messages cli_messages = {.warn = take_warning, .progress = take_progress};
