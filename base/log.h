/* A program's messages: a line each, made harmless for a terminal. For its main thread only.
 * This is base/liblog.la, apart from the rest, since libjobstats never prints. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <stdio.h>
#include <syslog.h>

/* Each line starts with this name, which is borrowed. */
void log_set_name(const char *name);

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* They go to standard error until one of these is called. log_to(NULL) drops them. */
void log_to(FILE *stream);
void log_to_syslog(int priority);

#endif
