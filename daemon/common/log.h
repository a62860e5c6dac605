/* The daemon's messages: a line each, made harmless for a terminal. For the main thread only. */
#ifndef DAEMON_COMMON_LOG_H
#define DAEMON_COMMON_LOG_H

#include <stdio.h>

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* They go to standard error until one of these is called. log_to(NULL) drops them. */
void log_to(FILE *stream);
void log_to_syslog(void);

#endif
