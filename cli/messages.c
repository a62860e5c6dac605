#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/program_names.h"

static void say(const char *prefix, const char *format, va_list arguments)
{
    char message[2048], printable[4096];
    vsnprintf(message, sizeof message, format, arguments);
    fprintf(stderr, "jobstats: %s%s\n", prefix,
            text_printable(printable, sizeof printable, message));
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
    cli_warn("%s: %s%s%s", problem->file, problem->place, *problem->place ? ": " : "",
             problem->cause);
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
