#include "ship/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

#include "base/text.h"

static bool to_syslog;

void ship_log_to_syslog(void)
{
    openlog("jobstats-ship", LOG_PID, LOG_DAEMON);
    to_syslog = true;
}

void ship_log(const char *format, ...)
{
    char line[1536], safe[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (to_syslog)
        syslog(LOG_WARNING, "%s", text_printable(safe, sizeof safe, line));
    else
        fprintf(stderr, "jobstats-ship: %s\n", text_printable(safe, sizeof safe, line));
}
