#include "base/log.h"

#include <stdarg.h>

#include "base/text.h"

static const char *program = "jobstats";
static enum {
    TO_STDERR,
    TO_STREAM,
    TO_SYSLOG
} destination;
static FILE *chosen_stream;
static int syslog_priority;

void log_set_name(const char *name)
{
    program = name;
}

void log_to(FILE *stream)
{
    destination = TO_STREAM;
    chosen_stream = stream;
}

void log_to_syslog(int priority)
{
    openlog(program, LOG_PID, LOG_DAEMON);
    destination = TO_SYSLOG;
    syslog_priority = priority;
}

void log_line(const char *format, ...)
{
    char line[1536], safe[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_printable(safe, sizeof safe, line);

    FILE *stream = destination == TO_STDERR ? stderr : chosen_stream;
    if (destination == TO_SYSLOG)
        syslog(syslog_priority, "%s", safe);
    else if (stream)
        fprintf(stream, "%s: %s\n", program, safe);
}
