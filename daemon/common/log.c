#include "daemon/common/log.h"

#include <stdarg.h>
#include <syslog.h>

#include "base/text.h"

static enum {
    TO_STDERR,
    TO_STREAM,
    TO_SYSLOG
} destination;
static FILE *chosen_stream;

void log_to(FILE *stream)
{
    destination = TO_STREAM;
    chosen_stream = stream;
}

void log_to_syslog(void)
{
    openlog("jobstatsd", LOG_PID, LOG_DAEMON);
    destination = TO_SYSLOG;
}

void log_line(const char *format, ...)
{
    char line[1280], safe[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_printable(safe, sizeof safe, line);

    FILE *stream = destination == TO_STDERR ? stderr : chosen_stream;
    if (destination == TO_SYSLOG)
        syslog(LOG_NOTICE, "%s", safe);
    else if (stream)
        fprintf(stream, "jobstatsd: %s\n", safe);
}
